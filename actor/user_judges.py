"""The judges that users already have: a prompt of their own, or a Python function.

Neither answers in Jev's form, so both have a reader that takes a plain label, with or without a confidence.
"""

import json
import re
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from inspect import getsourcefile, unwrap
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, PrivateAttr, field_validator

from actor import chat
from actor.judges import JudgeCall, Judgment, Reader, State
from actor.judges.chat import send_messages
from actor.judges.reading import json_in
from contracts.base import Frozen, sha256
from contracts.decisions import (
    RUNTIME,
    Answer,
    Choice,
    Noul,
    Question,
    Questions,
    Refusal,
    Text,
    Tolerance,
    admit,
    admit_choice,
    plain_label,
)
from contracts.endings import Ending
from contracts.errors import UserError
from contracts.usage import Usage

_TRUTH = {"yes": "true", "no": "false"}
_ANSWER_KEYS = ("answer", "label", "verdict", "choice", "decision", "result", "grade", "score", "rating")
_PLACE = re.compile(r"\{\{\s*([^{}\n]+?)\s*\}\}|\{([^{}\n]+)\}")
_CONFIDENCE = re.compile(r"confidence\W{1,6}?(\d*\.?\d+)\s*(%?)", re.IGNORECASE)


class PlainReader(Reader):
    """`plain` is what a function returned, or a log holds. `prompt` is a chat model's own words."""

    format: Literal["plain", "prompt"]  # type: ignore[assignment]
    pattern: str | None = None
    any_label: bool = False
    """Whether to admit a label that the question does not list, as one that is known from a log may not."""

    def read(self, call: JudgeCall, questions: Questions, tolerance: Tolerance = RUNTIME) -> Judgment:
        if self.format == "prompt":
            judgment = Reader(format="chat", prices=self.prices).read(call, questions, tolerance)
            if judgment.refusal and judgment.refusal.code not in ("not_json", "questions", "type", "labels"):
                return judgment
            text = chat.parse(call.exchange()).text
        else:
            body = json.loads(call.exchange().response)
            tokens = {name: body["usage"].get(name) for name in ("input_tokens", "output_tokens")}
            total = None if None in tokens.values() else sum(tokens.values())
            usage = Usage(calls=1, tokens=total, cost_usd=body["usage"].get("cost_usd"))
            judgment = Judgment(answers={}, model=body["model"], usage=usage, seconds=call.seconds, **tokens)
        try:
            said = body["answers"] if self.format == "plain" else self._in_text(text, questions)
            if not isinstance(said, dict) or not said.keys() >= questions.keys():
                raise Refusal("questions", f"expected a dict with an answer to each of {list(questions)}")
            answers = {name: self._answer(each, said[name], tolerance) for name, each in questions.items()}
        except Refusal as refusal:
            refused = replace(judgment, refusal=refusal.with_traceback(None))
            return judgment if judgment.answers else refused
        return replace(judgment, answers=answers, refusal=None)

    def _answer(self, question: Question, said: Any, tolerance: Tolerance) -> Answer:
        if isinstance(said, list) and len(said) == 2:
            said = {"answer": said[0], "confidence": said[1]}
        elif not isinstance(said, dict):
            said = {"answer": said}
        elif not said.keys() & {"answer", "probabilities"}:
            said = {"probabilities": said}
        given, stated, spread = (said.get(key) for key in ("answer", "confidence", "probabilities"))
        if not isinstance(question, Choice) and type(given) is float and stated is None and not spread:
            return admit({"": question}, {"": {question.type: given}}, tolerance, bare=True)[""]
        if stated is not None and (type(stated) not in (int, float) or not 0 <= round(stated, 6) <= 1):
            raise Refusal("range", f"the confidence {stated!r} is not a number from 0 to 1")
        if isinstance(spread, dict):
            spread = {_offered(question, label) or label: p for label, p in spread.items()}
            numbers = {label: p for label, p in spread.items() if isinstance(p, int | float)}
            given = max(numbers, key=numbers.__getitem__, default=None) if given is None else given
        label = _offered(question, given) or (None if given is None else str(given))
        labels = tuple(spread or [label or ""]) if self.any_label else question.labels
        answer = admit_choice(labels, label, spread, tolerance)
        score = float(answer.label) if question.type == "score" else None
        return replace(answer, score=score, stated=None if spread or stated is None else min(stated, 1.0))

    def _in_text(self, text: str, questions: Questions) -> dict[str, Any]:
        """A label counts where it stands by itself. One in mid-sentence may be negated, or a quotation."""
        ((name, question),) = questions.items()
        text = text.split("</think>", 1)[-1].strip()
        if isinstance(said := json_in(text), dict):
            fields = {plain_label(key): value for key, value in said.items()}
            for key in (plain_label(name), *_ANSWER_KEYS):
                if label := _offered(question, fields.get(key)):
                    return {name: {"answer": label, "confidence": fields.get("confidence")}}
        if self.pattern:
            parts = [found[found.lastindex or 0] for found in re.finditer(self.pattern, text)][-1:]
        else:
            parts = [line.rpartition(":")[2] for line in text.splitlines() if not _CONFIDENCE.search(line)]
            parts += [a or b for a, b in re.findall(r"\[\[([^][]{1,200})\]\]|<\w+>([^<>]{1,200})</", text)]
            parts.append(re.split(r"[,.;:!(\n]|\s[-–—]\s", text, maxsplit=1)[0])
        labels = {_offered(question, (part or "").strip(" \t*_`#\"'.[]")) for part in parts} - {None}
        if len(labels) != 1:
            raise Refusal("no_label", f"no single label stands by itself; set `pattern`. The reply: {text}")
        sure = [float(number) / (100 if percent else 1) for number, percent in _CONFIDENCE.findall(text)]
        return {name: {"answer": labels.pop(), "confidence": sure[-1] if sure and sure[-1] <= 1 else None}}


