"""The router example, on the real all-MiniLM-L6-v2 and slices of Banking77."""

import csv
import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import crucible
from examples.router.prepare import REVISION, without_quotes, words
from tests.support.repos import git

EXAMPLE = Path(__file__).parents[2] / "examples" / "router"
# Labels whose names say little about their messages, so that examples help even a small pack.
LABELS = ["get_physical_card", "order_physical_card", "card_arrival", "card_delivery_estimate"]


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def prepare(*arguments):
    command = [sys.executable, EXAMPLE / "prepare.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def folder(shared_data, tmp_path_factory):
    """A prepared campaign. Its table also holds each message in capitals, and one that is empty."""
    top = tmp_path_factory.mktemp("router")
    chosen = [row for row in rows(shared_data / "banking77" / "test.csv") if row["category"] in LABELS]
    with (top / "data.csv").open("w", newline="", encoding="utf-8") as file:
        table = [(spell(row["text"]), row["category"]) for spell in (str, str.upper) for row in chosen]
        csv.writer(file).writerows([("text", "label"), *table, ("", LABELS[0])])
    done = prepare(top / "data.csv", top / "campaign", "--tasks", "40")
    assert done.returncode == 0, done.stderr
    return top / "campaign"


@pytest.fixture
def open_router(folder, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE / "repo")
    return lambda model=folder / "model" / REVISION: import_module("router").Router(model, tmp_path)


def test_a_search_finds_a_gain_that_the_seal_confirms(folder):
    config = folder / "repo" / "crucible.toml"
    config.write_text(config.read_text().replace("attempts = 6", "attempts = 1"))
    campaign = crucible.Campaign(config)
    assert [attempt["verdict"] for attempt in campaign.search()["attempts"]] == ["KEEP"]
    assert campaign.seal()["seal"]["decision"] == "ELIGIBLE"
    assert crucible.verify(folder / "repo")["ok"]
    routes = git(folder / "repo", "show", "refs/crucible/eligible/intents:routes.txt")
    assert [line.count("|") for line in routes.splitlines()] == [2] * len(LABELS)


def test_no_message_is_in_two_parts(folder):
    texts = [row["text"] for pack in ("train", "sealed") for row in rows(folder / "private" / f"{pack}.csv")]
    pool = [line.partition(":")[2] for line in (folder / "repo" / "pool.txt").read_text().splitlines()]
    assert len(texts) == 80 and pool
    assert len({words(text) for text in texts + pool}) == len(texts + pool)


def test_the_pool_quotes_no_task():
    pool = [("Hello, where is my card?", "a"), ("Where is my cardigan?", "a")]
    assert without_quotes(pool, [("where is my card", "a")]) == pool[1:]


def test_rewards_are_the_recorded_ones(shared_data, open_router):
    data, router = shared_data / "banking77", open_router()
    recorded = json.loads((data / "rewards.json").read_bytes())
    start, edit = (data / "routes.txt").read_text(), (data / "edits" / "blind-01.txt").read_text()
    pack = rows(data / "pack.csv")
    moved = [task for task in pack if recorded["0"][task["id"]] != recorded["1"][task["id"]]]
    assert moved
    for name, routes in (("0", start), ("1", f"{start}\n{edit}")):
        for task in pack[:30] + moved:
            assert router.reward(routes, task) == recorded[name][task["id"]]


def test_a_cached_vector_is_the_same_and_needs_no_model(open_router, tmp_path):
    fresh = open_router().vector("Where is my card?")
    assert (open_router(tmp_path / REVISION).vector("Where is my card?") == fresh).all()
    with pytest.raises(FileNotFoundError):
        open_router(tmp_path / "another-revision").vector("Where is my card?")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("text,category\nHello,greeting\n", 'no column "label"'),
        ("text,label\nHello,chat:greeting\n", "has a colon"),
        ("text,label\nHello,greeting\n", "a third of the 1 different"),
    ],
)
def test_bad_data_is_refused_and_makes_nothing(tmp_path, table, cause):
    (tmp_path / "data.csv").write_text(table)
    done = prepare(tmp_path / "data.csv", tmp_path / "campaign")
    assert done.returncode == 2 and cause in done.stderr
    assert not (tmp_path / "campaign").exists()
