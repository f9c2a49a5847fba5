"""Which stored episodes belong to a head or to a candidate, and what they say about each task."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from crucible.reporting.heads import Document, heads
from crucible.reporting.sources import Source
from crucible.reporting.warehouse import Tables
from crucible.reporting.words import command_for, title_of

ByTask = dict[str, list[Document]]
"""Rows of the `episodes` table."""


@dataclass(frozen=True, eq=False)
class Column:
    """The episodes of one arm."""

    source: Source
    name: str
    note: str
    """With `name`, it tells this column from the others, as in "Head" and "from #4"."""
    title: str
    command: str
    """With a task after it, this gives what a page has no room for."""
    where: str
    """A condition on the `episodes` table, whose parameters are `values`."""
    values: tuple[object, ...]
    against: "Column | None" = None
    attempt: Document | None = None
    """For a candidate, as it is `shown`."""

    def episodes(self, db: Tables, fields: str = "*", task: str | None = None) -> ByTask:
        """Where an upgrade amended the contract, a task has only the episodes of its latest one."""
        found = db.sql(
            f"""SELECT {fields} FROM episodes WHERE campaign = ? AND coalesce(task = ?, true) AND {self.where}
            QUALIFY contract = arg_max(contract, id) OVER (PARTITION BY task)
            ORDER BY generation, trial, id""",
            params=[self.source.status["campaign"], task, *self.values],
        )
        by_task = defaultdict(list)
        for episode in found.to_arrow_table().to_pylist(maps_as_pydicts="strict"):
            by_task[episode["task"]].append(episode)
        return dict(by_task)


_ARMS = "stage = 'train' AND arm IN ('baseline', 'candidate')"
_SERIES = f"{_ARMS} AND contract = ? AND generation = ? AND commit = ?"


def present_head(source: Source) -> Column:
    """Its episodes as the head, and those with which it won its KEEP."""
    head = source.status["head"] or ""
    title, where = f"The head now, {head[:12]}", f"{_ARMS} AND commit = ? AND list_contains(?, contract)"
    return Column(source, "Head", "now", title, _show(source), where, (head, [*source.contracts]))


def mixes(source: Source, edit: int | None = None) -> Column:
    """Screening's episodes, each of the draft with some edits switched on."""
    where, title = "arm = 'screen'", "Screening: the draft with mixes of edits"
    if edit is None:
        return Column(source, "Screening", "mixes", title, _show(source, "--arm", "screen"), where, ())
    title, command = f"Screening with edit {edit} on", _show(source, "--edit", str(edit))
    return Column(source, "Edit", str(edit), title, command, f"{where} AND list_contains(edits, ?)", (edit,))


def practice(source: Source) -> Column:
    title = "The draft on practice tasks"
    return Column(
        source, "Draft", "practice", title, _show(source, "--arm", "practice"), "arm = 'practice'", ()
    )


def subject(source: Source) -> Column:
    """What people mean unless they say: the head or, until an attempt has measured that, the mixes."""
    screened = any(edit["episodes"] for edit in source.status["edits"])
    measured = any(attempt.measured for attempt in source.state.attempts)
    return mixes(source) if screened and not measured else present_head(source)


def _show(source: Source, *options: str) -> str:
    return command_for(source.status, "show", *options)


def attempt_columns(source: Source, attempts: Sequence[Document]) -> list[Column]:
    """Each measured candidate, after the head that it met."""
    columns, met, lineage = [], {}, heads(source.status)
    for attempt in attempts:
        number, stored = attempt["number"], source.state.attempts[attempt["number"] - 1]
        if not stored.measured:
            continue
        contract, generation = attempt.get("contract", source.status["contract"]), stored.proposed.generation
        command = _show(source, "--attempt", str(number))
        if (contract, generation) not in met:
            head = lineage[generation]
            note = f"from #{head.attempt}" if generation else "at start"
            title = f"The head {note}, {head.commit[:12]}"
            if contract != source.status["contract"]:
                note, title = f"{note}*", f"{title}, before an upgrade amended the contract"
            series = contract, generation, head.commit
            met[contract, generation] = Column(source, "Head", note, title, command, _SERIES, series)
            columns.append(met[contract, generation])
        columns.append(
            Column(
                source,
                f"#{number}",
                attempt["verdict"] or "under way",
                f"Attempt {number}, {attempt['commit'][:12]}: {title_of(attempt)}".removesuffix(": "),
                command,
                f"{_SERIES} AND attempt <= ?",  # A later attempt may measure the same commit further.
                (contract, generation, attempt["commit"], number),
                met[contract, generation],
                attempt,
            )
        )
    return columns


def mean_reward(episodes: Sequence[Document]) -> float | None:
    rewards = [episode["reward"] for episode in episodes if episode["reward"] is not None]
    return fmean(rewards) if rewards else None


def cause(episode: Document) -> str:
    """Why an episode lacks the full reward, as far as the assay said."""
    return str(episode["failure_code"] or ("" if episode["ending"] == "completed" else episode["ending"]))


def failures(by_task: ByTask) -> list[Document]:
    """The tasks with an episode below the full reward, the worst first, then those that were never scored."""
    found = []
    for task, episodes in by_task.items():
        scored = [episode for episode in episodes if episode["reward"] is not None]
        if failed := [episode for episode in scored if episode["reward"] < 1] if scored else episodes:
            found.append(
                {
                    "task": task,
                    "failed": len(failed) if scored else 0,
                    "scored": len(scored),
                    "mean": mean_reward(scored),
                    "codes": dict(Counter(filter(None, map(cause, failed))).most_common()),
                }
            )
    return sorted(found, key=lambda each: (not each["scored"], each["mean"], -each["failed"], each["task"]))


def vetoes(db: Tables, candidate: Column) -> dict[str, list[str]]:
    """By each check that vetoed, the tasks where it did not hold, first those that the head got right."""
    reasons = candidate.attempt["reasons"] if candidate.attempt else ()
    names = [code.partition(":")[2] for code in reasons if code.startswith("check_failed:")]
    if not names or not candidate.against:
        return {}
    before, after = (each.episodes(db, "task, reward, checks") for each in (candidate.against, candidate))
    absolute, found = candidate.source.contract["rule"]["absolute_checks"], {}
    for name in names:
        was, now = _reports(before, name), _reports(after, name)
        # A check that the candidate stops reporting does not hold either.
        missed = {
            task for task in now if None in now[task] and (name in absolute or True in was.get(task, ()))
        }
        failed = missed | {task for task in now if False in now[task]}
        found[name] = sorted(failed, key=lambda task: (False in was.get(task, ()), task))
    return found


def _reports(by_task: ByTask, check: str) -> dict[str, set[bool | None]]:
    return {
        task: {episode["checks"].get(check) for episode in episodes if episode["reward"] is not None}
        for task, episodes in by_task.items()
    }


def changes(before: ByTask, after: ByTask) -> dict[str, float]:
    """By task, the candidate's gain on the trials that both arms played, where there is one."""
    found = {}
    for task, episodes in after.items():
        was = {each["trial"]: each["reward"] for each in before.get(task, ()) if each["reward"] is not None}
        gains = [
            e["reward"] - was[e["trial"]] for e in episodes if e["reward"] is not None and e["trial"] in was
        ]
        if gains and (gain := round(fmean(gains), 9)):
            found[task] = gain
    return found
