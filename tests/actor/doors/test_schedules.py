import sys
import time
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

import pytest

from actor.calls.plan import Safety
from actor.doors import schedules
from actor.doors.jobs import Jobs
from actor.doors.schedules import CronSchedule, fire, next_time
from tests.support.agents import Probe, Stage
from tests.support.doors import daemon_context
from tests.support.model_server import tool_call
from tests.support.waiting import until

YORK = "America/New_York"


def following(cron, start, count):
    moment, found = datetime.fromisoformat(start).timestamp(), []
    for _ in range(count):
        moment = next_time(cron, YORK, moment)
        found.append(f"{datetime.fromtimestamp(moment, ZoneInfo(YORK)):%d %H:%M%z}")
    return found


def test_a_time_that_daylight_saving_skips_runs_right_after_the_gap():
    assert following("30 2 * * *", "2027-03-13T12:00-05:00", 2) == ["14 03:00-0400", "15 02:30-0400"]


def test_a_time_that_comes_twice_runs_once():
    assert following("30 1 * * *", "2027-11-06T12:00-04:00", 2) == ["07 01:30-0400", "08 01:30-0500"]
    assert following("30 1 * * *", "2027-11-07T01:10-05:00", 1) == ["08 01:30-0500"]


def test_an_hourly_schedule_keeps_its_pace_when_the_clocks_change():
    assert following("0 * * * *", "2027-11-07T00:30-04:00", 2) == ["07 01:00-0400", "07 01:00-0500"]


def test_add_list_and_remove(command):
    assert command("schedule", "add", "news", "30 9 * * MON-fri", "Read.", "--zone", "asia/tokyo")[0] == 0
    assert command("schedule", "add", "news", "@daily", "Other.", "--zone", "UTC")[0] == 2
    (listed,) = command("schedule", "list")[1]["schedules"]
    assert (listed["prompt"], listed["zone"], listed["due"][10:]) == (
        "Read.",
        "Asia/Tokyo",
        "T09:30:00+09:00",
    )
    assert [command("schedule", "remove", "news")[0] for _ in range(2)] == [0, 2]
    assert command("schedule", "list")[1] == {"schedules": [], "serving": False}
    assert command("schedule", "runs", "news")[0] == 2


@pytest.mark.parametrize(
    ("name", "cron", "prompt", "zone", "cause"),
    [
        ("a", "61 * * * *", "Go.", "UTC", "Bad minute"),
        ("a", "* * * * * *", "Go.", "UTC", "number of fields"),
        ("a", "0 0 30 2 *", "Go.", "UTC", "day-of-month"),
        ("a", "@daily", "Go.", "Mars/Base", "no time zone"),
        ("a", "@daily", " ", "UTC", "prompt"),
        ("a/b", "@daily", "Go.", "UTC", "name"),
    ],
)
def test_a_bad_schedule_names_the_cause(command, name, cron, prompt, zone, cause):
    code, document = command("schedule", "add", name, cron, prompt, "--zone", zone)
    assert code == 2 and cause in document["error"]


def test_a_missing_extra_names_its_install_line(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "cronsim", None)
    assert "[schedules]" in command("schedule", "add", "a", "@daily", "Go.", "--zone", "UTC")[1]["error"]


def test_a_schedule_never_overlaps_itself(home):
    with Jobs(home) as jobs:
        schedules.add(jobs, CronSchedule.new("a", "* * * * *", "Go.", "UTC", now=0))
        for now in (59, 60, 61, 120):
            fire(jobs, now)
        (running,) = jobs.oldest_open("schedule")
        jobs.end(running, "delivered", "", "Done.", [])
        jobs.close(running)
        fire(jobs, 180)
        assert [run["ended"] for run in schedules.runs(jobs, "a", 9)] == ["delivered", "skipped", None]


def test_missed_runs_are_made_up_once_headless_and_can_be_read(home, command):
    with Jobs(home) as jobs:
        schedules.add(jobs, CronSchedule.new("a", "@yearly", "Go.", "UTC", now=0))
    probe = Probe(safety=Safety.WRITE)
    with (
        Stage(tool_call("probe", {}), "Done.") as stage,
        daemon_context(home, stage.agent(probe.tool)) as context,
    ):
        context.threads.start(partial(schedules.run_due, context))
        until(lambda: context.jobs.sql("SELECT 1 FROM jobs WHERE NOT open"))
        assert schedules.listed(context.jobs)[0].due > time.time()
    (run,) = command("schedule", "runs", "a")[1]["runs"]
    assert (run["ended"], run["answer"], probe.calls) == ("delivered", "Done.", [])
    assert "refused" in [event["event"] for event in command("timeline", run["conversation"])[1]["events"]]
