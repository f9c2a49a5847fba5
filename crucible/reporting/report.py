"""`crucible report`."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from artifacts.page.output import write_report
from contracts.errors import UserError
from crucible.campaign.home import Home
from crucible.campaign.status import status
from crucible.reporting import overview
from crucible.reporting.answer import answer
from crucible.reporting.heads import Document
from crucible.reporting.sources import Source, open_bundle, open_campaign
from crucible.reporting.summary import summary


def report_on(file: Path, names: Sequence[str], every: bool, path: Path | None, kind: str | None) -> Document:
    """One campaign, several, or a bundle. A campaign goes before a bundle whose folder has its name."""
    try:
        homes = overview.homes(file, names, every)
    except UserError:
        if every or len(names) != 1 or not ("/" in names[0] or Path(names[0]).exists()):
            raise
        with open_bundle(Path(names[0])) as source:
            return _written(source.status, source, path, kind)
    return _overview(homes, path, kind) if every or len(homes) > 1 else report(homes[0], path, kind)


def report(home: Home, path: Path | None, kind: str | None) -> Document:
    """The status document with the answer, and the report at `path` if there is one."""
    if not home.started:
        return _written(status(home), None, path, kind)
    with open_campaign(home) as source:
        return _written(source.status, source, path, kind)


def _overview(homes: Sequence[Home], path: Path | None, kind: str | None) -> Document:
    def page() -> str:
        from crucible.reporting.page import overview_page

        return overview_page(sources)

    with ExitStack() as stack:
        sources = [stack.enter_context(open_campaign(home)) for home in homes]
        statuses = [source.status | {"answer": answer(source.status)} for source in sources]
        return {"campaigns": statuses} | write_report(path, kind, page, overview.summary(statuses))


def _written(found: Document, source: Source | None, path: Path | None, kind: str | None) -> Document:
    def page() -> str:
        from crucible.reporting.page import page

        return page(found, source)

    return found | {"answer": answer(found)} | write_report(path, kind, page, summary(found))
