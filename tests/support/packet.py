"""A stand-in for GEODE's packet, in its formats, rebuilt from the extract of its rows."""

import csv
import json

from contracts.base import sha256
from jev_eval.packet.clone import PLACE
from jev_eval.packet.files import CORRECTION, MAPS
from jev_eval.packet.panels import R5
from jev_eval.packet.receipts import VERDICTS

U8N = "evidence/e2e/jev-verdict-e2e-r8/u8n"


def differences(document):
    """The problems, other than the units for which the stand-in has no files."""
    return [problem for problem in document["problems"] if " could not be recomputed: " not in problem]


class StandIn:
    def __init__(self, clone, extract):
        self.root, self.extract, self.entries, self.gold = clone / PLACE, extract, [], {}

    def write(self, name, value):
        """Returns the hash of the private original, which is not that of the public file."""
        data = "\n".join(map(json.dumps, value if name.endswith(".jsonl") else [value])).encode()
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(data)
        source = sha256(data + b"private")
        self.entries.append({"public_path": name, "public_sha256": sha256(data), "source_sha256": source})
        return source

    def rows(self, name):
        return list(csv.DictReader((self.extract / name).read_text().splitlines()))

    def read(self, name):
        return json.loads((self.extract / name).read_text())

    def receipts(self, folder, receipts):
        attempts = []
        for number, receipt in enumerate(receipts):
            path = f"receipts/a{number}.json"
            cited = [{"path": path, "sha256": self.write(f"{folder}/{path}", receipt)}]
            attempts.append({"selected_for_analysis": True, "validity": "valid", "evidence_refs": cited})
        self.write(f"{folder}/attempts.jsonl", attempts)

    def choice_receipts(self):
        for row in self.rows("u3_responses.csv"):
            llm = row["engine"] == "llm"
            receipt = self.read(f"examples/{'astra' if llm else 'jev'}_choice_receipt.json")
            receipt["receipt"]["native_answer"] = {
                "verdict" if llm else "choice": row["answer"],
                "probabilities": {label: float(row[f"p_{label}"]) for label in VERDICTS},
            }
            self.gold[row["item_id"]] = {"state_id": f"{row['item_id']}--q1a", "verdict": row["gold"]}
            yield receipt | {
                "state_id": row["item_id"],
                "cluster_id": row["cluster_id"],
                "latency_s": float(row["latency_s"]),
            }

    def panels(self):
        self.receipts(f"{R5}/u3/choice", self.choice_receipts())
        self.write(f"{R5}/u3/choice/latency-results.json", self.read("native/latency-results.json"))
        self.write(
            "evidence/panel/jev-panel-r4/u6a/choice/intent-results.json",
            self.read("native/intent-results.json"),
        )
        self.write("study/inputs/test/gold.test.jsonl", self.gold.values())
        self.write("study/inputs/test/aliases.test.json", {id: s["state_id"] for id, s in self.gold.items()})

    def trials(self):
        rows = [row for row in self.rows("u8n_cells.csv") if row["slot_id"]]
        for row in rows:
            held = row["held_delivery"] == "true"
            judging = ("all_judgments_admitted", "feedback_consumption_complete", "first_judgment_negative")
            receipt = {
                "slot_id": row["slot_id"],
                "arm_letter": row["arm"],
                "cluster_id": row["cluster_id"],
                "validity": row["status"],
                "native_reward": {"reward": float(not held)},
                "e2e": dict.fromkeys(judging, True) | {"false_completion": False},
                "noul_score": {"judgments": [{"gold": {"verdict": row["candidate_gold_verdict"]}}]},
                "runtime": {"termination_reason": row["termination_reason"] or "natural"},
            }
            self.write(f"{U8N}/trials/{row['slot_id']}{row['arm']}/trial-receipt.json", receipt)
        results = {
            "planned_cells": 36,
            "primary": {"value": "not-measurable"},
            "arms": {"llm": {"valid": 12, "recovered": 12}, "jev": {"valid": 11, "strict_success": 0}},
            "trials": [{"trial_name": row["slot_id"] + row["arm"]} for row in rows],
        }
        self.write(f"{U8N}/results.json", results)
        self.write(f"{U8N}/run-spec.json", {"study": {"primary_metric": {"name": "m8i_noul_recovery_delta"}}})

    def pool(self):
        """The real answers that the published parser refused for float noise."""
        rows = list(
            map(json.loads, (self.extract / "examples/score_boundary_pool.jsonl").read_text().splitlines())
        )
        self.write(f"{CORRECTION}/numeric-responses.jsonl", rows)
        grades = {"a": 3, "b": 0, "c": 2, "d": 0}
        selectors = {
            "astra_pointwise": {"valid": True, "mean_scores": grades},
            "jev_pointwise": {"valid": False},
        }
        pool = {"pool_id": rows[0]["pool_id"], "cluster_id": "c", "forward_candidate_ids": list(grades)}
        for name, jev in ((f"{R5}/u4/results.json", 0), (f"{CORRECTION}/U4-corrected-results.json", 1)):
            summary = {
                selector: {
                    "oracle_best_selection": {"numerator": right},
                    "order_consistency": {"numerator": same},
                }
                for selector, right, same in (("astra_pointwise", 1, 0), ("jev_pointwise", jev, 1))
            }
            outcomes = [pool | {"grades": grades, "selectors": selectors}]
            self.write(
                name,
                {
                    "unit": "U4",
                    "outcomes": outcomes,
                    "summary": {"selectors": summary},
                    "confidence_interval": None,
                },
            )

    def index(self):
        self.write("study/methods.json", "how it was done")
        *entries, methods = self.entries
        corrections = [entry for entry in entries if entry["public_path"].startswith(CORRECTION)]
        entries = [entry for entry in entries if entry not in corrections]
        entries.append({"source_path": "withheld.log", "public_path": None, "public_sha256": None})
        beside = [
            {"public_file": entry["public_path"].rpartition("/")[2], "public_sha256": entry["public_sha256"]}
            for entry in corrections
        ]
        for name, listed in zip(MAPS, (entries, [], [], [methods], beside[1:], beside[:1]), strict=True):
            self.write(name, {"files": listed})
        self.write(
            "units.json", {"units": [{"unit": "U9", "current": {"analysis": None, "status": "not-run"}}]}
        )
