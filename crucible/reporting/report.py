"""`crucible report`."""

from pathlib import Path

from artifacts.page.output import write_report
from crucible.campaign.home import Home
from crucible.campaign.status import status
from crucible.reporting.answer import answer
from crucible.reporting.heads import Document
from crucible.reporting.summary import summary


def report(home: Home, path: Path | None, kind: str | None) -> Document:
    """The status document with the answer, and the report at `path` if there is one."""

    def page() -> str:
        from crucible.reporting.page import page

        return page(home)

    found = status(home)
    markdown = summary(found)
    return found | {"answer": answer(found)} | write_report(path, kind, page, markdown)
