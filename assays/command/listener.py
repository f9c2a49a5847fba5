"""Picks the answer out of all that an evaluator prints, in bounded memory."""

import json
import re
from itertools import islice
from typing import Any

from actor.sandbox import Tail
from assays.isolation.answers import MAX_ANSWER, TOO_LONG, EvaluatorAnswer, Fault
from contracts.endings import Ending

_LINE = re.compile(rb'^(?=.*"(?:reward|error)").*', re.MULTILINE)
_OBJECT = re.compile(r'\{\s*"')
_DECODER = json.JSONDecoder()
_KEYS = {*EvaluatorAnswer.model_fields, "episode"}


class Listener:
    """An answer that repeats the request's `episode` is certain. Others are ranked by their form."""

    def __init__(self) -> None:
        self._line = bytearray()
        self.expect("")

    def expect(self, episode: str) -> None:
        self.tail = Tail(2**14)
        self._episode = episode
        self._best: list[dict[str, Any]] = []
        """The first two that differ, of the highest rank."""
        self._rank = False, False, False
        self.too_long = False

    @property
    def certain(self) -> bool:
        return self._rank[0]

    @property
    def last(self) -> dict[str, Any] | None:
        return self._best[-1] if self._best else None

    def add(self, chunk: bytes) -> None:
        self.tail.add(chunk)
        ended, newline, rest = chunk.rpartition(b"\n")
        if newline:
            lines, self._line = self._line + ended, bytearray()
            for match in _LINE.finditer(lines):
                self._search(match[0].decode(errors="replace").strip())
        self._line += rest
        if len(self._line) > MAX_ANSWER:
            self.too_long |= self._line.lstrip().startswith(b'{"')
            self._line = bytearray(b"#")

    def answer(self) -> dict[str, Any]:
        """Raises `Fault` unless there is exactly one."""
        if self.too_long and not self.certain:
            raise Fault(Ending.BAD_ANSWER, TOO_LONG)
        if not self._best:
            cause = 'The evaluator ended without a line like {"reward": 1}.'
            raise Fault(Ending.ASSAY_ERROR, cause, self.tail.text().strip())
        if len(self._best) > 1:
            cause = (
                "The evaluator gave two different answers. Print logs to stderr, or mark the true answer "
                'with the request\'s "episode".'
            )
            raise Fault(Ending.BAD_ANSWER, cause, self.tail.text(), self.last)
        return self._best[0]

    def _search(self, line: str) -> None:
        """Other output, such as a progress bar, may share the answer's line."""
        end = 0
        for _ in islice(_OBJECT.finditer(line), 20):
            if not (start := _OBJECT.search(line, end)):
                return
            try:
                found, end = _DECODER.raw_decode(line, start.start())
            except (ValueError, RecursionError):
                end = start.end()
            else:
                self._consider(found, alone=end - start.start() == len(line))

    def _consider(self, found: dict[str, Any], alone: bool) -> None:
        known = found.keys() <= _KEYS
        if not ("reward" in found or ("error" in found and known)):  # A log line may well have an "error".
            return
        certain = found.get("episode") == self._episode
        if certain:
            del found["episode"]
        rank = certain, known and "episode" not in found, alone or certain
        if rank > self._rank:
            self._rank, self._best = rank, []
        if any(rank) and rank == self._rank and len(self._best) < 2 and found not in self._best:
            self._best.append(found)
