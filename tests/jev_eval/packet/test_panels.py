"""U1, U2 and U2s have no rows in the extract. U3's stand in, with figures worked out from their table."""

import pytest
from sklearn.metrics import f1_score

from contracts.decisions import ROUNDED
from jev_eval.analysis import AnalysisOptions, analyse, fit
from jev_eval.log import Log
from jev_eval.packet.panels import R5
from jev_eval.recomputation import recompute
from tests.support.judgments import compared
from tests.support.packet import StandIn, differences

NAMES = {name: f"raw_{name}" for name in ("accuracy", "ece", "brier", "nll", "aurc")}
NAMES |= {f"calibrated_{name}": f"calibrated_{name}" for name in ("ece", "brier", "nll")}
NAMES |= {"auroc": "raw_auroc_error_detection"}


def published(judgments):
    options = AnalysisOptions(seed=5, method=1)
    fits = fit(judgments, options)
    ours = analyse(judgments, options, fits)
    engines = ours["engines"]

    def interval(metric):
        found = compared(ours, metric)
        return found | {"estimate": found["difference"], "seed": 5}

    freeze = {
        "temperatures": {"choice": engines},
        "cascade": {"tau": fits.taus["jev"]},
        "selection_metrics": {
            "choice": {e: n | {"accuracy": {"numerator": n["correct"]}} for e, n in engines.items()}
        },
    }
    headline = {
        "primary": {"interval": interval("accuracy")},
        "decision": "mixed",
        "intervals": {f"{metric}_delta": interval(metric) for metric in ("ece", "brier", "auroc")},
        "cascade": {"interval": interval("cascade"), "decision": "supported"},
    }
    auxiliary = {
        f"headline_choice_{e}_{NAMES[name]}": {"value": engines[e][name]} for e in engines for name in NAMES
    }
    for engine in engines:
        gold, said = zip(*((j.gold, j.answer) for j in judgments if j.engine == engine), strict=True)
        auxiliary[f"headline_{engine}_macro_f1"] = {"value": f1_score(gold, said, average="macro")}
    for key in ("accuracy", "coverage"):
        auxiliary[f"headline_cascade_{key}"] = {"value": compared(ours, "cascade")[key]}
    auxiliary["headline_choice_jev_raw_risk_at_0.5"] = {"value": 0.1}
    return freeze, {"headline": headline, "auxiliary_metrics": auxiliary}


@pytest.fixture
def packet(shared_data, tmp_path):
    packet = StandIn(tmp_path, shared_data / "jev")
    packet.panels()
    return packet


def test_fits_and_held_out_numbers_are_compared_and_departures_are_told_from_problems(packet):
    freeze, results = published(Log(packet.extract / "u3_responses.csv", ROUNDED).judgments())
    results["auxiliary_metrics"]["headline_choice_jev_calibrated_ece"]["value"] = 0.5
    results["auxiliary_metrics"]["headline_llm_macro_f1"]["value"] = 0.5
    for unit in ("u1", "u2"):
        packet.receipts(f"{R5}/{unit}/choice", packet.choice_receipts())
    packet.write(
        "study/inputs/selection/gold.selection.jsonl", [s | {"state_id": id} for id, s in packet.gold.items()]
    )
    packet.write(f"{R5}/u1/selection-freeze.json", freeze)
    packet.write(f"{R5}/u2/choice/results.json", results)
    packet.index()
    document = recompute(packet.root, AnalysisOptions())
    assert [each.partition(":")[0] for each in differences(document)] == [
        "U2 choice.jev.choice.calibrated_ece",
        "U2 choice.llm.macro_f1",
    ]
    assert any("raw_risk_at_0.5" in each["reason"] for each in document["not_recomputable"])
    assert [each.partition(":")[0] for each in document["departures"]] == ["U2 choice.cascade.decision"]
    assert {"U1 choice", "U2 choice"} <= document["units"].keys()


def test_a_refused_repeat_is_not_consistent(packet):
    same = dict.fromkeys(("gold", "rep1", "rep2", "order-rev", "para"), "supported")
    items = [same | {"state_id": "a"}, same | {"state_id": "b", "rep2": None}]
    summary = {"pair_consistency": {"numerator": 2}, "pair_correct_consistency": {"numerator": 1}}
    runs = {"choice": {"engines": {"jev": {"items": items, "summary": summary}}}}
    packet.write(f"{R5}/u2s/choice/stability-results.json", {"runs": runs})
    packet.index()
    assert differences(recompute(packet.root, AnalysisOptions())) == [
        "U2s choice.jev.pair_consistency: stored 2, recomputed 1"
    ]
