import numpy as np
import pytest
from sklearn import metrics

from contracts.errors import UserError
from jev_eval.analysis import AnalysisOptions
from jev_eval.recomputation import recompute
from jev_eval.summary import show
from tests.support.judgments import compared, flagged

CLEAN = """item_id,engine,gold,answer,p_yes,p_not_sure,latency_s
007,llm,yes,yes,0.9,0.1,2.5
007,jev,yes,not_sure,0.4,0.6,0.25
7,llm,not_sure,not_sure,0.2,0.8,3.5
7,jev,not_sure,not_sure,0.3,0.7,0.5
"""
TYPED = """\ufeffJudge results;;;;;;\r
Item ID;Engine;Gold;Answer;P Yes;P Not sure;Latency s\r
007;llm; YES;Yes ;0,9;0,1;2,5\r
007;jev;yes;Not Sure;0,4;0,6;0,25\r
;;;;;;\r
7;LLM ;not-sure;NOT_SURE;20%;80%;3,5\r
7;Ｊev;Not sure;not sure.;0,3;0,7;0,5\r
"""


@pytest.fixture
def run(tmp_path):
    def run(text, tolerance=0.025, **options):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8", newline="")
        return recompute(tmp_path / "t.csv", AnalysisOptions(**options), tolerance)

    return run


def test_a_table_reads_the_same_as_people_type_it(run):
    document = run(CLEAN)
    assert [document["engines"][engine]["correct"] for engine in ("llm", "jev")] == [2, 1]
    assert run(TYPED, baseline=" LLM") == document


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n7,llm", "\n007,LLM", "line 4: duplicate item_id .* first seen on line 2. Remove"),
        (
            "007,jev,yes",
            "007,jev,not_sure",
            'line 3: gold "not_sure" differs from "yes" on line 2.* Give both',
        ),
        ("007,llm,yes", "007,llm,yse", 'line 2: gold "yse" has no column p_yse'),
        (",answer,", ",answers,", 'no column "answer".* Rename "answers"'),
        ("2.5", "-2.5", "line 2: latency_s .* out of range"),
    ],
)
def test_a_mistake_is_named_with_its_place_and_fix(run, old, new, message):
    with pytest.raises(UserError, match=message):
        run(CLEAN.replace(old, new))


def test_an_unknown_baseline_lists_the_engines(run):
    with pytest.raises(UserError, match=r'"gpt" .* llm, jev'):
        run(CLEAN, baseline="gpt")


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (",0.3,0.7", "empty"),
        ("no,0.3,0.7", "labels"),
        ("yes,0.3,0.7", "not_maximal"),
        ("not_sure,0.3,0.9", "sum"),
        ("not_sure,,", "type"),
    ],
)
def test_an_inadmissible_answer_is_refused_and_wrong(run, answer, code):
    jev = run(CLEAN.replace("not_sure,0.3,0.7", answer))["engines"]["jev"]
    assert (jev["refusals"], jev["admitted"], jev["accuracy"]) == ({code: 1}, 1, 0)


@pytest.mark.parametrize(
    ("cells", "cause"), [("0.3,0.9", "the probabilities sum to 1.2"), (",1", "p_yes is empty")]
)
def test_the_first_refusal_is_named_with_its_line_and_cause(run, cells, cause):
    notes = [found["message"] for found in run(CLEAN.replace("0.3,0.7", cells))["flags"]]
    assert f"jev: the first refusal is on line 5: {cause}." in notes


@pytest.mark.parametrize("last", ["", "2,jev,b,,Timeout\n"])
def test_a_missing_row_or_a_lost_call_is_unknown(run, last):
    jev = run("item_id,engine,gold,answer,status\n1,llm,a,a,\n1,jev,a,a,\n2,llm,b,b,\n" + last)["engines"][
        "jev"
    ]
    assert (jev["planned"], jev["faults"], jev["accuracy"], jev["ece"]) == (2, 1, None, None)


def test_an_engine_without_probabilities_keeps_its_accuracy(run):
    llm = run(CLEAN.replace("0.9,0.1", ",").replace("0.2,0.8", ","))["engines"]["llm"]
    assert (llm["accuracy"], llm["brier"]) == (1, None)


def test_number_labels_keep_their_sign_and_lose_a_spreadsheets_zero(run):
    assert (
        run("item_id,engine,gold,answer\n1,e,1,1.0\n2,e,1,-1\n3,e,-1,-1.0\n")["engines"]["e"]["correct"] == 2
    )


def test_a_folder_of_nothing_known_is_refused(tmp_path):
    with pytest.raises(UserError, match="nothing to recompute"):
        recompute(tmp_path, AnalysisOptions())


def test_a_study_file_is_not_read_as_a_table(tmp_path):
    with pytest.raises(UserError, match="Name its run folder"):
        recompute(tmp_path / "study.toml", AnalysisOptions())


def test_the_summary_shows_null_as_a_dash_and_obeys_no_control_codes(run, capsys):
    show(run(CLEAN.replace("jev", "j\x1b[2Jev")))
    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    assert "-50.0 points, 95% interval [–, –]" in printed


def table(rows, header="item_id,engine,gold,answer"):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def test_a_judge_that_catches_one_of_twenty_failures_cannot_be_handed_over(run):
    gold = ["fail"] * 20 + ["pass"] * 980
    rows = [(n, "llm", label, label) for n, label in enumerate(gold)]
    document = run(
        table(rows + [(n, "cheap", label, "pass" if n else "fail") for n, label in enumerate(gold)])
    )
    found, cheap = compared(document, "accuracy"), document["engines"]["cheap"]
    assert (found["lower"] > -0.05, found["decision"], found["reason"]) == (True, "mixed", "class_lost")
    assert (cheap["classes"]["fail"]["recall"], flagged(document)) == (0.05, {"class_lost"})


