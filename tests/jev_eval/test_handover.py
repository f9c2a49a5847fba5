import csv
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from actor.cascade import load_cascade
from actor.verification.verifier import Verifier
from contracts.errors import UserError
from jev_eval import handover_cli
from jev_eval.rates import corrected
from tests.support.studies import command

ANY = {"baseline": None, "engine": None, "question": None}


class Logs:
    """`large` is right 9 times in 10. `small` is right about as often as its confidence says."""

    def __init__(self, folder):
        self.folder, self.labels, self.file = folder, folder / "todo.csv", folder / "cascade.json"

    def write(self, name="log.csv", items=3000, seed=0, drift=0.0, change=lambda row: row):
        random, rows, self.gold = np.random.default_rng(seed), [], {}
        for n, (luck, other, sure) in enumerate(random.random((items, 3))):
            right, wrong = ("pass", "fail") if n % 4 else ("fail", "pass")
            self.gold[f"-{n}"], confidence = right, round(1 - sure**2 / 2, 3)
            small = right if luck < confidence - drift else wrong
            large = small if confidence > 0.95 and not drift else right if other < 0.9 + drift else wrong
            rows.append({"item_id": f"-{n}", "engine": "small", "answer": small, "confidence": confidence})
            rows.append({"item_id": f"-{n}", "engine": "large", "answer": large, "confidence": None})
        lines = (json.dumps(changed) for row in rows if (changed := change(row)))
        (path := self.folder / name.replace(".csv", ".jsonl")).write_text("\n".join(lines))
        return path

    def label(self, log, count, random=False):
        document = handover_cli.label(log, self.labels, count, 0.02, ANY, random)
        ids = [row["item_id"] for row in csv.DictReader(self.labels.read_text().splitlines())]
        self.labels.write_text("item_id,gold\n" + "".join(f"{id},{self.gold[id[1:]]}\n" for id in ids))
        return document

    def handover(self, log, labels=None, threshold=None):
        return handover_cli.handover(log, labels, self.file, None, 0.02, threshold, ANY)


@pytest.fixture
def logs(tmp_path):
    return Logs(tmp_path)


def test_on_banking77_no_labels_cover_56_percent_and_150_chosen_ones_two_thirds(shared_data, tmp_path):
    rows = list(csv.reader((shared_data / "banking77/decisions.csv").read_text().splitlines()))
    gold, log, todo = {row[0]: row[2] for row in rows}, tmp_path / "log.csv", tmp_path / "todo.csv"
    log.write_text("".join(",".join(row[:2] + row[3:]) + "\n" for row in rows))
    assert 0.56 < handover_cli.handover(log, None, None, None, 0.02, None, ANY)["coverage"] < 0.57
    items = handover_cli.label(log, todo, 150, 0.02, ANY, False)["items"]
    assert todo.read_text().splitlines() == ["item_id,gold", *(f"{item}," for item in items)]
    todo.write_text("item_id,gold\n" + "".join(f"{item},{gold[item]}\n" for item in items))
    found = json.loads(command("handover", log, "--labels", todo, "--json", cwd=tmp_path).stdout)
    assert (found["labels"], found["coverage"] > 0.667, found["loss_upper"] <= 0.02) == (150, True, True)


def test_a_second_round_keeps_the_first_rounds_labels(logs):
    log = logs.write()
    coverage = [logs.handover(log)["coverage"]]
    for kept in (0, 60):
        assert logs.label(log, 60)["kept"] == kept
        coverage.append(logs.handover(log, logs.labels)["coverage"])
    assert coverage[0] + 0.1 < min(coverage[1:])


@pytest.mark.parametrize("gold", ["", "unsure"])
def test_an_item_that_got_no_usable_label_counts_as_a_loss(logs, gold):
    log = logs.write()
    items = logs.label(log, 100)["items"]
    logs.labels.write_text("item_id,gold\n" + "".join(f"{item},{gold}\n" for item in items))
    assert logs.handover(log, logs.labels)["coverage"] <= logs.handover(log)["coverage"]