def _offered(question: Question, said: object) -> str | None:
    """The question's own spelling of a label."""
    if not isinstance(said, str | int | float):
        return None
    word = plain_label(str(said))
    word = _TRUTH.get(word, word) if isinstance(question, Noul) else word
    matches = [label for label in question.labels if label == said or plain_label(label) == word]
    return str(said) if said in matches else next(iter(matches), None)


def plain_call(state: State, answers: object, seconds: float, model: object, **usage: object) -> JudgeCall:
    body = {"model": None if model is None else str(model), "answers": answers, "usage": usage}
    return JudgeCall(request=_json({"state": state}), response=_json(body), seconds=seconds)


def _json(value: object) -> bytes:
    def plain(part: Any) -> Any:
        if isinstance(part, Mapping):
            return {str(key): plain(inner) for key, inner in part.items()}
        if isinstance(part, list | tuple):
            return list(map(plain, part))
        return part.tolist() if hasattr(part, "tolist") else getattr(part, "value", part)

    return json.dumps(plain(value), default=repr).encode()


class PromptJudge(Frozen):
    kind: Literal["prompt"] = "prompt"
    model: chat.ChatModel
    prompt: Text
    """The user's message. `{column}` stands for that part of the state."""
    system: Text | None = None
    pattern: Text | None = None
    """A regular expression whose group, in its last match, is the label."""

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            return pattern and re.compile(pattern).pattern
        except re.error as error:
            raise ValueError(f"it is not a regular expression ({error})") from None

    def places(self) -> set[str]:
        return {double or single for double, single in _PLACE.findall(f"{self.system}\n{self.prompt}")}

    def check(self) -> None:
        self.model.check()
        chat.warm(self.model)

    def identity(self) -> dict[str, JsonValue]:
        prompt = sha256(json.dumps([self.system, self.prompt]).encode())
        return {"kind": self.kind, "model": self.model.identity(), "prompt": prompt, "pattern": self.pattern}

    def send(self, state: State, questions: Questions) -> JudgeCall:
        fields = state if isinstance(state, dict) else dict.fromkeys(("state", "text"), state)

        def filled(place: re.Match[str]) -> str:
            value = fields.get(place[1] or place[2], place[0])
            return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

        texts = {"system": self.system, "user": self.prompt}
        messages = [
            {"role": role, "content": _PLACE.sub(filled, text)} for role, text in texts.items() if text
        ]
        return send_messages(self.model, messages)

    def reader(self) -> PlainReader:
        return PlainReader(format="prompt", prices=chat.prices(self.model), pattern=self.pattern)