def test_classes_f1_and_kappa_are_those_of_scikit_learn_also_with_weights(run):
    random = np.random.default_rng(0)
    (gold, said), weight = random.choice(list("abc"), (2, 200), p=[0.6, 0.3, 0.1]), random.integers(1, 9, 200)
    rows = zip(range(200), "e" * 200, gold, said, weight, strict=True)
    ours = run(table(rows, "item_id,engine,gold,answer,weight"))["engines"]["e"]
    assert [
        ours["accuracy"],
        ours["macro_f1"],
        ours["kappa"],
        ours["classes"]["c"]["recall"],
    ] == pytest.approx(
        [
            metrics.accuracy_score(gold, said, sample_weight=weight),
            metrics.f1_score(gold, said, average="macro", sample_weight=weight),
            metrics.cohen_kappa_score(gold, said, sample_weight=weight),
            metrics.recall_score(gold, said, average=None, sample_weight=weight)[2],
        ]
    )


@pytest.mark.parametrize("status", ["failed", "rate_limit", "Rate limited", "429", "HTTP 503", "api_error"])
def test_a_status_that_means_a_lost_call_is_never_scored(run, status):
    rows = [(0, "llm", "a", "N/A", status), (0, "jev", "a", "a", "200"), (1, "llm", "b", "b", "OK")]
    document = run(table([*rows, (1, "jev", "b", "b", "")], "item_id,engine,gold,answer,status"))
    assert (document["engines"]["llm"]["faults"], document["comparisons"][0]["decision"]) == (
        1,
        "invalidated",
    )


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("status", "reviewed", "how the call ended"),
        ("confidence", 85, "85%"),
        ("weight", 0, "above 0"),
        ("split", "x", "neither"),
    ],
)
def test_a_documented_column_is_never_ignored(run, column, cell, message):
    with pytest.raises(UserError, match=f"line 2: {column} .*{message}"):
        run(table([(1, "e", "a", "a", cell)], f"item_id,engine,gold,answer,{column}"))


def test_rounded_probabilities_are_admitted_and_refusing_makes_no_metric_better(run):
    header = "item_id,engine,gold,answer," + ",".join(f"p_{at}" for at in range(77))
    rows = [(n, e, n % 3 // 2, 0, 0.8, *[0] * 76) for n in range(30) for e in ("llm", "jev")]
    assert run(table(rows, header))["engines"]["jev"]["refused"] == 0
    rows = [(*row[:3], "" if row[1] == "jev" and row[2] else 0, *row[4:]) for row in rows]
    found = compared(run(table(rows, header)), "aurc")
    assert (found["upper"] < 0, found["decision"], found["reason"]) == (True, "mixed", "unlike_refusals")


def test_questions_slices_and_a_plain_confidence(run):
    rows = [
        (n, "e", question, "a", "ab"[wrong], 0.6 if wrong else 0.9, "en" if n < 5 else "de")
        for n in range(10)
        for question in ("tone", "topic")
        for wrong in [question == "tone" and n < 2]
    ]
    engine = run(table(rows, "item_id,engine,question,gold,answer,confidence,slice_language"))["engines"]["e"]
    tone = engine["questions"]["tone"]
    assert (engine["accuracy"], tone["auroc"], tone["brier"]) == (0.8, 1, None)
    assert [engine["slices"]["slice_language"][each]["accuracy"] for each in ("en", "de")] == [0.6, 1]


def test_a_question_column_that_holds_each_items_text_names_no_questions(run):
    rows = [(e, f"What is {n}?", "a", "ab"[e == "jev" and n == 0]) for e in ("llm", "jev") for n in range(4)]
    document = run(table(rows[:4] + rows[:3:-1], "engine,question,gold,answer"))
    assert (document["items"], document["engines"]["jev"]["accuracy"]) == (4, 0.75)


def test_without_ids_or_text_unequal_engines_cannot_be_paired(run):
    with pytest.raises(UserError, match="cannot be paired"):
        run(table([("llm", "a", "a"), ("llm", "b", "b"), ("jev", "b", "b")], "engine,gold,answer"))


def test_most_annotators_decide_and_a_tie_is_no_label(run):
    rows = [
        (n, "e", gold, "a", who)
        for n, golds in enumerate(("aab", "bb", "ab"))
        for who, gold in enumerate(golds)
    ]
    document = run(table(rows, "item_id,engine,gold,answer,annotator"))
    assert (document["items"], document["unlabelled"], document["engines"]["e"]["accuracy"]) == (2, 1, 0.5)
    assert "agree 44.4%" in document["flags"][-2]["message"]


def test_a_split_fits_the_cascade_on_one_part_and_tests_it_on_the_other(run):
    rows = [
        (n, e, "ab"[n % 2], "ab"[(n + unsure) % 2], 0.6 if unsure else 0.9, "train" if n < 200 else "test")
        for n in range(500)
        for e in ("llm", "jev")
        for unsure in [e == "jev" and n % 5 == 0]
    ]
    document = run(table(rows, "item_id,engine,gold,answer,confidence,split"))
    found = compared(document, "cascade")
    assert (document["items"], found["tau"], found["coverage"], found["decision"]) == (
        300,
        0.9,
        0.8,
        "supported",
    )


def test_labels_on_disagreements_alone_decide_no_comparison_and_correct_no_rate(run):
    rows = [(n, "llm", "b" * (n < 100), "a") for n in range(1000)]
    document = run(table(rows + [(n, "jev", "", "ab"[n < 100]) for n in range(1000)]))
    assert (compared(document, "accuracy")["reason"], document["rates"]) == ("labels_not_random", [])
