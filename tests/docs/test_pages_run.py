"""The manual's blocks, run as they are printed. `tests.docs.manual` has the convention."""

import json
import shutil
import subprocess

import pytest

from tests.docs import reader
from tests.docs.manual import PAGES, PLACES, blocks

INTERPRETERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": ["python", "-c"]}
WALKTHROUGH = "docs/your-agent.md"


def run(command, folder, variables, where):
    done = subprocess.run(
        command, cwd=folder, env=variables, input="", capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, f"{where}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
    return done.stdout


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Each place is made once, when a page first needs it."""
    folders = {}

    def folder_of(place, variables):
        if place not in folders:
            folder = tmp_path_factory.mktemp(place)
            run([*INTERPRETERS["sh"], PLACES[place]], folder, variables, place)
            folders[place] = folder
        return folders[place]

    return folder_of


@pytest.fixture
def variables(tmp_path):
    (tmp_path / "home").mkdir()
    with reader.shell(tmp_path / "home") as variables:
        yield variables


@pytest.fixture
def follow(tmp_path, variables, finished):
    """Does what a page says, and returns the folder that it started in."""

    def steps(page):
        for block in blocks(page):
            if not (block.runs or block.file):
                continue
            folder = tmp_path / (block.place or "project")
            if not folder.exists():
                if block.place in (None, "studies"):
                    reader.furnish(folder)
                if block.place:
                    shutil.copytree(finished(block.place, variables), folder, dirs_exist_ok=True)
            if block.file:
                (folder / block.file).parent.mkdir(parents=True, exist_ok=True)
                (folder / block.file).write_text(block.text, encoding="utf-8")
            else:
                run([*INTERPRETERS[block.language], block.text], folder, variables, block.where)
        return tmp_path / "project"

    return steps


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page != WALKTHROUGH and any(block.runs for block in blocks(page))]
)
def test_page_runs(page, follow, request):
    if any("namespaces" in block.words for block in blocks(page)):
        request.getfixturevalue("namespaces")
    follow(page)


def test_a_prompt_and_a_spreadsheet_get_to_a_merged_change(follow, variables):
    project = follow(WALKTHROUGH)
    status = json.loads(run(["crucible", "status", "--json"], project, variables, WALKTHROUGH))
    assert (status["attempts"][0]["verdict"], status["seal"]["decision"]) == ("KEEP", "ELIGIBLE")
    assert (project / "prompt.md").read_text() == reader.PROMPT
    assert "<svg" in (project / "report.html").read_text()


def test_the_first_verdict_takes_15_lines_of_config():
    lines = {block.file: len(block.text.splitlines()) for block in blocks(WALKTHROUGH)}
    assert lines["crucible.toml"] <= 15
