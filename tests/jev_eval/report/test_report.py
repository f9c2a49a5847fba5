import csv
import json
import re
import shutil
from pathlib import Path

import pytest

from jev_eval.analysis import AnalysisOptions
from jev_eval.analysis.delivery import Round, TrialCell, TrialOutcome, analyse_delivery
from jev_eval.report import report
from jev_eval.report.findings import Opening
from jev_eval.report.page import page as study_page
from jev_eval.report.units import Unit
from tests.support.browser import MARKUP, chromium, opened
from tests.support.packet import StandIn
from tests.support.studies import MARKER, command, laboratory

EXAMPLE = Path(__file__).parents[3] / "examples" / "study"
PASSED = Round(correct=True, passed=True)


@pytest.fixture(scope="module")
def browser():
    with chromium() as found:
        yield found


def responses(folder, lost, items=200, name="x"):
    """Each engine but `llm` is wrong on as many items as `lost` says."""
    with (folder / "responses.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["item_id", "engine", "gold", "answer", "p_a", "p_b", "latency_s", "cost_usd"])
        for engine, wrong in ({"llm": 10} | lost).items():
            for n in range(items):
                said, sure = "ab"[(n + (n < wrong)) % 2], 0.6 if n < wrong else 0.9
                odds = [sure, round(1 - sure, 1)][:: 1 if said == "a" else -1]
                use = (2, 0.01) if engine == "llm" else (0.05, 0.0001)
                table.writerow([f"{name}{n}", engine, "ab"[n % 2], said, *odds, *use])
    return folder / "responses.csv"


def groups(found):
    return {finding["claim"].split()[0]: finding["group"] for finding in found["findings"]}


def test_it_opens_with_what_can_be_handed_over(tmp_path):
    found = report(responses(tmp_path, {"equal": 10, "unsure": 20, "poor": 70}), {}, None, None)
    assert groups(found) == {"equal": "supported", "unsure": "not-shown", "poor": "not-supported"}
    assert found["headline"] == "The evidence supports 1 of 3 handovers"
    assert "Median 0.05 s against 2 s. Cost $0.0200 against $2.00." in found["findings"][0]["evidence"]


def test_a_table_gets_every_chart_and_its_markup_stays_text(browser, tmp_path):
    table = responses(tmp_path, {MARKUP: 14}, name=MARKUP)
    assert command("report", table, "--baseline", "llm", cwd=tmp_path).returncode == 0
    for width, scheme in (1280, "light"), (360, "dark"):
        with opened(browser, tmp_path / "jev-eval-report.html", width, scheme) as page:
            titles = page.locator("figure:has(svg.plot) h3").all_inner_texts()
            assert titles == [
                "Accuracy against latency",
                "Accuracy against cost",
                "Reliability",
                "Risk and coverage",
                "Cascade",
            ]
            assert MARKUP in page.inner_text("header") and MARKUP in page.text_content(".disagreement")
            assert page.locator(".disagreement").count() == 4
            assert page.locator(".confusion").first.locator("td").all_inner_texts() == ["95", "5", "5", "95"]
            assert page.locator(".interval .margin").count() == 1


def test_a_run_shows_the_items_on_which_engines_disagree(browser, tmp_path):
    with laboratory(tmp_path) as lab:
        lab.write()
        lab.run()
    found = report(tmp_path, {"margin": 0.9}, tmp_path / "r.html", None)
    assert "chosen after the results" in found["findings"][-1]["evidence"]
    assert found["headline"] == "The evidence supports no handover"
    with opened(browser, tmp_path / "r.html") as page:
        assert f"{MARKER} 5" in " ".join(page.locator(".disagreement .text").all_text_contents())


def test_every_disagreement_and_each_threshold_can_be_read_on_a_phone(browser, tmp_path):
    report(responses(tmp_path, {"poor": 710}, items=1000), {"replicates": 100}, tmp_path / "r.html", None)
    with opened(browser, tmp_path / "r.html", 360) as page:
        assert page.locator(".disagreement").count() == 700
        said = [
            " ".join(each.split())
            for each in page.locator(".disagreement >> nth=0 >> dd").all_text_contents()
        ]
        assert said == ["a", "a confidence 0.9", "b confidence 0.6"]
        rows = [each.split() for each in page.locator(".thresholds tbody tr").all_inner_texts()]
        assert ["0.6", "100.0%", "70.0", "29.0%"] in rows and ["0.65", "29.0%", "0.0", "99.0%"] in rows
        assert "None" not in page.text_content("body")


def test_the_body_names_each_result_as_the_top_does(browser, tmp_path):
    report(EXAMPLE, {"margin": 0.6}, tmp_path / "r.html", None)
    with opened(browser, tmp_path / "r.html") as page:
        assert page.locator(".findings .warn p > b").count() == 2
        assert page.locator(".comparison .badge").all_inner_texts() == ["Not shown", "Not shown"]
        assert "temperature of 4." in page.text_content(".thresholds")


def test_recovery_is_counted_only_where_a_fault_was_planted(tmp_path):
    def analysed(*planted):
        recovered = TrialOutcome.of([Round(correct=False, passed=False, feedback_consumed=True), PASSED])
        cells = [
            TrialCell(slot=str(n), arm="a", injected=each, outcome=recovered)
            for n, each in enumerate(planted)
        ]
        return analyse_delivery(cells, AnalysisOptions())

    conditions = {"natural": analysed(False, False), "wrong": analysed(True)}
    unit = Unit("study", analysed(False, False, True) | {"conditions": conditions}, dict)
    shown = study_page("study", {}, [unit], Opening.of({}, [unit]))
    assert re.search(r"<span>Recovered.*?(\d of \d)", shown, re.DOTALL)[1] == "1 of 1"


def test_a_log_with_few_labels_shows_its_text_classes_and_corrected_rates(browser, tmp_path):
    rows = [
        f"{n},{engine},{'ab'[n % 2] * (n < 60)},{'ab'[n % 2 and n % 10 != wrong]},0.8,ticket {n}"
        for n in range(200)
        for engine, wrong in (("llm", None), ("small", 1))
    ]
    (tmp_path / "log.csv").write_text("\n".join(["item_id,engine,gold,answer,confidence,text", *rows]))
    report(tmp_path / "log.csv", {"replicates": 100}, tmp_path / "r.html", None)
    with opened(browser, tmp_path / "r.html", 360, "dark") as page:
        shown = [" ".join(each.split()) for each in page.locator(".tall tbody tr").all_inner_texts()]
        assert shown[:2] == ["b 30 100.0% 80.0%", "a 30 100.0% 100.0%"]
        assert any(each.startswith("small: b 40.0% 50.0%") for each in shown)
        assert "ticket 51" in page.locator(".disagreement .text").all_text_contents()


def test_stand_ins_are_named_and_support_nothing(tmp_path):
    found = report(EXAMPLE, {}, tmp_path / "r.html", None)
    assert found["stand_ins"] and "none is evidence" in found["headline"]
    assert "Not real models" in (tmp_path / "r.html").read_text() and "not real models" in found["markdown"]


def test_results_that_do_not_recompute_support_nothing(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path / "study")
    next(tmp_path.rglob("results.json")).write_text("{}")
    done = command("report", "study", "-o", "r.html", "--json", cwd=tmp_path)
    found = json.loads(done.stdout)
    assert done.returncode == 1 and set(groups(found).values()) == {"not-shown"}
    assert "<h1>The stored results do not recompute" in (tmp_path / "r.html").read_text()


def test_the_published_runs_show_the_path_to_delivery(browser, shared_data, tmp_path):
    found = report(shared_data / "jev", {}, tmp_path / "r.html", None)
    arms = found["units"]["U8n"]["complete_pairs"]["arms"]
    with opened(browser, tmp_path / "r.html", width=360) as page:
        section = page.locator("section", has_text="primary result is not measurable")
        shown = section.locator(".stage", has_text="Correct, but held").locator(".number").all_inner_texts()
        assert shown == [f"{arm['correct_but_held']} of {arm['planned']}" for arm in arms.values()]


def test_every_unit_of_a_packet_has_a_section(shared_data, tmp_path):
    packet = StandIn(tmp_path, shared_data / "jev")
    for part in (packet.panels, packet.trials, packet.pool, packet.index):
        part()
    found = report(tmp_path, {}, tmp_path / "r.html", None)
    assert (tmp_path / "r.html").read_text().count('<section id="unit-') == len(found["units"]) > 3
