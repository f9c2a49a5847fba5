"""Whatever a producer does, the supervisor survives and nothing slips past the surface."""

import pytest

from contracts.reasons import REASONS
from tests.support.repos import commit, git

EDIT = "echo 'Be brief.' >> policy.md"
COMMIT = "git add -A; git commit -qm Change"


@pytest.fixture(params=["edits", "commit"])
def verdict(request, bench):
    """The violations of a script, which once leaves edits and once commits them."""

    def run(script, **options):
        proposal = bench.run(script + (f"; {COMMIT}" if request.param == "commit" else ""), **options)
        assert set(proposal.violations) <= set(REASONS)
        proposal.text(None).encode()
        git(bench.root, "fsck", "--strict")
        return proposal.violations

    return run


def test_no_change(bench):
    for script in ("touch policy.md", "git commit -q --allow-empty -m Nothing"):
        proposal = bench.run(script)
        assert (proposal.violations, proposal.commit) == (("no_change",), None)


def test_a_changed_evaluator(verdict):
    assert verdict(f"{EDIT}; echo 'print(2)' > evaluate.py") == ("outside_surface",)


def test_an_invalid_candidate_keeps_its_commit_and_names_the_path(bench):
    proposal = bench.run("rm evaluate.py")
    assert (bench.changed(proposal), proposal.detail) == (["evaluate.py"], "outside_surface: evaluate.py")


def test_a_rename_into_the_surface(verdict):
    assert verdict("mv evaluate.py docs/") == ("outside_surface",)


def test_a_rename_within_the_surface(verdict):
    assert verdict("mv docs/guide.md docs/manual.md") == ()


def test_a_file_becomes_a_folder(verdict):
    assert verdict("rm docs/guide.md; mkdir docs/guide.md; echo a > docs/guide.md/a") == ()


def test_a_deleted_surface_file(verdict):
    assert verdict("rm policy.md") == ("surface_deleted",)


def test_a_symlink(verdict):
    assert verdict("ln -s ../evaluate.py docs/link.md") == ("not_regular_file",)


def test_a_folder_swapped_for_a_symlink_is_not_followed(bench):
    private = bench.folder / "private"
    private.mkdir()
    (private / "guide.md").write_text("MARKER")
    proposer = bench.open(command=["sh", "-c", f"rm -r docs; ln -s {private} docs"])
    proposal = proposer.propose(bench.head, None, [])
    assert proposal.violations == ("not_regular_file",)
    assert "MARKER" not in bench.repository.diff(bench.head, proposal.commit)
    assert proposer.propose(bench.head, None, []).commit == proposal.commit
    assert (private / "guide.md").read_text() == "MARKER"


def test_a_mode_change(verdict):
    assert verdict(f"{EDIT}; chmod +x policy.md") == ("mode_change",)


def test_a_submodule(bench):
    script = f"git update-index --add --cacheinfo 160000,{'1' * 40},docs/sub; git commit -qm Sub"
    assert bench.run(script).violations == ("not_regular_file",)


def test_a_nested_repository(bench):
    assert bench.run(f"{EDIT}; git init -q docs/sub").violations == ("not_regular_file",)


def test_the_users_own_submodule_and_symlink_are_left_alone(bench, verdict):
    (bench.root / "sub").mkdir()
    (bench.root / "link").symlink_to("policy.md")
    git(bench.root, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},sub")
    commit(bench.root, {})
    assert verdict(EDIT) == ()


def test_gitattributes_cannot_hide_a_binary(verdict):
    script = r"echo '* diff text' > docs/.gitattributes; printf 'a\0b' > docs/guide.md"
    assert verdict(script) == ("git_file", "not_text")


def test_gitmodules(verdict):
    assert verdict("echo '[submodule \"../x\"]' > docs/.gitmodules") == ("git_file",)


def test_a_new_gitignore_cannot_hide_a_file(bench):
    assert bench.run(f"{EDIT}; mkdir x; echo '*' > x/.gitignore").violations == ("outside_surface",)


def test_hooks_and_config_never_run(bench):
    ran = bench.folder / "ran"
    script = f"""{EDIT}; {COMMIT}
        printf '#!/bin/sh\\ntouch {ran}' > .git/run; chmod +x .git/run
        for hook in post-index-change reference-transaction pre-commit; do cp .git/run .git/hooks/$hook; done
        echo '* filter=x diff=x' > .git/info/attributes
        for key in core.fsmonitor filter.x.clean diff.x.textconv; do git config $key $PWD/.git/run; done
        echo '[broken' >> .git/config"""
    proposer = bench.open(command=["sh", "-ec", script])
    assert [proposer.propose(bench.head, None, []).violations for _ in range(2)] == [(), ()]
    assert not ran.exists()


def test_fifos(bench):
    script = "rm policy.md .git/HEAD .gitignore; mkfifo policy.md .git/HEAD .gitignore docs/.gitignore"
    assert bench.run(script).violations == ("not_regular_file",)


@pytest.mark.parametrize("name", [r"\377.md", r"a\nb", r"\033[2J", "git~1", r"a\\b"])
def test_an_odd_file_name(bench, name):
    proposal = bench.run(f"""echo a > "docs/$(printf '{name}')" """)
    assert proposal.violations == ("odd_path",)
    assert proposal.detail.isprintable() and proposal.summary.isprintable()