def test_a_rare_class_is_not_given_up_though_its_loss_is_within_the_tolerance(logs):
    def rare(row):
        n = -int(row["item_id"])
        unsure = n % 100 == 0 or n % 5 == 1
        return (
            row
            | {"answer": "fail" if n % 100 == 0 and row["engine"] == "large" else "pass"}
            | ({"confidence": 0.7 if unsure else 0.9} if row["engine"] == "small" else {})
        )

    found = logs.handover(logs.write(change=rare))
    assert (found["threshold"], found["flags"][0]["code"]) == (0.9, "class_lost")


def test_too_small_a_log_gives_no_threshold_and_no_file(logs):
    found = logs.handover(logs.write(items=100))
    assert (found["threshold"], found["coverage"], found["flags"][0]["code"]) == (None, 0, "too_few")
    assert not logs.file.exists()


def test_a_threshold_that_was_set_in_advance_is_the_only_one_tested(logs):
    assert [logs.handover(logs.write(), threshold=each)["threshold"] for each in (0.96, 0.6)] == [0.96, None]


def test_a_lost_answer_of_the_baseline_is_no_agreement(logs):
    lost = logs.write(change=lambda row: row | {"status": "429"} if row["engine"] == "large" else row)
    assert logs.handover(lost)["coverage"] < 0.02


def test_random_labels_correct_the_pass_rate_and_chosen_ones_do_not(logs):
    log = logs.write()
    logs.label(log, 100)
    assert logs.handover(log, logs.labels)["rates"] == []
    logs.label(log, 300, random=True)
    rate = logs.handover(log, logs.labels)["rates"][0]
    assert (rate["engine"], rate["label"]) == ("small", "pass")
    assert rate["raw"] < rate["lower"] < 0.75 < rate["upper"] < 0.82


def test_a_corrected_rate_covers_the_truth_also_if_the_judge_is_rarely_wrong():
    random, sample, covered = np.random.default_rng(0), np.arange(2000) < 100, []
    for _ in range(300):
        true = random.random(2000) < 0.8
        rate, reach = corrected(
            true | (random.random(2000) < 0.1), true, sample, np.ones(2000), np.arange(2000)
        )
        covered.append(abs(rate - 0.8) < reach)
    assert np.mean(covered) >= 0.94


def test_check_tells_a_log_like_the_first_from_drift_another_version_and_another_question(logs):
    def version(name):
        return lambda row: row | {"model": f"{row['engine']}-{name}"}

    log = logs.write(change=version(1))
    logs.label(log, 150)
    logs.handover(log, logs.labels)
    assert handover_cli.check(logs.file, log, logs.labels)["state"] == "confirmed"
    assert handover_cli.check(logs.file, logs.write(seed=1), None)["state"] == "consistent"
    assert "small-2" in handover_cli.check(logs.file, logs.write(change=version(2)), None)["problems"][0]
    with pytest.raises(UserError, match="another question"):
        handover_cli.check(logs.file, logs.write(change=lambda row: row | {"answer": "spam"}), None)
    done = command("check", logs.file, logs.write(seed=1, drift=0.1), cwd=logs.folder)
    assert (done.returncode, done.stdout.splitlines()[0]) == (1, "The cascade does not hold.")


def test_in_production_a_sample_of_the_kept_answers_speaks_for_all(logs):
    threshold = logs.handover(logs.write())["threshold"]

    def audited(share):
        return lambda row: row if row["engine"] == "small" or int(row["item_id"]) % 100 < share else None

    states = [
        handover_cli.check(logs.file, logs.write(seed=2, drift=drift, change=audited(20)), None)["holds"]
        for drift in (0, 0.2)
    ]
    assert (threshold < 1, states) == (True, [True, False])
    with pytest.raises(UserError, match="random sample"):
        handover_cli.check(
            logs.file,
            logs.write(change=lambda row: row | {"status": "error" * (row["engine"] == "large")}),
            None,
        )


