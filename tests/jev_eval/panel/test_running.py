import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest

from artifacts.lock import exclusive
from contracts.errors import InfrastructureError, UserError
from jev_eval import studies
from jev_eval.panel import running
from jev_eval.panel.folder import PanelRun
from jev_eval.panel.results import judgments
from tests.support.model_server import HANG_UP, Response, error
from tests.support.studies import edit, jev_answer, llm_answer, number_in
from tests.support.systemone_server import answers, choice

PRICED = "prices = { input = 3000, output = 0 }\n"
"""$0.30 a call."""


def asked(server):
    return Counter(map(number_in, server.requests))


def failing_once(numbers, response):
    waiting = set(numbers)
    return lambda request: (
        waiting.remove(number_in(request)) or response
        if number_in(request) in waiting
        else jev_answer(request)
    )


def test_a_study_counts_and_a_second_run_pays_nothing(lab):
    first = lab.run()
    assert [first["engines"][name]["correct"] for name in ("llm", "jev")] == [20, 16]
    assert first["engines"]["jev"]["cost_usd"] is first["engines"]["jev"]["spend"]["cost_usd"] is None
    assert lab.run() == first
    assert asked(lab.jev) == asked(lab.llm) == Counter(range(20))
    assert lab.problems() == ""


def test_engines_get_a_request_together_and_take_turns_to_go_first(lab):
    both = threading.Barrier(2, timeout=30)
    lab.llm.answer = lambda request: (both.wait(), llm_answer(request))[1]
    lab.jev.answer = lambda request: (both.wait(), jev_answer(request))[1]
    assert lab.run(jobs=1)["status"] == "complete"
    groups = running._together(list(PanelRun(lab.runs).every_cell()))
    assert Counter(group[0].engine for group in groups) == {"llm": 10, "jev": 10}


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("study.toml", "Even or odd?", "Odd or even?", "questions.parity.instructions"),
        ("study.toml", 'even = "", odd = ""', 'odd = "", even = ""', "order_of_criteria"),
        ("study.toml", "state =", "margin = 0.2\nstate =", "margin"),
        ("study.toml", "openai/scripted", "openai/other", "engines.llm.model.name"),
        ("items.csv", " 3,odd", " 3,even", "items.003.gold.parity"),
    ],
)
def test_a_change_after_the_first_call_is_refused_by_name(lab, file, old, new, named):
    lab.write(bottom="[limits]\ncalls = 2")
    lab.run()
    edit(lab.folder / file, old, new)
    with pytest.raises(UserError, match=named):
        lab.run()
    assert len(lab.jev.requests) == 1


def test_the_test_split_is_neither_called_nor_read_before_the_freeze(lab):
    lab.write(40, top="selection = 0.5\ncascade_tolerance = 0.15")
    assert lab.run()["status"] == lab.run()["status"] == "awaiting_freeze"
    selection = set(asked(lab.jev))
    test = lab.runs / "items.test.jsonl"
    kept = test.read_bytes()
    test.unlink()
    assert PanelRun(lab.runs).problems == []
    test.write_bytes(kept)
    assert studies.freeze(lab.file)["frozen"]["taus"] == {"jev": 0.9}
    document = lab.run()
    assert (len(selection), document["items"], asked(lab.jev)) == (20, 20, Counter(range(40)))
    assert next(each for each in document["comparisons"] if each["metric"] == "cascade")["difference"] == 0


def test_nothing_is_frozen_on_part_of_the_selection(lab):
    lab.write(top="selection = 0.5", bottom="[limits]\ncalls = 4")
    lab.run(freeze=True)
    with pytest.raises(InfrastructureError, match="selection"):
        studies.freeze(lab.file)


@pytest.mark.parametrize("fault", [error(429), error(503), HANG_UP, Response(b"")])
def test_a_passing_fault_is_replaced_on_record_and_kept_out_of_latency(lab, fault):
    lab.jev.answer = failing_once({3, 7}, fault)
    jev = lab.run()["engines"]["jev"]
    assert (jev["correct"], jev["replaced"], jev["spend"]["calls"]) == (16, 2, 22)
    untimed = {row.item for row in judgments(PanelRun(lab.runs), "test") if not row.timed}
    assert untimed >= {"003", "007"}


def test_retry_after_is_honoured(lab):
    lab.write(1)
    lab.jev.answer = failing_once({0}, error(429, headers={"Retry-After": "0.3"}))
    started = time.monotonic()
    assert lab.run()["status"] == "complete"
    assert time.monotonic() - started >= 0.3


