import json

import pytest

import crucible
from benchmarks.records import fill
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
