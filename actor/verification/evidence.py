"""What a judge is shown: redacted, then cut to fit Jev's 32,000 tokens of state."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from actor.memory.steps import Step
from actor.redaction import clip, redacted

MAX_BYTES = 60_000
MAX_OBSERVATIONS = 60
MAX_EARLIER_MESSAGES = 6
REFLECTION_BYTES = 16_000
REFLECTION_OBSERVATIONS = 8
FINAL_FIELDS = (
    "task_contract",
    "original_request",
    "candidate_output",
    "observation_scope",
    "tool_observations",
)
_FRAME_BYTES = 100
"""The keys and marks around one observation."""
_SCOPE = (
    "Each observation below was made while serving this request. All are current, whenever in it they came."
)


def evidence(steps: Sequence[Step], start: int, contract: str, candidate: str | None) -> dict[str, Any]:
    """The request begins at `steps[start]`. With no candidate, this is for reflection, and much smaller."""
    final = candidate is not None
    limit, most = (MAX_BYTES, MAX_OBSERVATIONS) if final else (REFLECTION_BYTES, REFLECTION_OBSERVATIONS)
    results = _latest(steps, range(start, len(steps)), ("result",), most + 1)
    shown = results[-most:]
    spoken = _latest(steps, range(start), ("request", "delivery"), MAX_EARLIER_MESSAGES)
    earlier = [clip(text, limit // 60) for text in redacted([step.text for step in spoken])]
    texts = [contract, steps[start].text, candidate or ""]
    texts = redacted(texts + [text for step in shown for text in (step.arguments, step.text)])
    room = limit - _FRAME_BYTES * len(shown) - sum(len(text.encode()) for text in earlier)
    contract, request, answer, *observed = _share(texts, [4, 4, 8] + [1] * 2 * len(shown), room)
    state: dict[str, Any] = {"task_contract": contract}
    if spoken:
        state["earlier_dialogue_not_evidence"] = [
            {"user" if step.kind == "request" else "agent": text}
            for step, text in zip(spoken, earlier, strict=True)
        ]
    state["original_request"] = request
    if final:
        state["candidate_output"] = answer
    state["observation_scope"] = _SCOPE + " Only the latest are listed." * (len(results) > most)
    state["tool_observations"] = [
        {"current": True, "tool": step.source, "arguments": arguments, "result": result, "error": step.error}
        | ({"images_not_shown": len(step.message.images)} if step.message.images else {})
        for step, arguments, result in zip(shown, observed[::2], observed[1::2], strict=True)
    ]
    return state


def _latest(steps: Sequence[Step], numbers: range, kinds: tuple[str, ...], most: int) -> list[Step]:
    return list(islice((steps[n] for n in reversed(numbers) if steps[n].kind in kinds), most))[::-1]


def _share(texts: list[str], weights: list[int], room: int) -> list[str]:
    """Short texts stay whole, and the long ones share by weight what is left."""
    cut, weight = list(texts), sum(weights)
    for index in sorted(range(len(texts)), key=lambda i: len(texts[i].encode(errors="replace")) / weights[i]):
        cut[index] = clip(texts[index], max(room, 0) * weights[index] // weight)
        room, weight = room - len(cut[index].encode()), weight - weights[index]
    return cut
