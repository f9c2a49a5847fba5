"""The logs of Inspect, lm-eval and promptfoo, read without those programs."""

import json
import math
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from artifacts.inputs import MAX_BYTES, MIB, decode, parse_json, validate
from contracts.endings import Ending
from contracts.errors import UserError
from contracts.usage import Count
from crucible.scoring.results import MAX_PAIRS, EpisodeResult, Results, Source, content_of, used

_INSPECT_WORDS = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}
_INSPECT_LIMITS = ("message_limit", "token_limit", "time_limit", "working_limit", "cost_limit")
_PROMPTFOO_ERROR = 2
"""The `failureReason` of a test that could not be graded."""


class _InspectDataset(BaseModel):
    sample_ids: list[str | int] | None = None


class _InspectSetup(BaseModel):
    task: str = ""
    task_version: Any = None
    task_args: Any = None
    model: str | None = None
    scorers: list[dict[str, Any]] | None = None
    dataset: _InspectDataset = _InspectDataset()
    config: dict[str, Any] = Field(default_factory=dict)


class _InspectScore(BaseModel):
    value: Any = None


class _InspectUse(BaseModel):
    total_tokens: Count = 0
    total_cost: float | None = Field(default=None, ge=0, le=1e9)


class _InspectSample(BaseModel):
    id: str | int
    epoch: int = Field(default=1, ge=1, le=MAX_PAIRS)
    input: Any = None
    choices: Any = None
    target: Any = None
    metadata: dict[str, Any] | None = None
    scores: dict[str, _InspectScore] | None = None
    error: dict[str, Any] | None = None
    model_usage: dict[str, _InspectUse] = Field(default_factory=dict)
    total_time: float | None = None

    def values(self) -> dict[str, Any]:
        """A scorer that gives several values has a name for each."""
        found: dict[str, Any] = {}
        for name, score in (self.scores or {}).items():
            several = isinstance(score.value, dict)
            found |= (
                {f"{name}.{key}": each for key, each in score.value.items()}
                if several
                else {name: score.value}
            )
        return found


def inspect_results(source: Source) -> Results | None:
    path = source.path
    if path.suffix.lower() == ".eval":
        documents = _inspect_archive(path)
    elif isinstance(source.document.get("eval"), dict) and "status" in source.document:
        documents = iter([source.document, *(source.document.get("samples") or ())])
    else:
        return None
    setup = validate(next(documents).get("eval"), _InspectSetup, path)
    samples = [validate(document, _InspectSample, path) for document in documents]
    if not samples:
        raise UserError(f"{path} is an Inspect log with no samples. Run it again without --no-log-samples.")
    metric = source.metric(name for sample in samples for name in sample.values())
    results = Results(path, planned_trials=setup.config.get("epochs") or 0, text_may_differ=True)
    if not source.wanted.id:
        results.episodes = {str(task): {} for task in setup.dataset.sample_ids or ()}
    for sample in samples:
        task = source.task(sample.id, sample.metadata or {})
        results.add(task, sample.epoch - 1, _inspect_result(source, task, sample, metric))
        if sample.input is not None:
            asked = sample.input
            if isinstance(asked, list):  # Each message gets a random id.
                asked = [
                    message.get("content") if isinstance(message, dict) else message for message in asked
                ]
            results.contents[task] = content_of(asked, sample.choices, sample.target, sample.metadata)
    conditions = {"task": setup.task, "task version": setup.task_version, "model": setup.model}
    conditions |= {
        "task's arguments": setup.task_args,
        "scorer": [s.get("options") for s in setup.scorers or ()],
    }
    conditions |= {name.replace("_", " "): setup.config.get(name) for name in _INSPECT_LIMITS}
    results.conditions = {name: _said(value) for name, value in conditions.items()}
    return results


def _inspect_result(source: Source, task: str, sample: _InspectSample, metric: str) -> EpisodeResult:
    value = sample.values().get(metric)
    if isinstance(value, str):
        with suppress(ValueError):
            value = _INSPECT_WORDS[value.lower()] if value.lower() in _INSPECT_WORDS else float(value)
    if sample.error or value is None or (isinstance(value, float) and math.isnan(value)):
        return EpisodeResult(None, Ending.ASSAY_ERROR, "an error" if sample.error else "not scored")
    costs = [use.total_cost for use in sample.model_usage.values()]
    tokens = sum(use.total_tokens for use in sample.model_usage.values())
    usage = used(tokens, None if None in costs else sum(filter(None, costs)))
    return EpisodeResult(source.reward(value, task), usage=usage, seconds=sample.total_time)


def _inspect_archive(path: Path) -> Iterator[Any]:
    """The header, then each sample without its transcript. A run that did not end has only a first header."""
    if sys.version_info >= (3, 14):
        import zipfile
    else:
        from backports.zstd import zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            names = dict.fromkeys(archive.namelist())
            header = "header.json" if "header.json" in names else "_journal/start.json"
            for name in header, *(name for name in names if re.fullmatch(r"samples/.+\.json", name)):
                if archive.getinfo(name).file_size > MAX_BYTES:
                    raise UserError(f"{path}: {name} is past the limit of {MAX_BYTES // MIB:,} MiB.")
                yield dict(parse_json(decode(archive.read(name), path), path))
    except UserError:
        raise
    except Exception as error:  # Each kind of compression has errors of its own.
        raise UserError(
            f"{path} is not a whole Inspect log ({error}). Check the path, or copy it again."
        ) from None


