import json
import shlex

import pytest

import crucible
from benchmarks.records import fill
from crucible.reporting import ablation_page, grid
from tests.support.browser import MARKUP, chromium, opened
from tests.support.campaigns import World

LOOK = "each => [getComputedStyle(each).backgroundColor, getComputedStyle(each, '::before').content].join()"


@pytest.fixture(scope="module")
def browser():
    with chromium() as found:
        yield found


@pytest.fixture(scope="module")
def report(sealed):
    done = sealed.cli("report", "-o", sealed.folder / "report.html", "--json")
    assert json.loads(done.stdout)["answer"]["trust"]["tone"] == "good"
    return sealed.folder / "report.html"


def test_the_answer_is_on_the_first_screen(browser, report):
    with opened(browser, report) as page:
        box = page.locator("header").bounding_box()
        assert box["y"] + box["height"] < 800
        assert "git merge refs/crucible/eligible/demo" in page.inner_text("header")
        assert page.locator("svg.plot").count() == 2


def test_the_page_has_no_figure_of_a_prefix_and_no_train_gain(browser, report):
    with opened(browser, report) as page:
        early = page.text_content("#attempt-2")
        assert "of 12 pairs" in early and "%" not in early and "100" not in early
        assert page.locator("#attempt-2 .interval circle").count() == 0
        assert "90% interval" in page.inner_text("#attempt-1 .gain")
        assert "90% interval" in page.inner_text("#seal .gain")


def test_markup_stays_text_on_a_narrow_screen(browser, report):
    with opened(browser, report, width=360) as page:
        assert MARKUP in page.text_content("#attempt-1 summary")
        assert "<script>alert(2)</script>" in page.text_content("#attempt-1 ins")
        assert "=cmd|<b>t0</b>" in page.text_content("#grid tbody")
        page.locator("#grid button.passed").first.click()
        assert "<script>alert(2)</script>" in page.text_content("#sides .sides")


def test_missing_looks_unlike_failed(browser, report):
    with opened(browser, report) as page:
        states = "passed", "failed", "fault", "unplayed"
        assert len({page.locator(f"#grid tbody .{state}").first.evaluate(LOOK) for state in states}) == 4


def test_charts_follow_light_and_dark(browser, report):
    colours = set()
    for scheme in "light", "dark":
        with opened(browser, report, scheme=scheme) as page:
            colours.add(page.locator(".plot text").first.evaluate("each => getComputedStyle(each).fill"))
    assert len(colours) == 2


def test_a_cell_opens_both_episodes_whole_and_side_by_side(browser, report):
    with opened(browser, report) as page:
        page.fill("#search", "t11")
        page.get_by_label("#1 KEEP: passed").click()
        page.wait_for_selector(".step")
        head, candidate = page.locator("#sides article").all()
        assert head.bounding_box()["y"] == candidate.bounding_box()["y"]
        assert "Head at start" in head.inner_text() and "#1 KEEP" in candidate.inner_text()
        assert candidate.locator(".step pre").all_inner_texts()[2:] == [
            f"step {n} " + "x" * 900 for n in range(40)
        ]
        assert page.locator(".step.own").count() == 2


