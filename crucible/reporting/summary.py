"""The short report in Markdown, for a pull request."""

from artifacts.console import DASH
from artifacts.page.figures import clipped, counted, points
from artifacts.page.markdown import code, table, text
from crucible.reporting import edits
from crucible.reporting.answer import QUESTIONS, answer
from crucible.reporting.heads import Document, shown
from crucible.reporting.words import (
    FINISH,
    arm_use,
    cautions,
    change,
    finish_command,
    interval,
    phase,
    plain_means,
    title_of,
    why,
)

SHOWN = 15


def summary(status: Document) -> str:
    found, attempts = answer(status), status["attempts"]
    replies = [
        f"- **{question}** {text(found[key]['short'])}. {text(found[key]['text'])}".rstrip()
        for key, question in QUESTIONS.items()
    ]
    if command := found["next"]["command"]:
        replies[-1] += f" {code(command)}"
    blocks = [
        f"### {text(found['headline'])}",
        f"Crucible campaign {code(status['campaign'])}: {text(phase(status))}"
        + (f" Last changed on {status['date']}." if status["date"] else ""),
        "\n".join(replies),
    ]
    blocks += map(text, cautions(status))
    if status["edits"]:
        rows = map(_edit_row, edits.ranked(status["edits"])[:SHOWN])
        more = f" The first {SHOWN} are shown." if status["edits"][SHOWN:] else ""
        blocks.append(f"{edits.tally(status['edits'])}{more} {edits.ESTIMATE} {edits.draft(status)}".strip())
        blocks.append(table(["Edit", "State", "Change", "Effect", "Interval", "Why"], rows))
    if listed := notable(attempts, SHOWN):
        blocks.append(table(["#", "Verdict", "Change", "Gain", "Interval", "Why"], map(_row, listed)))
        if len(listed) < len(attempts):
            blocks.append(f"Left out: {counted(len(attempts) - len(listed), 'earlier attempt')}.")
    if command := finish_command(status):
        blocks.append(f"{FINISH} {code(command)}")
    return "\n\n".join(blocks)


def notable(attempts: list[Document], limit: int) -> list[Document]:
    """The KEEPs and the latest others, in order, as they are `shown`."""
    ranked = sorted(attempts, key=lambda attempt: (attempt["verdict"] == "KEEP", attempt["number"]))
    return sorted(map(shown, ranked[-limit:]), key=lambda attempt: attempt["number"])


def _edit_row(edit: Document) -> list[str]:
    title = code(clipped(edit["summary"], 80)) or DASH
    figures = points(edit["effect"]), edits.interval(edit)
    return [str(edit["number"]), edit["state"], title, *figures, text(edits.why(edit))]


def _row(attempt: Document) -> list[str]:
    return [
        str(attempt["number"]),
        attempt["verdict"] or "under way",
        code(clipped(title_of(attempt), 80)) or DASH,
        change(attempt, unit=True),
        interval(attempt),
        text(f"{why(attempt)} {plain_means(attempt)} {arm_use(attempt)}"),
    ]
