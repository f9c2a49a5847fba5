"""After any crash the same command carries on, and ends as if nothing had happened."""

import errno
import itertools
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest

from contracts.errors import InfrastructureError, UserError
from jev_eval import studies
from jev_eval.kinds import StudyJob
from jev_eval.progress import StudyProgress
from tests.support.crashes import PRELOADED
from tests.support.model_server import error
from tests.support.studies import command, edit, jev_answer, llm_answer, number_in


def calls(lab):
    return Counter((server.url, number_in(r)) for server in (lab.llm, lab.jev) for r in server.requests)


def outcome(document):
    engines = {name: (e["correct"], e["brier"], e["spend"]) for name, e in document["engines"].items()}
    return document["status"], document["fits"], engines


def crash(lab, at, how):
    """Whether the run got as far as its n-th flush to disk."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    process = context.Process(target=_run, args=(lab.file, at, how))
    process.start()
    process.join()
    assert process.exitcode in (0, 3, -signal.SIGKILL)
    return process.exitcode != 0


def _run(file, at, how):
    flushes = itertools.count(1)

    def fsync(descriptor):
        if next(flushes) < at:
            return
        if Path(f"/proc/self/fd/{descriptor}").readlink().name == "journal.jsonl":
            os.ftruncate(descriptor, os.fstat(descriptor).st_size - 9)
        if how == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        raise OSError(errno.ENOSPC, "No space left on device")

    os.fsync = fsync
    try:
        studies.run(StudyJob(file, StudyProgress(), jobs=1, freeze=True))
    except OSError as failure:
        raise SystemExit(3 if failure.errno == errno.ENOSPC else 1) from None


def test_a_study_survives_a_torn_write_at_every_point_and_another_while_it_recovers(lab):
    lab.write(4, top="selection = 0.5")
    expected, paid = outcome(lab.run(freeze=True)), calls(lab)
    for at in itertools.count(1):
        shutil.rmtree(lab.runs)
        before = calls(lab)
        first, second = ("kill", "full") if at % 2 else ("full", "kill")
        if not crash(lab, at, first):
            break
        crash(lab, 1 + at % 3, second)
        assert outcome(lab.run(freeze=True)) == expected, at
        assert (calls(lab) - before - paid).total() <= 4, (
            at
        )  # Each crash had one call to each engine in flight.
        assert lab.problems() == "", at
    assert at > 20


def test_a_second_run_is_refused_while_the_first_is_calling(lab):
    calling, refused = threading.Event(), threading.Event()
    lab.jev.answer = lambda request: (calling.set(), refused.wait(60), jev_answer(request))[2]
    argv = [sys.executable, "-P", "-m", "jev_eval", "run"]
    with subprocess.Popen(argv, cwd=lab.folder, stdout=subprocess.DEVNULL) as first:
        assert calling.wait(60)
        with pytest.raises(UserError, match="already running"):
            lab.run()
        refused.set()
    assert (first.returncode, set(calls(lab).values()), lab.problems()) == (0, {1}, "")


def misspelt(request):
    return error(404, "No such model") if request.body["model"] == "scirpted" else llm_answer(request)


def test_a_misspelt_model_is_mended_and_the_other_engine_keeps_its_responses(lab):
    lab.llm.answer = misspelt
    edit(lab.file, "scripted", "scirpted")
    assert "No such model" in lab.run()["stopped"] and lab.jev.requests
    edit(lab.file, "scirpted", "scripted")
    llm = lab.run()["engines"]["llm"]
    assert (llm["correct"], len(lab.jev.requests), lab.problems()) == (20, 20, "")
    assert "scirpted" not in json.dumps(llm["identity"]) and llm["failed_tries"]["configuration"]
    studies.export(lab.runs, lab.folder / "public")
    assert lab.llm.url not in (lab.folder / "public" / "journal.jsonl").read_text()
    edit(lab.file, "scripted", "other")
    with pytest.raises(UserError, match=r"engines\.llm\.model\.name"):
        lab.run()


def test_a_study_without_a_response_may_change_in_every_way(lab):
    lab.llm.answer = lab.jev.answer = lambda request: error(401)
    lab.run()
    lab.llm.answer, lab.jev.answer = llm_answer, jev_answer
    lab.write(10, top="margin = 0.2")
    assert (lab.run()["items"], lab.problems()) == (10, "")


def test_a_selection_item_that_fails_for_good_is_left_out_of_the_fit_and_said_to_be(lab):
    lab.write(40, top="selection = 0.5")
    lab.jev.answer = lambda r: error(500) if number_in(r) == number_in(lab.jev.requests[0]) else jev_answer(r)
    lab.run()
    with pytest.raises(InfrastructureError, match="two runs"):
        studies.freeze(lab.file)
    lab.run()
    studies.freeze(lab.file)
    document = lab.run()
    assert (document["status"], lab.problems()) == ("complete", "")
    assert any("leave out 1 of 20" in flag["message"] for flag in document["flags"])


def test_a_terminal_that_is_not_utf8_and_a_closed_pipe_end_in_no_traceback(lab, monkeypatch):
    lab.run()
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = command("recompute", lab.runs, cwd=lab.folder)
    assert (done.returncode, done.stderr) == (0, "")
    reading, writing = os.pipe()
    os.close(reading)
    argv = [sys.executable, "-m", "jev_eval", "recompute", lab.runs, "--json"]
    done = subprocess.run(argv, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")
