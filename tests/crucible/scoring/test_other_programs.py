"""Inspect runs here. `written/` holds what promptfoo 0.126, lm-eval 0.4.13 and terminal-bench 0.2.18 wrote
for tasks of our own."""

import json
import subprocess
from pathlib import Path

import pytest

import crucible
from crucible.scoring import Selection, read_results

WRITTEN = Path(__file__).with_name("written")
TASK = """
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import includes, match
from inspect_ai.solver import solver

@solver
def says(words, broken=None):
    async def solve(state, generate):
        if (state.sample_id, state.epoch) == broken:
            raise RuntimeError("boom")
        state.output = ModelOutput.from_content("scripted", words)
        return state
    return solve

samples = [Sample(id=n, input=f"q{n}", target="ab"[n % 2], metadata={"key": f"k{n}"}) for n in range(1, 13)]
runs = ("a", "eval", says("a")), ("ab", "json", says("a b")), ("x", "eval", says("a", (3, 2)))
for name, kind, plan in runs:
    task = Task(name="letters", dataset=samples, solver=plan, scorer=[includes(), match()], epochs=2)
    eval(task, model="mockllm/model", log_dir=name, log_format=kind, display="none", fail_on_error=False)
"""


def rewards(path, **wanted):
    episodes = read_results(path, Selection(**wanted)).episodes
    return {task: [result.reward for result in trials.values()] for task, trials in episodes.items()}


def put(folder, name, document):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(json.dumps(document, indent=1))
    return folder / name


def test_inspects_logs_in_both_formats(tmp_path, inspect_python):
    subprocess.run([inspect_python, "-c", TASK], cwd=tmp_path, check=True, capture_output=True)
    a, ab = tmp_path / "a", next(tmp_path.glob("ab/*_letters_*.json"))
    with pytest.raises(crucible.UserError, match="--metric: includes, match"):
        crucible.score(a, ab)
    found = crucible.score(a, ab, metric="includes", id="key")
    assert (found["verdict"], found["baseline_mean"], found["candidate_mean"]) == ("KEEP", 0.5, 1)
    assert (found["pairs"], found["notes"]) == (24, [])
    assert crucible.score(a, ab, metric="match")["improvement"] == 0
    assert rewards(tmp_path / "x", metric="match")["3"] == [0, None]
    (cut := tmp_path / "cut.eval").write_bytes(next(a.glob("*.eval")).read_bytes()[:500])
    with pytest.raises(crucible.UserError, match="not a whole Inspect log"):
        read_results(cut)


def test_promptfoos_columns_are_arms_and_its_repeats_are_trials():
    file = WRITTEN / "promptfoo.json"
    with pytest.raises(crucible.UserError, match=r"(?s)--column 1 --column 2.*Shout"):
        read_results(file)
    assert rewards(file, column="1", id="w") == {"a": [1, 1], "b": [0, 0], "c": [1, 1]}
    assert rewards(file, column="Shout {{w}}!", id="w", metric="score")["a"] == [0.5, 0.5]
    assert rewards(file, column="2", id="w", metric="polite") == {"a": [0, 0]}
    assert crucible.score(file, file, columns=["1", "2"])["pairs"] == 6


def test_a_promptfoo_error_is_no_failure(tmp_path):
    rows = json.loads((WRITTEN / "promptfoo.json").read_text())["results"]["results"]
    lines = (json.dumps(row | {"failureReason": 2, "success": False}) + "\n" for row in rows)
    (file := tmp_path / "run.jsonl").write_text("".join(lines))
    assert rewards(file, column="1", id="w")["a"] == [None, None]


def test_lm_evals_filters_are_metrics_and_its_totals_stand_for_its_samples(tmp_path):
    with pytest.raises(crucible.UserError, match="exact_match,strict, exact_match,loose"):
        read_results(WRITTEN / "lm-eval.jsonl")
    totals = put(tmp_path, "model/results_2027.json", {"results": {}, "n-shot": {}})
    with pytest.raises(crucible.UserError, match="--log_samples"):
        read_results(totals)
    totals.with_name("samples_sums_2027.jsonl").write_bytes((WRITTEN / "lm-eval.jsonl").read_bytes())
    assert list(rewards(tmp_path, metric="exact_match,loose").values()) == [[1], [1], [0], [0], [0], [0]]


