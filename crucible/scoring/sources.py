"""Every reader of results. A new one needs a module of its own and a place in `READERS`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from contracts.errors import UserError
from crucible.scoring.benchmarks import swe_bench_results, terminal_bench_results
from crucible.scoring.evals import inspect_results, lm_eval_results, promptfoo_results
from crucible.scoring.harbor import harbor_results
from crucible.scoring.results import EpisodeResult, Results, Selection, Source
from crucible.scoring.table import table_results
from crucible.scoring.tau2 import tau2_results

READERS: list[Callable[[Source], Results | None]] = [
    inspect_results,
    lm_eval_results,
    harbor_results,
    tau2_results,
    promptfoo_results,
    terminal_bench_results,
    swe_bench_results,
    table_results,
]
"""Asked in turn. Each returns None for a path that is not of its kind, but the last takes any."""
USUAL = Selection()
_RESULTS_OF_A_FOLDER = (
    "results.json",
    "results/results.json",
    "*.eval",
    "results_*.json",
    "*/results_*.json",
)


def read_results(path: Path, wanted: Selection = USUAL) -> Results:
    """A folder stands for the one run's results that it holds."""
    found = next(filter(None, (sorted(path.glob(pattern)) for pattern in _RESULTS_OF_A_FOLDER)), [path])
    if len(found) > 1:
        raise UserError(f"{path} holds {len(found)} runs. Name one, such as {found[-1]}.")
    source = Source(found[0], wanted)
    return next(results for read in READERS if (results := read(source)))


def read_arms(
    baseline: Path, candidate: Path, wanted: Selection = USUAL, columns: Sequence[str] = ()
) -> tuple[Results, Results, list[str]]:
    """Both arms, and what people should know of how they were counted and how their set-ups differ."""
    if len(columns) > 2:
        raise UserError("Give --column once for both arms, or twice: the baseline's, then the candidate's.")
    before, after = (
        read_results(path, replace(wanted, column=columns[at] if columns else None))
        for at, path in ((0, baseline), (-1, candidate))
    )
    notes = [
        f"In the {arm}, {note}"
        for arm, each in (("baseline", before), ("candidate", after))
        for note in each.notes
    ]
    notes += [
        f"The {name} differs: {value:.200} for the baseline, {after.conditions[name]:.200} for the candidate."
        for name, value in before.conditions.items()
        if after.conditions.get(name, value) != value
    ]
    changed = [task for task, text in before.contents.items() if after.contents.get(task, text) != text]
    if changed and before.text_may_differ:
        after.contents = dict(before.contents)
        notes.append(
            f"The text of {len(changed)} task(s) differs, first {changed[0]!r}. Unless that is the change "
            "under test, the arms are paired wrongly: name a field of lasting ids with --id."
        )
    _add_unlisted(before, after)
    return before, after, notes


def _add_unlisted(*arms: Results) -> None:
    """Tasks that neither file names failed in both, and count in the means."""
    if total := max(arm.total or 0 for arm in arms):
        named = [*dict.fromkeys(task for arm in arms for task in arm.episodes)]
        if len(named) > total or len({arm.total for arm in arms if arm.total}) > 1:
            raise UserError(
                f"These files name {len(named)} tasks, and are not of one set of {total}. Check --total."
            )
        tasks = [*named, *(f"unlisted-{number}" for number in range(total - len(named)))]
        for arm in arms:
            if arm.total:
                arm.episodes = {task: arm.episodes.get(task) or {0: EpisodeResult(0.0)} for task in tasks}