def test_the_file_runs_with_two_functions_and_serves_no_other_version(logs):
    threshold = logs.handover(logs.write(change=lambda row: row | {"model": row["engine"] + "-1"}))[
        "threshold"
    ]
    given = {"engine": lambda said: said, "baseline": lambda _: {"answer": "FAIL", "model": "large-1"}}
    cascade = load_cascade(logs.file, versions={"small": "small-1"}, **given)
    said = [
        ("Pass", threshold),
        ("pass", threshold - 1e-4),
        ("maybe", 1.0),
        "pass",
        {"pass": 0.999, "fail": 0.001},
    ]
    assert [cascade.ask(each).answer for each in said] == ["pass", "fail", "fail", "fail", "pass"]
    with pytest.raises(UserError, match="answered as small-2"):
        load_cascade(logs.file, versions={"small": "small-2"}, **given)
    with pytest.raises(UserError, match="does not say which"):
        load_cascade(logs.file, **given).ask(("pass", 1.0))
    with pytest.raises(UserError, match="engine= a function"):
        load_cascade(logs.file)
    with pytest.raises(UserError, match="another question"):
        Verifier.of(cascade)


def test_no_file_of_the_users_is_overwritten(logs):
    log = logs.write()
    logs.labels.write_text("name,age\nAda,36\n")
    with pytest.raises(UserError, match="no column"):
        handover_cli.label(log, logs.labels, 5, 0.02, ANY, False)
    with pytest.raises(UserError, match="not a cascade file"):
        handover_cli.handover(log, None, log, None, 0.02, None, ANY)


def test_costs_and_slices_in_the_log_are_reported(logs):
    def priced(row):
        return row | {"cost_usd": 1 if row["engine"] == "large" else 0.1, "slice": int(row["item_id"]) % 2}

    found = logs.handover(logs.write(change=priced))
    assert found["per_item"]["cost_usd"] == pytest.approx({"baseline": 1, "cascade": 1.1 - found["coverage"]})
    assert np.mean([each["coverage"] for each in found["slices"]["slice"].values()]) == pytest.approx(
        found["coverage"]
    )


def test_a_test_split_is_kept_out_of_the_fit_and_can_refute_it(logs):
    def split(row):
        test = int(row["item_id"]) % 2 == 0
        wrong = {"answer": "fail"} if test and row["engine"] == "small" else {}
        return row | {"split": "test" if test else "selection"} | wrong

    found = logs.handover(logs.write(change=split))
    assert (found["items"], found["coverage"] > 0.3, found["test"]["state"]) == (1500, True, "broken")
    assert not logs.file.exists()


def test_a_study_file_makes_the_cascade_of_a_log_run_by_itself(logs):
    (logs.folder / "judge.py").write_text(
        "small = lambda state: ('pass', state['p'])\nlarge = lambda _: 'fail'"
    )
    (study := logs.folder / "study.toml").write_text(
        'name = "s"\nitems = "none.csv"\nstate = ["p"]\n'
        'questions.q = { type = "choice", instructions = "?", criteria = { pass = "", fail = "" } }\n'
        + "".join(
            f'engines.{e} = {{ kind = "python", function = "judge.py:{e}" }}\n' for e in ("large", "small")
        )
    )
    handover_cli.handover(logs.write(), None, logs.file, study, 0.02, None, ANY)
    cascade = load_cascade(logs.file, folder=logs.folder)
    assert [cascade.ask({"p": sure}).answer for sure in (1.0, 0.6)] == ["pass", "fail"]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(
        st.tuples(*[st.sampled_from(["a", "b", ""])] * 3, st.sampled_from([0.5, 1, ""])),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from([1, 60]),
    st.sampled_from([None, 0, 0.7, 1]),
)
def test_any_log_gives_a_result_within_the_tolerance_or_a_message(tmp_path_factory, rows, copies, threshold):
    logs = Logs(tmp_path_factory.mktemp("log"))
    lines = (f"{n},llm,{g},{a},\n{n},jev,{g},{b},{p}\n" for n, (g, a, b, p) in enumerate(rows * copies))
    (log := logs.folder / "log.csv").write_text("item_id,engine,gold,answer,confidence\n" + "".join(lines))
    with suppress(UserError):
        handover_cli.show_label(handover_cli.label(log, logs.labels, 20, 0.02, ANY, False))
        handover_cli.show_handover(found := logs.handover(log, threshold=threshold))
        assert json.dumps(found, allow_nan=False) and (found["loss_upper"] or 0) <= 0.02
        assert found["threshold"] is None or handover_cli.check(logs.file, log, None)["state"] == "confirmed"
