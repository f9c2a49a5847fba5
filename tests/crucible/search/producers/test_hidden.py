"""A producer never sees tasks, answers, records or variables that it was not given."""

import pytest

from tests.support.repos import commit, git

SEALED = '{"id": "s1", "answer": "MARKER"}\n'


def sightings(bench, *places, **options):
    """How often a producer finds the marker in its files, objects and history, and in these places."""
    (bench.folder / "open.txt").touch()  # A readable folder must hold something that is not hidden.
    look = "grep -Rsah MARKER . {} || true; git log -p --all; git cat-file --batch-all-objects --batch"
    script = f"found=$( ({look.format(' '.join(map(str, places)))}) | grep -ac MARKER || true)"
    proposal = bench.run(f"{script}; echo $found > policy.md; git commit -qam Count", **options)
    assert (proposal.violations, bench.changed(proposal)) == ((), ["policy.md"])
    return int(bench.text(proposal))


def test_the_search_finds_what_is_not_hidden(bench):
    commit(bench.root, {"sealed.jsonl": SEALED})
    assert sightings(bench) == 3


def test_tracked_tasks_are_absent_and_not_deleted(bench):
    commit(bench.root, {"data/sealed.jsonl": SEALED + "\n"})
    commit(bench.root, {"data/sealed.jsonl": SEALED})
    assert sightings(bench, bench.root, hide=[bench.root / "data/sealed.jsonl"]) == 0


def test_copies_under_other_names_are_absent(bench):
    commit(bench.root, {"backup.txt": SEALED, "docs/windows.txt": SEALED.replace("\n", "\r\n")})
    (outside := bench.folder / "sealed.jsonl").write_text(SEALED)
    assert sightings(bench, outside, hide=[outside], readable=[str(bench.folder)]) == 0


def test_a_hidden_folder_hides_its_copies_but_not_the_surface(bench):
    (data := bench.folder / "benchmark").mkdir()
    (data / "tasks.json").write_text(SEALED)
    (data / "policy.md").write_text("Be kind.\n")
    commit(bench.root, {"copy.json": SEALED, "gold/a.txt": "MARKER"})
    assert sightings(bench, data, hide=[data], hidden=["gold"]) == 0


def test_a_task_file_that_is_a_symlink_hides_its_target(bench):
    (bench.root / "sealed.jsonl").symlink_to("v2.jsonl")
    commit(bench.root, {"v2.jsonl": SEALED})
    assert sightings(bench, hide=[bench.root / "sealed.jsonl"]) == 0


def test_records_and_working_trees_are_unreadable(bench):
    git(bench.root, "worktree", "add", "-q", other := bench.folder / "other")
    for folder in (bench.root, bench.repository.git_dir, other):
        (folder / "notes").write_text("MARKER")
    assert sightings(bench, bench.folder, hide=[other], readable=[str(bench.folder)]) == 0


def test_a_hidden_path_in_the_surface_cannot_be_written(bench):
    commit(bench.root, {"docs/sealed.jsonl": SEALED})
    proposal = bench.run("echo easy > docs/sealed.jsonl", hide=[bench.root / "docs/sealed.jsonl"])
    assert proposal.violations == ("outside_surface",)


def test_a_hidden_file_cannot_be_fetched_by_its_hash(bench):
    commit(bench.root, {"sealed.jsonl": SEALED})
    blob = git(bench.root, "rev-parse", "HEAD:sealed.jsonl")
    script = f"""git update-index --cacheinfo 100644,{blob},policy.md
        git update-ref HEAD $(git commit-tree -p HEAD -m Copy $(git write-tree --missing-ok))
        echo {bench.repository.git_dir}/objects >> .git/objects/info/alternates"""
    proposal = bench.run(script, hide=[bench.root / "sealed.jsonl"])
    assert (proposal.violations, proposal.commit) == (("not_one_commit",), None)


@pytest.mark.parametrize(("env", "seen"), [([], "none"), (["FLAVOUR"], "mint")])
def test_only_named_variables_arrive(bench, monkeypatch, env, seen):
    monkeypatch.setenv("FLAVOUR", "mint")
    assert bench.text(bench.run("echo ${FLAVOUR:-none} > policy.md", env=env)) == seen


def test_only_the_checkout_and_named_folders_are_writable(bench):
    for name in ("read", "write"):
        (bench.folder / name).mkdir()
    targets = f"{bench.folder}/read {bench.folder}/write $(cat .git/objects/info/alternates)"
    script = f"for folder in {targets}; do touch $folder/x && basename $folder >> policy.md; done; true"
    assert bench.text(bench.run(script, readable=["../read"], writable=["../write"])) == "Be kind.\nwrite"
