"""Loads an Inspect task once, and plays one sample for each call. As a script, it lists the samples.

It runs under the user's Python, and imports nothing of ours.
"""

from __future__ import annotations

import importlib
import json
import math
import os
import sys
import tempfile
from inspect import signature
from pathlib import Path
from typing import Any

from inspect_ai import Task, task_with
from inspect_ai import eval as evaluate
from inspect_ai._util.registry import is_registry_object, registry_info
from inspect_ai.dataset import Sample
from inspect_ai.scorer import value_to_float

SETTINGS = json.loads(os.environ["CRUCIBLE_INSPECT"])


def _load() -> Any:
    """From the task's own folder, as Inspect does."""
    path, _, name = SETTINGS["task"].partition("@")
    file = Path(path).absolute()
    sys.path[:0] = [str(file.parent), str(Path.cwd())]
    os.chdir(file.parent)
    module = vars(importlib.import_module(file.stem))
    tasks = {
        key: each
        for key, each in module.items()
        if is_registry_object(each) and registry_info(each).type == "task"
    }
    if name not in tasks and (name or len(tasks) != 1):
        raise LookupError(f"Name one task, as {path}@NAME. It has: {', '.join(tasks) or 'none'}.")
    return tasks[name or next(iter(tasks))](**SETTINGS["task_args"])


TASK = _load()
SAMPLES = {str(at if sample.id is None else sample.id): sample for at, sample in enumerate(TASK.dataset, 1)}


def play(fields: dict[str, Any], own: bool) -> dict[str, Any]:
    """The task's `own` samples come from the arm's dataset, whose inputs may hold the prompt under test."""
    if own:
        sample = SAMPLES[str(fields["id"])]
        if sample.target != fields["target"]:
            return {"error": "This sample's target has changed. Give the samples ids, or a seed to shuffle."}
    else:
        given = {key: fields[key] for key in ("input", "target", "choices") if fields.get(key) is not None}
        given |= {"target": str(given["target"])} if isinstance(given.get("target"), (int, float)) else {}
        sample = Sample(**given, id=fields["id"], metadata=fields.get("metadata") or fields)
    model = {"model": SETTINGS["model"]} if SETTINGS["model"] else {}
    task = task_with(TASK, dataset=[sample], epochs=1)
    log, samples = _evaluate(task, **model)
    spent = list(log.stats.model_usage.values())
    costs = [getattr(use, "total_cost", None) for use in spent]
    usage = {
        "tokens": sum(use.total_tokens for use in spent),
        "cost_usd": None if None in costs else sum(filter(None, costs)),
    }
    played = samples[0] if samples else None
    if played is None or played.error or log.error:
        error = (played and played.error) or log.error
        return {"error": error.message if error else "Inspect logged no sample.", "usage": usage}
    steps = [{"role": message.role, "content": message.text} | _calls(message) for message in played.messages]
    return _scored(played.scores or {}) | {"usage": usage, "trajectory": steps}


def _evaluate(task: Any, **options: Any) -> Any:
    if "ctl_server" in signature(evaluate).parameters:
        options["ctl_server"] = False
    with tempfile.TemporaryDirectory() as logs:
        (log,) = evaluate(task, **options, display="none", log_dir=logs, log_realtime=False)
        return log, [*(log.samples or ())]


def _scored(scores: dict[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, score in scores.items():
        several = isinstance(score.value, dict)
        values |= (
            {f"{name}.{key}": each for key, each in score.value.items()} if several else {name: score.value}
        )
    metric = SETTINGS["metric"] or (next(iter(values)) if len(values) == 1 else None)
    if metric not in values:
        return {
            "error": f"Set assay.metric to one of this task's scores: {', '.join(values) or 'it has none'}."
        }
    reward = value_to_float()(values[metric])
    return {"error": "The scorer left this sample unscored."} if math.isnan(reward) else {"reward": reward}


def _calls(message: Any) -> dict[str, Any]:
    calls = getattr(message, "tool_calls", None) or ()
    listed = [{"function": {"name": call.function, "arguments": call.arguments}} for call in calls]
    return {"tool_calls": listed} if listed else {}


if __name__ == "__main__":
    unstable = {"id": True, "input": {"__all__": {"id"}}}
    samples = [each.model_dump(mode="json", exclude=unstable) | {"id": key} for key, each in SAMPLES.items()]
    location = TASK.dataset.location and os.path.abspath(TASK.dataset.location)  # noqa: PTH100
    listing = {"samples": samples, "count": len(TASK.dataset), "location": location}
    Path(sys.argv[1]).write_text(json.dumps(listing), encoding="utf-8")
else:  # The first run of a process takes seconds, which every episode's copy would spend again.
    _evaluate(Task(dataset=[Sample(input="-")], solver=[]), model="mockllm/model")
