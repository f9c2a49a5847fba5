"""Sealed means unseen: by an earlier seal, an earlier search, and the producer."""

import gzip
import json
import shutil

import pandas
import pytest

import crucible
from assays.protocol import Case
from attestation.spent import Note, seen_in
from contracts.base import digest
from crucible.campaign.seen import marks
from tests.support.campaigns import MARKER, World, tasks
from tests.support.repos import commit, git

GOOD = {"rate": 1.0}
ROWS = [{"id": f"s{n}", "q": f"What is in box {n}?", "n": n, "label": "ab"[n % 2]} for n in range(6)]


def marked(rows):
    contents = (digest({key: value for key, value in row.items() if key != "id"}) for row in rows)
    return marks([Case("masked", "", content, row) for content, row in zip(contents, rows, strict=True)])


@pytest.mark.parametrize(
    ("change", "seen"),
    [
        (lambda row: row | {"split": "test"}, True),
        (lambda row: row | {"id": "x" + row["id"], "notes": f"A long note on {row['id']}"}, True),
        (lambda row: {"question": row["q"], "number": str(row["n"]), "gold": row["label"]}, True),
        (lambda row: {"ID": row["id"], "q": f" {row['q']}\r\n"}, True),
        (lambda row: {"id": row["id"], "number": row["n"]}, True),
        (lambda row: row | {"label": "corrected"}, True),
        (lambda row: row | {"q": f"Who owns crate {row['n']}?"}, False),
        (lambda row: {"id": "x" + row["id"], "n": row["n"], "label": row["label"]}, False),
    ],
)
def test_a_task_is_known_again_under_other_columns_but_shared_ids_and_labels_are_not_enough(change, seen):
    note = Note(campaign="c", spent=True, tasks=marked(ROWS))
    assert seen_in([note], marked(list(map(change, ROWS)))) == [note if seen else None] * 6


@pytest.fixture(scope="module")
def sealed(tmp_path_factory):
    world = World.make(tmp_path_factory.mktemp("sealed"), [GOOD])
    world.campaign.search()
    world.campaign.seal()
    return world


@pytest.fixture
def world(sealed, tmp_path):
    return World(shutil.copytree(sealed.folder, tmp_path / "copy"), dict(sealed.config))


def cloned(world, folder):
    git(world.folder, "clone", "-q", "repo", folder / "repo")
    return World(folder, dict(world.config)).configure()


def test_a_second_seal_says_what_the_first_found_also_after_the_refs_were_pruned(world):
    shutil.rmtree(world.repo / ".git/refs/crucible/spent")
    shutil.rmtree(world.folder / "sealed.jsonl.spent")
    with pytest.raises(crucible.UserError, match=r"(?s)6 of the 6 .* found ELIGIBLE for \w+, 0 to 1"):
        world.campaign.seal()
    assert crucible.verify(world.repo)["ok"]


@pytest.mark.parametrize("told_by", ["pack", "remote"])
def test_another_clone_learns_that_tasks_are_spent(world, tmp_path, told_by):
    other = cloned(world, tmp_path / "other")
    wider = tasks(6, MARKER).replace('"ask"', '"split": "test", "question"')
    (other.folder / "sealed.jsonl").write_text(wider)
    if told_by == "pack":
        git(other.repo, "remote", "remove", "origin")
        shutil.copytree(world.folder / "sealed.jsonl.spent", other.folder / "sealed.jsonl.spent")
    with pytest.raises(crucible.UserError, match="6 of the 6 sealed tasks are already spent"):
        other.campaign.seal()


def test_an_earlier_campaigns_train_tasks_cannot_be_sealed(world):
    (world.folder / "new.jsonl").write_text(tasks(8, "u"))
    (world.folder / "sealed.jsonl").write_text(tasks(8, "t"))
    with pytest.raises(crucible.UserError, match="8 of the 8 sealed tasks were used in the search of demo"):
        world.configure(name="second", tasks={"train": "../new.jsonl"}).campaign.seal()


def test_unspent_tasks_replace_spent_ones_with_no_search_and_the_seals_are_counted(world, tmp_path):
    world.campaign.export(tmp_path / "first", format="csv")
    before = world.campaign.status()
    (world.folder / "sealed.jsonl").write_text(tasks(7, "fresh"))
    status = world.campaign.seal()
    seal = status["seal"]
    assert (seal["decision"], seal["seals"], seal["replaced"], seal["episodes"]) == ("ELIGIBLE", 2, True, 14)
    assert [each["decision"] for each in seal["earlier"]] == ["ELIGIBLE"]
    assert (status["contract"], status["episodes"]) == (before["contract"], before["episodes"])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(world.repo)
        assert crucible.verify(tmp_path / "first/seal.intoto.json")["problems"] == []


def test_tasks_that_another_campaign_spent_are_replaced_but_not_by_ones_the_producer_could_read(world):
    commit(world.repo, {"spare.jsonl": tasks(6, "spare")})
    world.configure(name="second").campaign.search()
    (world.folder / "sealed.jsonl").write_text(tasks(6, "spare"))
    with pytest.raises(crucible.UserError, match=r"stood in spare\.jsonl"):
        world.campaign.seal()
    (world.folder / "sealed.jsonl").write_text(tasks(6, "fresh"))
    seal = world.campaign.seal()["seal"]
    assert (seal["decision"], seal["seals"], seal["replaced"]) == ("ELIGIBLE", 1, True)
    assert crucible.verify(world.repo)["ok"]


def test_committed_files_that_hold_tasks_in_any_layout_are_hidden_from_the_producer(tmp_path):
    world = World.make(tmp_path, [GOOD])
    asks = [f'Où est "la boîte" {n},\ns\'il vous plaît?' for n in range(6)]
    lines = "".join(json.dumps({"id": f"s{n}", "ask": ask}) + "\n" for n, ask in enumerate(asks))
    (tmp_path / "sealed.jsonl").write_text(lines)
    (world.repo / "train.jsonl").write_text(tasks(8, "training"))
    table = "text\r\n" + "".join('"{}"\r\n'.format(ask.replace('"', '""')) for ask in asks)
    holders = {
        "all.jsonl": tasks(8, "training") + lines,
        "data/all.csv": table,
        "data/wide.csv": table.encode("utf-16"),
        "data/all.csv.gz": gzip.compress(table.encode()),
        "data/all.parquet": pandas.DataFrame({"text": asks}).to_parquet(),
        "test_one.py": f"assert agent({asks[2]!r})",
        "old-train.jsonl": tasks(5, "training"),
    }
    listing = (
        "import glob, sys\nopen(sys.argv[1] + '/saw', 'w').write(' '.join(glob.glob('**', recursive=True)))\n"
    )
    script = listing + (world.repo / "propose.py").read_text()
    world.configure(producer={"readable": ["allowed.jsonl"]})
    commit(
        world.repo,
        holders
        | {
            "allowed.jsonl": tasks(4, "training"),
            "README.md": "Où est la boîte? Training.",
            "propose.py": script,
        },
    )
    assert "data/all.csv" in "".join(world.campaign.plan(simulations=100)["notes"])
    world.campaign.search()
    saw = set((tmp_path / "outside/saw").read_text().split())
    assert {"README.md", "allowed.jsonl"} <= saw and saw.isdisjoint(holders)

    commit(world.repo, {"policy.md": json.dumps({"rate": 0, "examples": asks})})
    with pytest.raises(crucible.UserError, match=r"policy\.md is in the surface and holds sealed tasks"):
        world.configure(name="second").campaign.search()
