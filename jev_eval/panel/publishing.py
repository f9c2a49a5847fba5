"""A run folder without its private text.

Item states, requests, prose and errors are withheld. A response keeps its numbers and the words that the
study itself offered, and it must read as its source does. Ids, gold labels and questions are published.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from actor.chat import Exchange, parse
from actor.judges import Judgment
from actor.judges.reading import json_in
from actor.redaction import redact
from actor.retry import CallError
from artifacts.chained import Chain
from artifacts.public import file_hash
from contracts.decisions import Questions, Score
from contracts.errors import RecordError
from jev_eval.kinds import FROZEN
from jev_eval.panel.entries import Entry, Mended, Sent, Withheld, encode
from jev_eval.panel.folder import PanelRun
from jev_eval.panel.items import SPLITS
from jev_eval.panel.plan import FrozenEngine, items_file, parts, write_plan
from jev_eval.panel.results import store
from jev_eval.records import JOURNAL, RESULTS

WITHHELD = "[withheld]"
_FIELDS = ("answers", "model", "type", "choice", "noul", "score", "probabilities", "confidence", "legend")


def publish(folder: Path, target: Path, with_text: bool) -> dict[str, str]:
    run = PanelRun(folder)
    splits = {
        split: [
            item.model_copy(update={"state": _keyless(item.state) if with_text else None})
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


def anonymous(engine: FrozenEngine) -> FrozenEngine:
    def without_endpoint(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: without_endpoint(inner) for key, inner in value.items() if key != "endpoint"}

    return engine.model_copy(update={"identity": _keyless(without_endpoint(engine.identity))})


def _entries(run: PanelRun, with_text: bool) -> Iterator[Entry]:
    requests = {cell.request.key: cell.request for cell in run.every_cell()}
    for entry in run.entries(Chain(run.folder / JOURNAL, run.sha256)):
        if isinstance(entry, Sent):
            request = requests[entry.group, entry.variant]
            yield public_call(partial(run.read, request=request), entry, request.questions(), with_text)
        elif isinstance(entry, Mended):
            yield Mended(engines={name: anonymous(engine) for name, engine in entry.engines.items()})
        else:
            yield entry


def public_call(read: Callable[[Sent], Judgment], sent: Sent, questions: Questions, with_text: bool) -> Sent:
    asked = redact(sent.request.decode(errors="replace")).encode() if with_text else b""
    bare = sent.model_copy(update={"request": asked, "response": b"", "detail": ""})
    try:
        judgment = read(sent)
    except CallError as fault:
        return bare.model_copy(update={"status": None, "ending": fault.ending, "usage": fault.usage})
    whole = [redact(sent.response.decode(errors="replace")).encode()] if with_text else []
    reduced = (_reduced(sent.response, questions, judgment, restated) for restated in (False, True))
    for response in (*whole, *reduced) if sent.status == 200 else ():
        candidate = bare.model_copy(update={"response": response})
        with suppress(CallError):
            if _facts(read(candidate)) == _facts(judgment):
                return candidate
    if judgment.refusal is None:
        raise RecordError(f"A response of {sent.engine} to {sent.group} reads otherwise once it is redacted.")
    facts = {name: getattr(judgment, name) for name in Withheld.model_fields}
    return bare.model_copy(update={"withheld": Withheld(**facts | {"refusal": judgment.refusal.code})})


def _facts(judgment: Judgment) -> tuple[Judgment, str | None]:
    return replace(judgment, refusal=None), judgment.refusal.code if judgment.refusal else None


def _reduced(response: bytes, questions: Questions, judgment: Judgment, restated: bool) -> bytes:
    """A user's own engine answers in its own words, so its answers are `restated` in their place."""
    words = {*_FIELDS, judgment.model}
    for name, question in questions.items():
        words |= {name, *question.labels, *(question.criteria if isinstance(question, Score) else ())}
    plain = {
        name: {"answer": each.label, "confidence": each.stated, "probabilities": each.probabilities}
        | ({"answer": each.score} if each.score is not None and not each.confidence else {})
        for name, each in judgment.answers.items()
    }
    body = from_json(response)
    public = _only({key: value for key, value in body.items() if key not in ("choices", "usage")}, words)
    public |= {"answers": plain} if restated and "answers" in body else {}
    if isinstance(body.get("usage"), dict):
        public["usage"] = _numbers(body["usage"])
    with suppress(CallError):
        reply = parse(Exchange(response=response))
        said = json_in(reply.text)
        content = json.dumps(_only(said, words), ensure_ascii=False) if isinstance(said, dict) else WITHHELD
        content = json.dumps(next(iter(plain.values()), None)) if restated else content
        public["choices"] = [{"message": {"content": content}, "finish_reason": reply.finish_reason}]
    return json.dumps(public, ensure_ascii=False, separators=(",", ":")).encode()


def _only(value: Any, words: set[str | None]) -> Any:
    if isinstance(value, dict):
        return {key: _only(inner, words) for key, inner in value.items() if key in words}
    return WITHHELD if isinstance(value, list) or (isinstance(value, str) and value not in words) else value


def _numbers(usage: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in usage.items() if isinstance(value, int | float | dict)}
    return {key: _numbers(value) if isinstance(value, dict) else value for key, value in kept.items()}


def _keyless(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _keyless(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_keyless, value))
    return redact(value) if isinstance(value, str) else value
