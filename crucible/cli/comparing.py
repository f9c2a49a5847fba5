"""`crucible compare` and `crucible score`: one question, asked of two commits or of two sets of results."""

from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

import crucible
from artifacts.console import Json, finish, printable
from crucible.campaign.home import CAMPAIGN_FILE
from crucible.cli.options import File, Jobs
from crucible.comparing import words

app = typer.Typer()

Alpha = Annotated[float | None, typer.Option(help="The largest chance of a false KEEP. Default: 0.05")]
Margin = Annotated[
    float | None, typer.Option(help="Show that it is at most this much worse, such as 0.03, and not better.")
]
Minimize = Annotated[str | None, typer.Option(help="Also show a saving in tokens, cost_usd or seconds.")]
Range = Annotated[
    tuple[float, float] | None,
    typer.Option("--range", metavar="LOW HIGH", help="The lowest and highest possible score. Default: 0 1"),
]
Lower = Annotated[bool, typer.Option("--lower-is-better", help="For a score such as a loss.")]
NeverBreak = Annotated[list[str] | None, typer.Option(metavar="TASK", help="A task that may not get worse.")]
RequireKeep = Annotated[bool, typer.Option("--require-keep", help="Exit with 1 on a REJECT.")]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Also write a Markdown summary, or from compare a page (.html).",
    ),
]


@app.command()
def compare(
    baseline: Annotated[str, typer.Argument(metavar="BASE", help="A commit, such as HEAD or main.")],
    candidate: Annotated[
        str | None, typer.Argument(metavar="[CAND]", help="Default: the working tree.")
    ] = None,
    margin: Margin = None,
    minimize: Minimize = None,
    alpha: Alpha = None,
    score_range: Range = None,
    lower_is_better: Lower = False,
    never_break: NeverBreak = None,
    only: Annotated[list[str] | None, typer.Option(metavar="PATH", help="Take only this from CAND.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Play every pair, even once it is settled.")] = False,
    require_keep: RequireKeep = False,
    output: Output = None,
    file: File = CAMPAIGN_FILE,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Is this change better, or no worse and cheaper? It moves no ref."""
    from crucible.cli.live import live

    rule = _given(margin=margin, minimize=minimize, alpha=alpha, range=score_range, never_break=never_break)
    rule |= _given(lower_is_better=lower_is_better or None, early_stop=False if full else None)
    with live() as progress:
        attempt = crucible.compare(
            baseline,
            candidate,
            file=file,
            only=only or (),
            output=output,
            jobs=jobs,
            progress=progress,
            **rule,
        )
    _finish(attempt, [], require_keep, as_json)


@app.command()
def score(
    baseline: Annotated[Path, typer.Argument(metavar="BASE")],
    candidate: Annotated[Path, typer.Argument(metavar="CAND")],
    margin: Margin = None,
    minimize: Minimize = None,
    alpha: Alpha = None,
    score_range: Range = None,
    lower_is_better: Lower = False,
    never_break: NeverBreak = None,
    min_improvement: Annotated[float, typer.Option(help="The smallest gain worth keeping.")] = 0.0,
    min_mean: Annotated[float, typer.Option(help="The lowest mean reward worth keeping.")] = 0.0,
    method: Annotated[str, typer.Option(help="Or paired_bootstrap.v2, GEODE's rule.")] = "sign_flip.v1",
    task_id: Annotated[str | None, typer.Option("--id", help="The field that names a task.")] = None,
    metric: Annotated[str | None, typer.Option("--metric", "--reward", help="Which score to read.")] = None,
    column: Annotated[list[str] | None, typer.Option(help="Of promptfoo's table, for each arm.")] = None,
    total: Annotated[int | None, typer.Option(min=1, max=10**6, help="SWE-bench's count of tasks.")] = None,
    require_keep: RequireKeep = False,
    output: Output = None,
    as_json: Json = False,
) -> None:
    """Apply the rule to two existing result sets. It moves no ref."""
    from artifacts import durable

    rule = _given(margin=margin, minimize=minimize, alpha=alpha, range=score_range, never_break=never_break)
    rule |= _given(
        lower_is_better=lower_is_better, min_improvement=min_improvement, min_mean=min_mean, method=method
    )
    attempt = crucible.score(
        baseline, candidate, id=task_id, metric=metric, columns=column or (), total=total, **rule
    )
    if output:
        durable.write(output, words.summary(attempt))
    _finish(attempt, attempt["notes"], require_keep, as_json)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _finish(attempt: dict[str, Any], notes: list[str], require_keep: bool, as_json: bool) -> NoReturn:
    code = {"REJECT": int(require_keep), "INVALID": 3}.get(attempt["verdict"], 0)
    finish(attempt, as_json, lambda _: print(words.text(attempt), *map(printable, notes), sep="\n"), code)