class _LmEvalSample(BaseModel):
    doc_id: int | str
    doc: dict[str, Any] = Field(default_factory=dict)
    doc_hash: str | None = None
    filter: str = "none"
    metrics: list[str] | None = None


_LM_EVAL_OWN = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter"}


def lm_eval_results(source: Source) -> Results | None:
    """A file of samples, or a run's `results_*.json`, which stands for the samples of all its tasks."""
    path, first = source.path, source.document
    if "doc_id" in first and ("metrics" in first or "filtered_resps" in first):
        files = {"": path}
    elif "results" in first and "n-shot" in first:
        ending = f"_{path.stem.removeprefix('results_')}.jsonl"
        beside = (file for file in sorted(path.parent.glob("samples_*")) if file.name.endswith(ending))
        files = {f"{file.name.removeprefix('samples_').removesuffix(ending)}/": file for file in beside}
        if not files:
            raise UserError(f"{path} has only lm-eval's totals. Run it again with --log_samples.")
    else:
        return None
    scored: list[tuple[str, str | None, dict[str, Any]]] = []
    for prefix, file in files.items():
        for line in Source(file, source.wanted).lines():
            sample = validate(line, _LmEvalSample, file)
            names = sample.metrics or [n for n in line if n not in _LM_EVAL_OWN and not n.endswith("_hash")]
            suffix = "" if sample.filter == "none" else f",{sample.filter}"
            task = (prefix if len(files) > 1 else "") + source.task(sample.doc_id, sample.doc)
            scored.append((task, sample.doc_hash, {name + suffix: line.get(name) for name in names}))
    results, metric = Results(path), source.metric(name for _, _, values in scored for name in values)
    for task, content, values in scored:
        results.episodes.setdefault(task, {})
        if metric in values:
            results.add(task, 0, EpisodeResult(source.reward(values[metric], task)))
            results.contents[task] = content or ""
    conditions = {"model": "model_name", "number of shots": "n-shot", "task version": "versions"}
    results.conditions = {name: _said(first[key]) for name, key in conditions.items() if key in first}
    return results


class _PromptfooTest(BaseModel):
    description: str | None = None
    metadata: dict[str, Any] | None = None
    assertions: Any = Field(default=None, alias="assert")


class _PromptfooTokens(BaseModel):
    total: Count | None = None


class _PromptfooResponse(BaseModel):
    tokenUsage: _PromptfooTokens | None = None


class _PromptfooRow(BaseModel):
    testIdx: int
    promptIdx: int
    prompt: dict[str, Any] = Field(default_factory=dict)
    provider: dict[str, Any] = Field(default_factory=dict)
    vars: dict[str, Any] | None = None
    testCase: _PromptfooTest = _PromptfooTest()
    success: bool
    score: float | None = None
    namedScores: dict[str, Any] | None = None
    error: str | None = None
    failureReason: int | None = None
    gradingResult: Any = None
    response: _PromptfooResponse | None = None
    cost: float | None = Field(default=None, ge=0, le=1e9)
    latencyMs: float | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        provider = self.provider.get("label") or self.provider.get("id")
        return str(self.promptIdx + 1), str(self.prompt.get("label")), str(provider)


def promptfoo_results(source: Source) -> Results | None:
    """A test is known by its variables and assertions, as its place moves with every edit and `--repeat`."""
    path, table = source.path, source.document.get("results")
    if isinstance(table, dict) and isinstance(table.get("results"), list):
        found = table["results"]
    elif {"testIdx", "promptIdx"} <= source.document.keys():
        found = source.lines()
    else:
        return None
    rows = _promptfoo_column(source, [validate(row, _PromptfooRow, path) for row in found])
    named = (name for row in rows for name in row.namedScores or ())
    results, metric = Results(path), source.metric(["pass", "score", *named], default="pass")
    for row in sorted(rows, key=lambda row: row.testIdx):
        test, values = row.testCase, (row.namedScores or {}) | {"pass": row.success, "score": row.score}
        asked = (
            content_of(row.vars, test.assertions, test.description) if row.vars or test.assertions else None
        )
        own = f"{test.description or _said(row.vars):.60} ({asked[:8]})" if asked else row.testIdx
        task = source.task(own, row.vars or {}, test.metadata or {}, {"description": test.description})
        if row.failureReason == _PROMPTFOO_ERROR or (row.error and not row.gradingResult):
            results.add(task, None, EpisodeResult(None, Ending.ASSAY_ERROR, "an error"))
        elif metric in values:
            tokens = row.response.tokenUsage.total if row.response and row.response.tokenUsage else None
            reward, seconds = source.reward(values[metric], task), row.latencyMs and row.latencyMs / 1000
            results.add(task, None, EpisodeResult(reward, usage=used(tokens, row.cost), seconds=seconds))
    results.conditions = {"provider": rows[0].labels[2]}
    return results


def _promptfoo_column(source: Source, rows: list[_PromptfooRow]) -> list[_PromptfooRow]:
    wanted, columns = source.wanted.column, {row.promptIdx: row.labels for row in rows}
    chosen = [index for index, labels in columns.items() if wanted is None or wanted in labels]
    if len(chosen) != 1:
        listed = "".join("\n  {}: {:.60} on {:.60}".format(*columns[index]) for index in sorted(columns)[:20])
        raise UserError(
            f"{source.path} has {len(columns)} columns of promptfoo's. Choose the baseline's and the "
            f"candidate's, such as --column 1 --column 2:{listed}"
        )
    return [row for row in rows if row.promptIdx == chosen[0]]


def _said(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False)
