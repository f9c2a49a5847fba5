import json
import os
import sys

import pytest

from contracts.errors import UserError
from tests.support.repos import commit, files_in, git

EDIT = "echo 'Be brief.' >> policy.md"


def test_edits_become_one_child_of_the_head(bench):
    proposal = bench.run(f"{EDIT}; mkdir docs/new; echo hi > 'docs/new/é b.md'; rm docs/guide.md")
    assert proposal.violations == ()
    assert bench.repository.parents(proposal.commit) == [bench.head]
    assert bench.changed(proposal) == ["docs/guide.md", "docs/new/é b.md", "policy.md"]
    assert proposal.tree == git(bench.root, "rev-parse", f"{proposal.commit}^{{tree}}")
    assert proposal.usage is None
    git(bench.root, "fsck", "--strict")


def test_plain_git_works_and_the_subject_is_kept(bench):
    proposal = bench.run(f'test -z "$(git status -s)"; {EDIT}; git diff; git add -A; git commit -qm Shorten')
    assert (proposal.violations, proposal.summary) == ((), "Shorten")
    assert "+Be brief." in proposal.detail
    assert bench.text(proposal) == "Be kind.\nBe brief."


def test_a_commit_counts_without_what_was_left_beside_it(bench):
    proposal = bench.run(f"{EDIT}; git commit -qam Shorten; echo x > notes.txt; git gc -q")
    assert (proposal.violations, bench.changed(proposal)) == ((), ["policy.md"])


def test_an_edit_of_the_same_size_in_the_same_instant_is_seen(bench):
    assert bench.text(bench.run("echo 'Be mean.' > policy.md; git commit -qam Mean")) == "Be mean."


def test_the_same_change_gives_the_same_commit(bench):
    first = bench.run(f"{EDIT}; git commit -qam Shorten")
    again = bench.run(f"{EDIT}; git -c user.name=Other commit -qam Shorten --date=2020-01-01T00:00")
    assert first.commit == again.commit is not None


def test_the_request_arrives_and_need_not_be_read(bench):
    echoed = bench.open(command=["tee", "policy.md"]).propose(bench.head, {"codes": "é"}, [None, None])
    assert json.loads(bench.text(echoed)) == {
        "attempt": 3,
        "surface": ["policy.md", "docs"],
        "objective": "Be better.",
        "feedback": {"codes": "é"},
    }
    unread = bench.open(command=["sh", "-c", EDIT]).propose(bench.head, {"codes": "x" * 2**20}, [])
    assert unread.violations == ()


@pytest.mark.parametrize("ending", ["true", "git add -A; git commit -qm Edit"])
def test_ignored_files_and_caches_do_not_void_an_attempt(bench, ending):
    litter = "mkdir -p build/a __pycache__; touch run.log docs/x.log build/a/b __pycache__/a.pyc"
    proposal = bench.run(f"{EDIT}; {litter}; mkfifo build/pipe; {ending}")
    assert (proposal.violations, bench.changed(proposal)) == ((), ["policy.md"])


def test_nothing_of_one_attempt_is_left_for_the_next(bench):
    script = f"""(ls -AR .; ls -A ~; ls -A $TMPDIR; git log --oneline; git config -l; cat evaluate.py) | cksum
        touch a.log ~/note $TMPDIR/note .git/hooks/pre-push; git config a.b c; echo x >> evaluate.py
        {EDIT}; git commit -qam Edit; chmod 000 docs"""
    proposer = bench.open(command=["sh", "-c", script])
    first, second = (proposer.propose(bench.head, None, [None] * n) for n in (0, 1))
    assert (first.commit, first.detail) == (second.commit, second.detail)
    assert first.violations == ("outside_surface",)


def test_the_next_attempt_starts_from_the_new_head(bench):
    proposer = bench.open(command=["sh", "-ec", f'test -z "$(git status -s)"; {EDIT}; git commit -qam More'])
    first = proposer.propose(bench.head, None, [])
    second = proposer.propose(first.commit, None, [])
    assert bench.repository.parents(second.commit) == [first.commit]
    assert bench.text(second).count("Be brief.") == 2


