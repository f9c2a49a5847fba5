import json
import signal
import subprocess
import sys
import threading
from collections import Counter

import pytest

from contracts.errors import UserError
from jev_eval import studies
from jev_eval.end_to_end.config import EndToEndDesign, Route
from jev_eval.end_to_end.plan import EndToEndPlan, FrozenTask
from tests.support.model_server import error, in_turn
from tests.support.studies import edit
from tests.support.trials import about, acts, counts, jev_says

PRICED = "prices = { input = 1000, output = 0 }"


def test_an_invalid_cell_makes_the_primary_null_for_good_and_pairs_post_hoc(lab):
    lab.write(tasks=2)
    lab.jev.answer = lambda request: error(503) if about(request, "t0") else jev_says()
    document = lab.run()
    assert (document["status"], document["primary"], counts(document, "delivered")) == (
        "invalid",
        None,
        [2, None],
    )
    assert (document["complete_pairs"]["analysis"], document["complete_pairs"]["pairs"]) == ("post hoc", 1)
    lab.jev.answer = lambda _: jev_says()
    assert (lab.run(), len(lab.jev.requests)) == (document, 2)
    lab.write(name="mended", top='follows = "own"')
    assert lab.run()["primary"] == {"llm": 1, "jev": 1}
    both = studies.recompute(lab.folder, {})
    assert [(run["follows"], run["status"]) for run in both["runs"]] == [
        ("own", "complete"),
        (None, "invalid"),
    ]


@pytest.mark.parametrize(("faults", "status"), [(1, "complete"), (2, "invalid")])
def test_replacement_is_bounded_and_stays_on_record(lab, faults, status):
    lab.write(top="replacements = 1", actor_keys=PRICED, bottom='[arms.jev]\nengine = "jev"')
    lab.jev.answer = in_turn(*[error(503)] * faults, jev_says())
    document = lab.run()
    arm = document["arms"]["jev"]
    assert (document["status"], arm["replaced"], arm["spend"]["calls"]) == (status, {"server_error": 1}, 6)


def test_an_outage_stops_the_run_before_it_spends_every_cell(lab):
    lab.write(tasks=4, top="replacements = 1", bottom='[arms.jev]\nengine = "jev"')
    lab.jev.answer = lambda _: error(503)
    document = lab.run(jobs=1)
    assert (document["cells"]["not_started"], "in a row" in document["stopped"]) == (1, True)
    lab.jev.answer = lambda _: jev_says()
    assert lab.run()["primary"] == {"jev": 1}


def test_a_bad_key_stops_the_run_and_costs_no_replacement(lab):
    lab.write()
    lab.actor.answer = lambda _: error(401)
    assert ("authentication" in lab.run(jobs=1)["stopped"], len(lab.actor.requests)) == (True, 1)
    lab.actor.answer = acts()
    document = lab.run()
    assert (document["status"], counts(document, "restarted")) == ("complete", [{"authentication": 1}, {}])


@pytest.mark.parametrize(
    ("limit", "raised"), [("cost_usd = 0.07", "cost_usd = 1"), ("calls = 7", "calls = 12")]
)
def test_a_limit_leaves_cells_unstarted_and_can_be_raised(lab, limit, raised):
    lab.write(tasks=2, actor_keys=PRICED, bottom=f"[limits]\n{limit}")
    document = lab.run()
    assert (document["primary"], document["cells"]["not_started"]) == (None, 2)
    assert ("Raise it" in document["stopped"], lab.problems()) == (True, "")
    edit(lab.file, limit, raised)
    assert (lab.run()["status"], len(lab.actor.requests)) == ("complete", 8)


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("study.toml", "call_retries = 0", "call_retries = 0\nreplacements = 1", "replacements"),
        ("study.toml", "[actor]", "[actor]\ntemperature = 1", "actor.temperature"),
        ("study.toml", "Report only", "Report", "contract"),
        ("tasks/t0/tests/test.sh", "42", "41", "tasks.t0"),
    ],
)
def test_the_study_is_frozen_before_its_first_trial(lab, file, old, new, named):
    lab.write()
    assert studies.freeze(lab.file)["cells"]["not_started"] == 2
    edit(lab.folder / file, old, new)
    with pytest.raises(UserError, match=f"frozen, but this has changed: {named}"):
        lab.run()
    assert lab.actor.requests == []


def test_a_task_that_changes_during_the_run_stops_it(lab):
    lab.write()
    lab.llm.answer = lambda _: edit(lab.folder / "tasks/t0/instruction.md", "Solve", "Do") or "{}"
    assert ("has changed since the freeze" in lab.run(jobs=1)["stopped"], lab.jev.requests) == (True, [])


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_finished_trial_is_never_played_again(lab, stop):
    lab.write(tasks=2)
    reached, go_on = threading.Event(), threading.Event()

    def third_trial_waits(request):
        if len(lab.actor.requests) == 5:
            reached.set()
            go_on.wait(120)
        return acts()(request)

    lab.actor.answer = third_trial_waits
    argv = [sys.executable, "-P", "-m", "jev_eval", "run", "-j", "1"]
    with subprocess.Popen(argv, cwd=lab.folder, stderr=subprocess.PIPE, text=True) as process:
        assert reached.wait(120)
        with pytest.raises(UserError, match="already running"):
            lab.run()
        process.send_signal(stop)
        next((line for line in process.stderr if "Waiting" in line), None)
        go_on.set()
    document = lab.run()
    lost = stop == signal.SIGKILL
    assert [len(row["tries"]) for row in document["trials"]] == [1, 1, 1 + lost, 1]
    assert (document["status"], len(lab.actor.requests), lab.problems()) == ("complete", 8 + lost, "")
    assert not list(lab.runs.glob("trials/*/box-*"))


def test_a_trial_that_finished_just_before_a_crash_is_taken_as_it_is(lab):
    lab.write()
    lab.run(jobs=1)
    *kept, last = (lab.runs / "journal.jsonl").read_text().splitlines(keepends=True)
    assert json.loads(last)["entry"]["type"] == "end"
    (lab.runs / "journal.jsonl").write_text("".join(kept) + last[:40])
    assert (lab.run()["status"], len(lab.actor.requests), lab.problems()) == ("complete", 4, "")


@pytest.mark.parametrize("arms", ["ab", "abc"])
def test_each_arm_takes_each_position_equally_often(arms):
    task = FrozenTask(sha256="", cluster="", condition="natural", questions={}, gold={})
    plan = EndToEndPlan.model_construct(
        design=EndToEndDesign(name="s", trials=2),
        arms=dict.fromkeys(arms, Route(engine="e")),
        tasks=dict.fromkeys("tuvwxy", task),
    )
    places = plan.schedule()
    assert len(set(places)) == 12 * len(arms)
    assert set(Counter((place.arm, at % len(arms)) for at, place in enumerate(places)).values()) == {
        12 // len(arms)
    }
    assert len({(place.task, place.trial, at // len(arms)) for at, place in enumerate(places)}) == 12
