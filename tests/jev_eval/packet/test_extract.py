import json
import shutil

import pytest

from contracts.errors import UserError
from jev_eval.analysis import AnalysisOptions
from jev_eval.recomputation import recompute
from jev_eval.summary import lines
from tests.support.judgments import compared, flagged


@pytest.fixture
def jev(shared_data):
    return shared_data / "jev"


def with_published_seed(jev, unit, metric):
    published = json.loads((jev / "published.json").read_text())["with_rows"][unit]
    document = recompute(jev / published["rows"], AnalysisOptions(seed=published["interval"]["seed"]))
    found, expected = (
        compared(document, metric),
        [published["interval"][k] for k in ("estimate", "lower", "upper")],
    )
    assert [found["difference"], found["lower"], found["upper"]] == pytest.approx(expected, abs=1e-9, rel=0)
    assert found["decision"] == "supported"
    return document["engines"]


def test_u3(jev):
    engines = with_published_seed(jev, "U3", "latency")
    found = {
        name: (e["correct"], e["planned"], round(e["median_latency_s"], 3)) for name, e in engines.items()
    }
    assert found == {"llm": (90, 120, 10.446), "jev": (84, 120, 0.253)}


def test_the_runtimes_tolerance_refuses_one_of_jevs_u3_answers(jev):
    engines = recompute(jev / "u3_responses.csv", AnalysisOptions(), 1e-5)["engines"]
    assert (engines["jev"]["admitted"], engines["jev"]["planned"], engines["llm"]["admitted"]) == (
        119,
        120,
        120,
    )


def test_u6a(jev):
    engines = with_published_seed(jev, "U6a", "accuracy")
    assert {name: (e["correct"], e["planned"]) for name, e in engines.items()} == {
        "llm": (220, 220),
        "jev": (216, 220),
    }


def test_e7(jev):
    document = recompute(jev / "e7_runs.csv", AnalysisOptions())
    assert [(arm["strict_success"], arm["planned"]) for arm in document["arms"].values()] == [(24, 24)] * 3
    assert (document["arms"]["cascade"]["fallbacks"], flagged(document)) == (
        0,
        {"saturated", "fallback_unused"},
    )


def test_u8n(jev):
    document = recompute(jev / "u8n_cells.csv", AnalysisOptions())
    pairs = document["complete_pairs"]
    assert (document["primary"], pairs["analysis"], pairs["pairs"]) == (None, "post hoc", 11)
    assert [(arm["candidate_correct"], arm["delivered"]) for arm in pairs["arms"].values()] == [
        (11, 11),
        (11, 0),
    ]


def test_the_whole_extract_agrees_and_says_what_it_lacks(jev):
    document = recompute(jev, AnalysisOptions())
    assert (list(document["units"]), document["problems"]) == (["U3", "U6a", "E7", "U8n"], [])
    assert [document["units"][unit]["curves"]["disagreement_count"] > 0 for unit in ("U3", "U6a")] == [
        True
    ] * 2
    assert "  U4: this folder has its totals and no rows" in lines(document)


def test_a_changed_row_is_named(jev, tmp_path):
    for path in jev.glob("*.*"):
        shutil.copyfile(path, tmp_path / path.name)
    rows = tmp_path / "e7_runs.csv"
    rows.write_text(rows.read_text().replace("trial_receipt,1,1,0", "trial_receipt,1,0,1", 1))
    assert recompute(tmp_path, AnalysisOptions())["problems"] == [
        "E7.astra_fallbacks: stored 0, recomputed 1"
    ]
    (tmp_path / "published.json").write_text("[]")
    with pytest.raises(UserError, match="not as it was published"):
        recompute(tmp_path, AnalysisOptions())