def test_a_lasting_fault_is_null_and_its_replacements_are_bounded(lab):
    lab.jev.answer = lambda request: error(500) if number_in(request) == 3 else jev_answer(request)
    document = lab.run()
    assert (document["status"], document["engines"]["jev"]["accuracy"]) == ("incomplete", None)
    assert document["comparisons"][0]["decision"] == "invalidated"
    assert asked(lab.jev) == Counter(range(20)) + Counter({3: 4})


def test_a_refused_answer_is_wrong_and_is_not_asked_again(lab):
    lab.jev.answer = lambda request: answers(parity=choice(even=0.5, odd=0.4))
    lab.run()
    jev = lab.run()["engines"]["jev"]
    assert (jev["accuracy"], jev["refusals"], len(lab.jev.requests)) == (0, {"sum": 20}, 20)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (error(401), "authentication"),
        (error(402), "quota"),
        (error(503), "in a row"),
        (error(429, headers={"Retry-After": "3600"}), "3,600 s"),
    ],
)
def test_a_bad_key_or_an_outage_stops_soon_and_resumes(lab, fault, cause):
    lab.write(100)
    lab.jev.answer = lambda request: fault
    assert cause in lab.run()["stopped"]
    assert len(lab.jev.requests) < 40
    lab.jev.answer = jev_answer
    assert lab.run()["engines"]["jev"]["correct"] == 80
    assert asked(lab.llm) == Counter(range(100))


def test_another_model_stops_the_run(lab):
    lab.jev.answer = lambda request: answers({"model": "jev-1.14.0"}, parity=choice(even=1, odd=0))
    assert "jev-1.14.0" in lab.run()["stopped"]


def test_cost_is_reserved_before_dispatch_and_the_limit_may_be_raised(lab):
    lab.write(bottom=f"{PRICED}[limits]\njobs = 8\ncost_usd = 3")
    edit(lab.file, '"openai/scripted",', '"openai/scripted", prices = { input = 0, output = 0 },')
    assert "cost_usd" in lab.run()["stopped"]
    assert len(lab.jev.requests) == 10
    edit(lab.file, "cost_usd = 3", "cost_usd = 6")
    assert lab.run()["engines"]["jev"]["spend"]["cost_usd"] == pytest.approx(6)
    assert '"cost_usd":6' in (lab.runs / "journal.jsonl").read_text()


def test_a_cost_limit_without_a_price_is_refused_before_anything_is_frozen(lab):
    lab.write(bottom="[limits]\ncost_usd = 3")
    with pytest.raises(UserError, match="price of llm is unknown"):
        lab.run()
    assert not lab.runs.exists()


def test_calls_keep_to_the_rate(lab):
    lab.write(6, bottom="[limits]\nrequests_per_minute = { jev = 600 }")
    started = time.monotonic()
    lab.run()
    assert time.monotonic() - started >= 0.5


def test_two_runs_at_once_are_refused(lab):
    with exclusive(lab.runs / ".lock", "A test"), pytest.raises(UserError, match="already running"):
        lab.run()


def test_a_response_is_on_disk_before_it_is_parsed(lab, monkeypatch):
    lab.write(1)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(PanelRun, "read", lambda *_: 1 / 0)
        lab.run()
    assert (lab.run()["status"], len(lab.jev.requests), len(lab.llm.requests)) == ("complete", 1, 1)


def test_a_failed_write_stops_the_run_and_it_carries_on(lab, monkeypatch):
    real, writes = os.fsync, iter(range(100))

    def fsync(descriptor):
        if next(writes) == 20:
            raise OSError(28, "No space left on device")
        real(descriptor)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", fsync)
        lab.run()
    assert lab.run()["engines"]["jev"]["correct"] == 16
    assert len(lab.jev.requests) + len(lab.llm.requests) <= 41


@pytest.mark.parametrize(("stop", "repeated"), [(signal.SIGKILL, 2), (signal.SIGINT, 0)])
def test_after_a_signal_only_calls_in_flight_are_repeated(lab, stop, repeated):
    def answer(request):
        if len(lab.jev.requests) == 8:
            process.send_signal(stop)
            time.sleep(0.1)
        return jev_answer(request)

    lab.jev.answer = answer
    argv = [sys.executable, "-P", "-m", "jev_eval", "run", "--jobs", "1", "--json"]
    with subprocess.Popen(argv, cwd=lab.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        output, _ = process.communicate()
    assert stop == signal.SIGKILL or "Interrupted" in json.loads(output)["error"]
    with (lab.runs / "journal.jsonl").open("ab") as journal:
        journal.write(b'{"sha256":"torn')
    assert lab.run()["engines"]["jev"]["correct"] == 16
    assert len(lab.jev.requests) + len(lab.llm.requests) <= 40 + repeated
    assert lab.problems() == ""