def test_failures_and_vetoes_name_their_tasks_and_filters_find_them(browser, vetoed, tmp_path):
    vetoed.campaign.report(tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html") as page:
        assert "fails 1 of the 8 tasks" in page.inner_text("#failures")
        assert page.locator("#attempt-1 .vetoed .task").all_text_contents() == ["t5", "t7"]
        page.click("#failures .codes button")
        assert page.locator("#grid tbody th").all_inner_texts() == ["t0"]
        page.select_option("#filter", "All tasks")
        page.fill("#search", "failed the check safe")
        assert page.inner_text("#count") == "0 tasks"
        page.check("#deep")
        page.wait_for_selector("#grid tbody th")
        assert page.locator("#grid tbody th").all_inner_texts() == ["t5", "t7"]


def test_a_full_page_keeps_every_failure_and_names_the_command_for_the_rest(browser, tmp_path, monkeypatch):
    fill(tmp_path, attempts=1, tasks=400)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(grid, "EPISODES", 300)
    failures = crucible.Campaign().show()["failures"]
    crucible.Campaign().report("full.html")
    with opened(browser, tmp_path / "full.html") as page:
        assert page.locator("#failures .task").all_text_contents() == [each["task"] for each in failures]
        assert len(failures) > 150 and "crucible show TASK" in page.inner_text("#grid .notice")
        page.get_by_label("#1 REJECT: failed").last.click()
        assert shlex.split(page.inner_text("#sides .command"))[-1] == page.inner_text("#task-name")
        assert "Head now" in page.inner_text("#sides article")


def test_each_edit_has_its_effect_beside_its_diff(browser, screened, tmp_path):
    found = screened.campaign.report(tmp_path / "report.html")
    best = max(found["edits"], key=lambda edit: edit["effect"])
    assert f"{100 * best['effect']:+.1f}" in found["markdown"]
    with opened(browser, tmp_path / "report.html", width=360) as page:
        row = page.inner_text(f"#edit-{best['number']} summary")
        assert "+ Help the user." in row and f"{100 * best['lower']:+.1f} to" in row and "Kept by" in row
        assert "Say <b>hello</b>." in page.inner_text("#edits")
        page.get_by_label("Screening mixes").first.click()
        assert "edits on:" in page.inner_text("#sides .sides")
    shown = (screened.campaign.show(task, edit=best["number"]) for task in ("t6", "t7"))
    on = [episode for each in shown for episode in each["episodes"]]
    assert on and all(best["number"] in each["edits"] and each["reward"] == 1 for each in on)


def test_a_comparison_has_a_page_that_opens_what_broke(browser, vetoed, tmp_path):
    commit = vetoed.campaign.status()["attempts"][0]["commit"]
    crucible.compare("HEAD", commit, file=vetoed.repo / "crucible.toml", output=tmp_path / "compare.html")
    with opened(browser, tmp_path / "compare.html", width=360, scheme="dark") as page:
        assert page.inner_text("header .gain") == "REJECT Vetoed" and "harms" in page.inner_text("#diff ins")
        page.locator("#changes .task", has_text="t5").click()
        before, after = page.inner_text("#sides .sides").split("Candidate")
        assert "failed the check safe" in after and "failed the check" not in before


def test_an_ablation_has_a_page_that_tells_help_from_harm(browser, screened, tmp_path):
    effects = [(0.3, 0.1, 0.5), (-0.2, -0.3, -0.1), (0.0, -0.1, 0.1), (None, None, None)]
    about = {"number": 1, "path": "p.md", "line": 1, "text": MARKUP, "characters": 9, "removed": False}
    parts = [about | dict(zip(("worth", "lower", "upper"), each, strict=True)) for each in effects]
    found = screened.campaign.status() | {"commit": "c", "level": 0.9, "parts": parts}
    (tmp_path / "a.html").write_text(ablation_page.page(found | {"shorter": {"characters": 9, "was": 36}}))
    with opened(browser, tmp_path / "a.html", width=360) as page:
        assert page.locator(".part .badge").all_inner_texts() == ["helps", "hurts", "unclear", "untried"]
        assert "By 75%" in page.inner_text("header") and MARKUP in page.inner_text(".part")


def test_an_empty_run_says_how_to_start(browser, tmp_path):
    World.make(tmp_path, [{}]).campaign.report(tmp_path / "empty.html")
    with opened(browser, tmp_path / "empty.html", width=360) as page:
        assert "Nothing has been measured" in page.inner_text("h1")
        assert page.inner_text(".command").startswith("crucible search")


def test_500_attempts_make_a_bounded_page(browser, tmp_path):
    fill(tmp_path, attempts=500, tasks=20)
    found = crucible.Campaign(tmp_path / "crucible.toml").report(tmp_path / "long.html")
    assert (tmp_path / "long.html").stat().st_size < 1_500_000 and len(found["markdown"]) < 5000
    with opened(browser, tmp_path / "long.html") as page:
        assert (page.locator(".verdict").count(), page.locator(".verdict:visible").count()) == (500, 30)
        assert "Spent on episodes" in page.text_content("main")


def test_markdown_is_printed_or_chosen_by_the_suffix(sealed, tmp_path):
    sealed.cli("report", "-o", tmp_path / "summary.md")
    assert sealed.cli("report", "--format", "md").stdout == (tmp_path / "summary.md").read_text()
    assert not list(sealed.repo.glob("*.html"))


def test_a_folder_is_refused_as_the_output(sealed, tmp_path):
    with pytest.raises(crucible.UserError, match="is a folder"):
        sealed.campaign.report(tmp_path)
