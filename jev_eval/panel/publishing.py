"""A panel's run folder without its private text. Ids, gold labels and questions are published."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from artifacts.chained import Chain
from artifacts.public import file_hash
from jev_eval.execution.folder import JOURNAL, RESULTS
from jev_eval.execution.journal import Sent, encode
from jev_eval.execution.publishing import anonymous, keyless, public_call
from jev_eval.kinds import FROZEN
from jev_eval.panel.folder import Entry, Mended, PanelRun
from jev_eval.panel.items import SPLITS
from jev_eval.panel.plan import items_file, parts, write_plan
from jev_eval.panel.results import store


def publish(folder: Path, target: Path, with_text: bool) -> dict[str, str]:
    run = PanelRun(folder)
    splits = {
        split: [
            item.model_copy(update={"state": keyless(item.state) if with_text else None})
            for item in run.items(split)
        ]
        for split in SPLITS
    }
    if run.split == "selection":
        splits["test"] = []
    engines = {name: anonymous(engine) for name, engine in run.first_plan.engines.items()}
    plan = run.plan.model_copy(update={"engines": engines, "splits": parts(splits), "public": True})
    write_plan(target, plan, splits)
    Chain(target / JOURNAL, file_hash(target / FROZEN)).write(map(encode, _entries(run, with_text)))
    store(PanelRun(target))
    text = "keys removed" if with_text else "withheld"
    return {
        FROZEN: "endpoints withheld; hashes of the public items",
        **{items_file(split): f"states: {text}" for split in SPLITS},
        JOURNAL: f"requests and prose: {text}; errors withheld; chained afresh",
        RESULTS: "recomputed from the public files",
    }


def _entries(run: PanelRun, with_text: bool) -> Iterator[Entry]:
    requests = {cell.request.key: cell.request for cell in run.every_cell()}
    for entry in run.entries():
        if isinstance(entry, Sent):
            request = requests[entry.group, entry.variant]
            yield public_call(partial(run.read, request=request), entry, request.questions(), with_text)
        elif isinstance(entry, Mended):
            yield Mended(engines={name: anonymous(engine) for name, engine in entry.engines.items()})
        else:
            yield entry
