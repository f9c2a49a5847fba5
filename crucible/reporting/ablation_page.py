"""The page of `crucible ablate`."""

from actor.redaction import redacted
from crucible.reporting.heads import Document
from crucible.reporting.page import rendered
from crucible.reporting.words import cost


def page(found: Document) -> str:
    ends = [abs(part[end]) for part in found["parts"] for end in ("lower", "upper") if part[end] is not None]
    return rendered(
        "ablation.html",
        found=redacted(found),
        cost=cost([found["spend"]]),
        reach=max([0.1, *ends]),
        grid=None,
    )
