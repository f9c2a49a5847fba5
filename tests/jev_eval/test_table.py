import pytest

from contracts.errors import UserError
from jev_eval.analysis import AnalysisOptions
from jev_eval.recomputation import recompute
from jev_eval.summary import show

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
        ("007,llm,yes", "007,llm,", "line 2: gold is empty"),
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
