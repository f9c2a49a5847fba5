import json
import shutil

import pytest

from contracts.decisions import ROUNDED
from contracts.errors import UserError
from jev_eval.analysis import AnalysisOptions
from jev_eval.packet.clone import PLACE
from jev_eval.packet.files import CORRECTION, MAPS
from jev_eval.packet.panels import R5
from jev_eval.packet.receipts import receipt_judgments
from jev_eval.recomputation import recompute
from jev_eval.summary import lines
from tests.support.packet import StandIn, differences


@pytest.fixture(scope="module")
def clone(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    packet = StandIn(folder, shared_data / "jev")
    for part in (packet.panels, packet.trials, packet.pool, packet.index):
        part()
    return folder


@pytest.fixture
def copy(clone, tmp_path):
    return shutil.copytree(clone / PLACE, tmp_path / "packet")


def test_each_unit_recomputes_apart_and_agrees(clone):
    document = recompute(clone, AnalysisOptions())
    units, printed = document["units"], list(lines(document))
    assert differences(document) == []
    assert (units["U3"]["engines"]["jev"]["correct"], units["U6a"]["engines"]["jev"]["correct"]) == (84, 216)
    assert [units[name]["engines"]["jev"]["refused"] for name in ("U4", "U4, corrected")] == [1, 0]
    u8n = units["jev-verdict-e2e-r8/u8n"]
    assert u8n["cells"] == {"planned": 36, "valid": 23, "invalid": 1, "not_started": 12}
    assert u8n["complete_pairs"]["arms"]["jev"]["correct_but_held"] == 11
    assert {"== U4, corrected (post hoc)", "  U9: as registered it has no rows: not-run"} <= set(printed)


def test_a_changed_answer_fails_its_hash_and_its_number(copy):
    path = copy / R5 / "u3/choice/receipts/a0.json"
    path.write_text(path.read_text().replace('"contradicted": 0.43', '"contradicted": 0.03'))
    hashed, *numbers = differences(recompute(copy, AnalysisOptions()))
    assert hashed.startswith(f"{R5}/u3/choice/receipts/a0.json: expected SHA-256")
    assert "U3.jev.correct: stored 84, recomputed 83" in numbers


def test_a_missing_file_is_named(copy):
    (copy / R5 / "u3/choice/receipts/a1.json").unlink()
    document = recompute(copy, AnalysisOptions())
    assert "U3" not in document["units"]
    assert [problem.endswith("found no such file") for problem in differences(document)] == [True]


def test_a_unit_that_cannot_be_read_is_no_agreement(clone):
    document = recompute(clone, AnalysisOptions())
    assert not document["ok"]
    assert any(each.startswith(f"{R5}/u2/choice could not be recomputed") for each in document["problems"])


@pytest.mark.parametrize(
    "name",
    [
        "study/methods.json",
        f"{CORRECTION}/U4-corrected-results.json",
        f"{CORRECTION}/numeric-responses.jsonl",
    ],
)
def test_the_files_of_every_map_are_checked(copy, name):
    (copy / name).write_text((copy / name).read_text() + "\n")
    assert [each.partition(":")[0] for each in differences(recompute(copy, AnalysisOptions()))] == [name]


def test_a_receipt_must_be_the_one_that_its_attempt_cites(copy):
    listed = json.loads((copy / MAPS[0]).read_text())
    listed["files"][0]["source_sha256"] = "0" * 64
    (copy / MAPS[0]).write_text(json.dumps(listed))
    assert "a0.json (its original): expected" in differences(recompute(copy, AnalysisOptions()))[0]


def test_a_map_cannot_point_out_of_the_packet(copy):
    (copy / MAPS[1]).write_text(json.dumps({"entries": [{"public_path": "../x", "public_sha256": "0"}]}))
    with pytest.raises(UserError, match="leads out of the packet"):
        recompute(copy, AnalysisOptions())


def test_a_noul_receipt_gives_a_judgment_for_each_condition(shared_data):
    receipt = json.loads((shared_data / "jev/examples/jev_noul_receipt.json").read_text())
    state = {"has_contradiction": True, "missing_evidence": False}
    found = receipt_judgments(receipt, state, True, ROUNDED)
    assert [(j.gold, j.answer, j.noul) for j in found] == [("true", "true", 0.81), ("false", "true", 0.83)]
    receipt["receipt"]["response_model"] = "another"
    statuses = [receipt_judgments(receipt, state, valid, ROUNDED)[0].status for valid in (True, False)]
    assert statuses == ["refused", "fault"]