def test_only_objects_are_added_to_the_users_repository(bench):
    before = files_in(bench.root)
    bench.run(f"{EDIT}; git commit -qam Edit; git tag t; echo x > {bench.root}/policy.md || true")
    bench.close()
    assert {
        p: data for p, data in files_in(bench.root).items() if "/objects/" not in p or p in before
    } == before


def test_committed_line_endings_and_attributes_change_no_bytes(bench):
    commit(bench.root, {"policy.md": "One\r\n$Id$\r\n"})
    commit(bench.root, {".gitattributes": "docs/* text eol=crlf ident export-ignore\n"})
    proposal = bench.run(r"printf 'a\r\nb\n' >> docs/guide.md; git commit -qam Edit")
    assert bench.changed(proposal) == ["docs/guide.md"]
    assert bench.repository.read_object(f"{proposal.commit}:docs/guide.md") == b"Read this.\na\r\nb\n"


def test_a_failure_keeps_its_edits_and_the_end_of_its_output(bench, monkeypatch):
    monkeypatch.setenv("GIVEN", "a-value-to-keep-quiet")
    proposal = bench.run(f"{EDIT}; seq 100000; printf 'no \\033[2J %s' $GIVEN >&2; exit 7", env=["GIVEN"])
    assert (proposal.violations, bench.changed(proposal)) == (("producer_failed",), ["policy.md"])
    assert proposal.detail.startswith("producer_failed: exit code 7")
    assert proposal.detail.endswith("100000\nno \\x1b[2J [redacted]")
    assert len(proposal.detail) < 2_500


def test_a_producer_that_hangs_is_stopped(bench):
    assert bench.run("sleep 600", timeout_seconds=0.2).violations == ("producer_timeout",)


def test_files_are_found_from_the_campaigns_folder(bench):
    commit(bench.root, {"sub/propose.sh": EDIT})
    assert (
        bench.open(command=["sh", "propose.sh"], folder="sub").propose(bench.head, None, []).violations == ()
    )


def test_an_untracked_virtual_environment_works(bench):
    (bench.root / "env/bin").mkdir(parents=True)
    (bench.root / "env/bin/python").symlink_to(os.path.realpath(sys.executable))
    (bench.root / "env/pyvenv.cfg").write_text(f"home = {sys.base_prefix}/bin\n")
    proposer = bench.open(command=["env/bin/python", "-c", "open('policy.md', 'a').write('x')"])
    proposer.check()
    assert proposer.propose(bench.head, None, []).violations == ()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"command": ["no-such-program"]}, "not found"),
        ({"command": ["python3 evaluate.py"]}, "as a list"),
        ({"command": ["sh", "missing.sh"]}, "does not exist"),
        ({"command": ["sh", "untracked.sh"]}, "commit it"),
        ({"command": ["./evaluate.py"]}, "not executable"),
        ({"command": ["sh", "evaluate.py"], "hidden": ["evaluate.py"]}, "hidden from producers"),
        ({"env": ["NOT_SET_ANYWHERE"]}, "NOT_SET_ANYWHERE"),
        ({"hidden": ["anwsers.csv"]}, "does not exist"),
        ({"readable": [".git/objects"]}, "git directory"),
        ({"surface": ("polcy.md",)}, "no committed file"),
        ({"surface": ()}, "empty"),
        ({"hidden": ["policy.md"]}, "hidden from producers"),
        ({"surface": ("latin.md",)}, "UTF-8"),
    ],
)
def test_check_names_what_is_wrong(bench, options, message):
    commit(bench.root, {"latin.md": b"caf\xe9"})
    (bench.root / "untracked.sh").touch()
    with pytest.raises(UserError, match=message):
        bench.open(**{"command": ["true"]} | options).check()