class PythonJudge(Frozen):
    kind: Literal["python"] = "python"
    function: str = Field(pattern=r"^.+:\w+$")
    """`judge.py:decide`, or `package.module:decide`. It is given the state."""
    version: Text | None = None
    """Of whatever the function calls or loads, which the hash of its file does not cover."""
    _folder: Path = PrivateAttr(default_factory=Path)
    _given: Callable[[Any], Any] | None = PrivateAttr(default=None)

    @classmethod
    def of(cls, function: Callable[[Any], Any], version: str | None = None) -> Self:
        judge = cls(function="given:function", version=version)
        judge._given = function
        return judge

    def beside(self, folder: Path) -> Self:
        """The same, with its file looked for in `folder`."""
        judge = self.model_copy()
        judge._folder = folder
        return judge

    def check(self) -> None:
        self._load()

    def identity(self) -> dict[str, JsonValue]:
        function, source = unwrap(self._load()), None
        with suppress(TypeError, OSError):
            source = sha256(Path(getsourcefile(function) or "").read_bytes().replace(b"\r\n", b"\n"))
        name = getattr(function, "__name__", type(function).__name__)
        return {"kind": self.kind, "function": name, "sha256": source, "version": self.version}

    def send(self, state: State, questions: Questions) -> JudgeCall:
        function, started = self._load(), time.monotonic()
        try:
            said = function(json.loads(_json(state)))
        except Exception as error:
            fault = chat.CallError(Ending.ASSAY_ERROR, f"The function raised {type(error).__name__}: {error}")
            return JudgeCall.unanswered(_json({"state": state}), fault, time.monotonic() - started)
        told = said if isinstance(said, dict) and said.keys() & {"answer", "probabilities"} else {}
        cost = told.get("cost_usd")
        return plain_call(
            state,
            said if len(questions) > 1 else dict.fromkeys(questions, said),
            time.monotonic() - started,
            told.get("model", self.version),
            cost_usd=float(cost) if isinstance(cost, int | float) and 0 <= cost < 1e9 else None,
        )

    def reader(self) -> PlainReader:
        return PlainReader(format="plain")

    def _load(self) -> Callable[[Any], Any]:
        return self._given or _imported(self._folder.resolve(), self.function)


@cache
def _imported(folder: Path, function: str) -> Callable[[Any], Any]:
    place, _, name = function.rpartition(":")
    home = (folder / place).parent if place.endswith(".py") else folder
    if str(home) not in sys.path:
        sys.path.append(str(home))  # Last, so that a folder of the user's hides none of ours.
    try:
        if place.endswith(".py"):
            spec = spec_from_file_location(f"judge_{sha256(bytes(folder / place))[:12]}", folder / place)
            assert spec and spec.loader
            spec.loader.exec_module(module := sys.modules.setdefault(spec.name, module_from_spec(spec)))
        else:
            module = import_module(place)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise UserError(f"{place} could not be imported from {folder} ({cause}). Mend it.") from None
    if not callable(found := getattr(module, name, None)):
        raise UserError(f"{place} has no function {name}. Name one that takes the state.")
    return found  # type: ignore[no-any-return]