def test_a_committed_name_and_subject_that_are_not_utf8(bench, namespaces):
    script = r"""echo a > "docs/$(printf '\377')"; git add -A
        git -c i18n.commitEncoding=latin1 commit -qm "$(printf '\377')" """
    assert bench.run(script).violations == ("odd_path",)


def test_names_that_look_like_options_or_pathspecs(verdict):
    assert verdict("echo a > ./--all; echo a > ':(exclude)x'; echo a > '*'", surface=("*",)) == ()


def test_a_tree_that_climbs_out(bench):
    script = r"""blob=$(git rev-parse HEAD:policy.md)
        up=$(printf '100644 blob %s\tevaluate.py' $blob | git mktree)
        docs=$(printf '040000 tree %s\t..' $up | git mktree)
        root=$( (git ls-tree HEAD | grep -v docs; printf '040000 tree %s\tdocs' $docs) | git mktree)
        git update-ref HEAD $(git commit-tree -p HEAD -m Up $root)"""
    proposal = bench.run(script)
    assert (proposal.violations, proposal.commit) == (("odd_path",), None)


def test_a_tree_that_expands_without_end(bench):
    script = r"""tree=$(git mktree < /dev/null)
        for _ in $(seq 12); do tree=$(printf "040000 tree $tree\t%s\n" a b c d e f g h | git mktree); done
        git update-ref HEAD $(git commit-tree -p HEAD -m Wide $tree)"""
    assert bench.run(script).violations == ("too_many_files",)


def test_folders_nested_too_deep(bench):
    proposer = bench.open(command=["sh", "-ec", f"mkdir -p docs/{'name/' * 1100}"])
    assert [proposer.propose(bench.head, None, []).violations for _ in range(2)] == [("odd_path",)] * 2


def test_text_that_is_not_utf8(verdict):
    assert verdict(r"printf 'caf\351' > policy.md") == ("not_text",)


def test_one_huge_line(verdict):
    assert verdict("head -c 5000000 /dev/zero | tr '\\0' a > policy.md") == ("too_many_bytes",)


def test_a_huge_file_is_not_read(bench):
    proposal = bench.run("truncate -s 100G policy.md")
    assert (proposal.violations, proposal.commit) == (("too_many_bytes",), None)


@pytest.mark.parametrize(
    ("budget", "violations"),
    [
        ({"changed_lines": 3, "changed_bytes": 21}, ()),
        ({"changed_lines": 2}, ("too_many_lines",)),
        ({"changed_bytes": 20}, ("too_many_bytes",)),
    ],
)
def test_limits_count_added_and_removed_lines(bench, budget, violations):
    assert bench.run(r"printf '++ b/\n@@ -1\n' > policy.md", budget=budget).violations == violations


def test_two_commits(bench):
    proposal = bench.run(f"{EDIT}; {COMMIT}; {EDIT}; {COMMIT}")
    assert (proposal.violations, bench.repository.parents(proposal.commit)) == (
        ("not_one_commit",),
        [bench.head],
    )


def test_a_merge(bench):
    script = f"git switch -qc side; {EDIT}; {COMMIT}; git switch -q main; git merge -q --no-ff -m Merge side"
    assert bench.run(script).violations == ("not_one_commit",)


def test_an_amended_head(bench):
    assert bench.run(f"{EDIT}; git commit -qa --amend -m Other").violations == ("not_one_commit",)


def test_a_damaged_commit(bench):
    script = f"{EDIT}; {COMMIT}; rm -f .git/objects/$(git rev-parse HEAD:policy.md | sed 's|..|&/|')"
    assert bench.run(script).violations == ("not_one_commit",)


def test_a_deleted_git_directory_leaves_the_edits(bench):
    assert bench.changed(bench.run(f"{EDIT}; rm -rf .git")) == ["policy.md"]


@pytest.mark.parametrize(
    "swap", ["ln -s {} .git", "echo 'gitdir: {}' > .git", "mkdir .git; ln -s {}/objects .git"]
)
def test_a_git_directory_that_points_at_the_users_is_not_followed(bench, swap):
    proposal = bench.run(f"{EDIT}; rm -rf .git; {swap.format(bench.repository.git_dir)}")
    assert (proposal.violations, bench.changed(proposal)) == ((), ["policy.md"])
    git(bench.root, "fsck", "--strict")


def test_a_deleted_checkout(bench):
    assert "outside_surface" in bench.run('rm -rf "$PWD"', sandbox="none").violations


def test_locked_files_and_folders(bench):
    proposal = bench.run(f"{EDIT}; echo a > docs/a; chmod 000 policy.md docs/a docs .git/objects .git .")
    assert (proposal.violations, bench.changed(proposal)) == ((), ["docs/a", "policy.md"])


def test_a_key_is_never_committed(bench, verdict, monkeypatch):
    monkeypatch.setenv("PRODUCER_API_KEY", "not-a-real-one-123")
    assert verdict("echo $PRODUCER_API_KEY >> policy.md", env=["PRODUCER_API_KEY"]) == ("holds_key",)
    assert "not-a-real" not in git(bench.root, "cat-file", "--batch-all-objects", "--batch")
