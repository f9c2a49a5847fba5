"""Cron-style prompts. Daylight saving follows Debian's cron, as cronsim does."""

import time
from datetime import UTC, datetime
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, available_timezones

from actor.assembly import PromptText
from actor.doors.jobs import Job, Jobs
from actor.doors.workers import DaemonContext, JobRunner
from actor.redaction import redact
from actor.settings import shaped
from artifacts.settings import validated
from contracts.base import Frozen
from contracts.errors import UserError, needs_extra

DOOR = "schedule"
TICK_SECONDS = 1.0
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class CronSchedule(Frozen):
    name: Annotated[
        str, shaped(r"[A-Za-z0-9][\w.-]{0,63}", "use up to 64 letters, digits, dots, hyphens and underscores")
    ]
    cron: str
    zone: str
    prompt: PromptText
    due: float

    @classmethod
    def new(cls, name: str, cron: str, prompt: str, zone: str | None, now: float) -> Self:
        cron, zone = _NICKNAMES.get(cron.strip().lower(), " ".join(cron.split())), _zone(zone)
        fields = {"name": name, "cron": cron, "zone": zone, "prompt": redact(prompt)}
        return validated(cls, fields | {"due": next_time(cron, zone, now)})

    def document(self) -> dict[str, Any]:
        due = datetime.fromtimestamp(self.due, ZoneInfo(self.zone))
        return self.model_dump() | {"due": due.isoformat()}


def next_time(cron: str, zone: str, after: float) -> float:
    with needs_extra("schedules"):
        from cronsim import CronSim, CronSimError

    try:
        if len(cron.split()) != 5:
            raise CronSimError("Wrong number of fields")
        times = CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(zone)))
        # In the repeat of an hour, cronsim gives a time of its first pass, which is over.
        return next(moment.timestamp() for moment in times if moment.timestamp() > after)
    except (CronSimError, StopIteration) as error:
        raise UserError(
            f"{cron!r} is no schedule ({str(error) or 'that time never comes'}). "
            'Give minute, hour, day, month and weekday in quotes, such as "30 9 * * mon-fri".'
        ) from error


def _zone(name: str | None) -> str:
    with needs_extra("schedules"):
        from tzlocal import get_localzone_name

    try:
        name = name or get_localzone_name() or ""
    except (LookupError, ValueError) as error:
        raise UserError("This machine's time zone has no name. Give one: --zone Europe/Paris") from error
    known = {zone.lower(): zone for zone in available_timezones()}
    if name.lower() not in known:
        raise UserError(f"{name!r} is no time zone. Give one such as --zone Europe/Paris or --zone UTC.")
    return known[name.lower()]


def listed(jobs: Jobs) -> list[CronSchedule]:
    return [CronSchedule(**row) for row in jobs.sql("SELECT * FROM schedules ORDER BY name")]


def add(jobs: Jobs, schedule: CronSchedule) -> None:
    insert = "INSERT OR IGNORE INTO schedules VALUES (?, ?, ?, ?, ?) RETURNING name"
    if not jobs.sql(insert, schedule.name, schedule.cron, schedule.zone, schedule.prompt, schedule.due):
        raise UserError(f"There is a schedule named {schedule.name}. Remove it first, or take another name.")


def remove(jobs: Jobs, name: str) -> None:
    """A run that has begun goes on, and past results stay."""
    with jobs.transaction():
        if not jobs.sql("DELETE FROM schedules WHERE name = ? RETURNING name", name):
            raise _unknown(name)
        jobs.forget(DOOR, name)


def runs(jobs: Jobs, name: str | None, last: int) -> list[dict[str, Any]]:
    found = jobs.latest([DOOR], name, last)
    if name and not found and name not in {schedule.name for schedule in listed(jobs)}:
        raise _unknown(name)
    return found


def _unknown(name: str) -> UserError:
    return UserError(f"There is no schedule named {name}. See: crucible agent schedule list")


def fire(jobs: Jobs, now: float) -> None:
    """One job for each schedule that is due, however many of its times have passed."""
    with jobs.transaction():
        unfinished = {job.source for job in jobs.oldest_open(DOOR)}
        for row in jobs.sql("SELECT * FROM schedules WHERE due <= ?", now):
            schedule = CronSchedule(**row)
            key = f"{datetime.fromtimestamp(schedule.due, UTC):%Y%m%dT%H%MZ}"
            job = Job(
                door=DOOR,
                source=schedule.name,
                key=key,
                conversation=f"{DOOR}-{schedule.name}-{key}",
                prompt=schedule.prompt,
                ended="skipped" if schedule.name in unfinished else None,
            )
            jobs.add(job)
            due = next_time(schedule.cron, schedule.zone, now)
            jobs.sql("UPDATE schedules SET due = ? WHERE name = ?", due, schedule.name)


def run_due(context: DaemonContext) -> None:
    """It reads the table at each tick, so a change needs no restart, and a suspended machine catches up."""
    runner = JobRunner(context, DOOR, lambda job: job.ended is not None or context.answer(job))
    while not context.threads.stopping.is_set():
        fire(context.jobs, time.time())
        runner.wake()
        context.threads.stopping.wait(TICK_SECONDS)