def test_terminal_bench_scores_the_agents_failures_and_no_others():
    file = WRITTEN / "terminal-bench.json"
    assert list(rewards(file).values()) == [[1], [1], [0], [0], [0], [None]]
    assert "1 trial(s) passed although the agent timed out" in crucible.score(file, file)["notes"][0]


def test_swe_bench_tasks_that_neither_list_names_count_as_failures(tmp_path):
    before, after = (
        put(tmp_path, f"{count}/results/results.json", {"resolved": list("abcdefgh"[:count]), "no_logs": []})
        for count in (2, 8)
    )
    with pytest.raises(crucible.UserError, match="--total 500"):
        crucible.score(before, after)
    found = crucible.score(before, after, total=20)
    assert (found["baseline_mean"], found["candidate_mean"], found["tasks"]) == (0.1, 0.4, 20)
    for file in before, after:
        put(file.parent, "resolved_by_repo.json", {"x/y": {"resolved": 2, "total": 40}})
    assert crucible.score(tmp_path / "2", tmp_path / "8")["candidate_mean"] == 0.2


def test_swe_benchs_report_scores_a_bad_patch_and_not_a_broken_machine(tmp_path):
    report = {
        "resolved_ids": ["a"],
        "empty_patch_ids": ["b"],
        "error_ids": ["c", "d"],
        "incomplete_ids": ["e"],
    }
    assert list(rewards(put(tmp_path, "old.json", report)).values()) == [[1], [0], [None], [None]]
    newer = put(tmp_path, "new.json", report | {"infra_failure_ids": ["d"]})
    assert list(rewards(newer).values()) == [[1], [0], [0], [None]]
    assert rewards(put(tmp_path, "each.json", {"a": {"resolved": True, "cost": 0.1}})) == {"a": [1]}


def test_tau2s_folder_format_and_another_kind_of_user(tmp_path):
    for name, user in ("a", "user_simulator"), ("b", "dummy_user"):
        info = {
            "num_trials": 1,
            "environment_info": {"domain_name": "x"},
            "user_info": {"implementation": user},
        }
        put(tmp_path, f"{name}/results.json", {"info": info, "tasks": [{"id": "t"}]})
        played = {"task_id": "t", "termination_reason": "user_stop", "reward_info": {"reward": 1}}
        put(tmp_path, f"{name}/simulations/s.json", played)
    found = crucible.score(tmp_path / "a", tmp_path / "b")
    assert found["candidate_mean"] == 1 and "kind of user differs" in found["notes"][0]


def test_harbor_passes_that_a_timeout_zeroed_are_counted_and_a_reward_can_be_named(tmp_path):
    put(tmp_path, "lock.json", {"trials": [{"task": {"name": f"t{n}", "digest": str(n)}} for n in range(2)]})
    for n, raised in enumerate([{"exception_type": "AgentTimeoutError"}, None]):
        trial = {"task_name": f"t{n}", "exception_info": raised, "agent_execution": {}}
        put(
            tmp_path,
            f"t{n}/result.json",
            trial | {"verifier_result": {"rewards": {"tests": 1, "style": 0.5}}},
        )
    with pytest.raises(crucible.UserError, match="--metric: tests, style"):
        read_results(tmp_path)
    found = crucible.score(tmp_path, tmp_path, metric="style")
    assert (
        found["baseline_mean"] == 0.25
        and "1 trial(s) that the verifier rewarded score 0" in found["notes"][0]
    )


def test_a_tables_columns_can_be_named_and_unknown_json_is_told_apart(tmp_path):
    (table := tmp_path / "run.csv").write_text("Question;Correct\nq1;1\nq2;0\n")
    assert rewards(table, id="question", metric="correct") == {"q1": [1], "q2": [0]}
    with pytest.raises(crucible.UserError, match="not a result file of tau2, Inspect"):
        read_results(put(tmp_path, "other.json", {"name": "x", "rows": [1]}))
