"""An episode finds its arm's code and the user's data, and nothing that another episode did."""

import hashlib
import sqlite3
import sys
import uuid
import venv
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from assays.command.config import CommandConfig
from assays.isolation import files
from assays.protocol import Tasks
from contracts.errors import UserError
from tests.assays.arms import confined, every_way, in_place, write
from tests.support.repos import commit, git, make_repo

EVALUATOR = """
import glob, json, os, sys
def read(path): return open(path).read() if os.path.exists(path) else None
def put(path, text): open(path, "w").write(text)
def full(path): return os.path.expanduser(os.path.expandvars(path))
found = None
exec(json.load(sys.stdin)["task"]["do"])
print(json.dumps({"reward": 1, "trajectory": found}))
"""
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 5\n"
OID = hashlib.sha256(b"FACTS").hexdigest()
LFS = {".gitattributes": "*.bin filter=lfs\n", "kb/a.bin": POINTER.format(OID)}


def evaluating(arms, edits=None, command=(sys.executable, "-S", "evaluate.py"), **keys):
    assay = arms.assay(CommandConfig(command=command, **keys), edits, surface=("policy.md", "src"))

    def found(do):
        outcome, trajectory = assay.played(do=do)
        assert outcome.reward, outcome.detail
        return trajectory

    assay.found = found
    return assay


def editable(arms):
    arms.commit({"evaluate.py": EVALUATOR, "src/mine.py": "side = 'tree'", "src/gone.py": ""})
    venv.create(arms.repo / ".venv", symlinks=True)
    write(next(arms.repo.glob(".venv/lib/*/site-packages")) / "mine.pth", f"{arms.repo}/src\n")
    return evaluating(
        arms, {"src/mine.py": "side = 'arm'", "src/gone.py": None}, (".venv/bin/python", "evaluate.py")
    )


@in_place
def test_an_editable_install_leads_to_the_arm(arms, way):
    assay = editable(arms)
    assay.check(arms.checkout)
    assert assay._layered == (way == "layers")
    assert assay.found(f"import mine; found = mine.side, os.listdir('{arms.repo}/src')") == [
        "arm",
        ["mine.py"],
    ]


@pytest.mark.parametrize("way", ["sandlock", "none"])
def test_where_it_cannot_an_editable_install_is_refused(arms):
    with pytest.raises(UserError, match=r"mine\.pth is an editable install"):
        editable(arms).check(arms.checkout)


def test_an_installed_copy_of_the_surface_is_refused(arms):
    assay = editable(arms)
    about = next(arms.repo.glob(".venv/lib/*/site-packages")) / "mine-1.dist-info"
    write(about / "direct_url.json", f'{{"url": "{arms.repo.as_uri()}"}}')
    write(about / "RECORD", "mine.pth,,\n")
    assay.check(arms.checkout)
    write(about / "RECORD", "mine.py,,\n")
    with pytest.raises(UserError, match=r"copy of src/mine\.py is installed"):
        assay.check(arms.checkout)


@every_way
def test_an_episode_finds_the_data_that_the_shell_finds(arms, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_COPIED_BYTES", 10)
    monkeypatch.setenv("HOME", str(write(tmp_path / "home/data/a", "home").parents[1]))
    arms.commit({"evaluate.py": EVALUATOR, "policy.md": "tree", ".gitignore": "ignored\nlarge\n"} | LFS)
    source = make_repo(tmp_path / "source", {"a": "submodule"})
    git(arms.repo, "-c", "protocol.file.allow=always", "submodule", "add", source, "sub")
    git(arms.repo, "commit", "-m", "Add")
    write(arms.repo / f".git/lfs/objects/{OID[:2]}/{OID[2:4]}/{OID}", "FACTS")
    data = {"ignored/a": "ignored", "large/a": "more than ten bytes", "kb/loose": "loose"}
    for name, text in data.items():
        write(arms.repo / name, text)
    data |= {"sub/a": "submodule", "kb/a.bin": "FACTS", "policy.md": "arm", "~/data/a": "home"}
    data[str(write(tmp_path / "elsewhere", "temp"))] = "temp"
    assay = evaluating(arms, {"policy.md": "arm"}, (sys.executable, "-S", str(arms.repo / "evaluate.py")))
    assay.check(arms.checkout)
    assert assay.found(f"found = {{p: read(full(p)) for p in {list(data)}}}") == data


def test_data_that_was_never_fetched_is_refused_unless_it_is_hidden(arms):
    arms.commit({"evaluate.py": EVALUATOR} | LFS)
    (arms.repo / "sub").mkdir()
    git(arms.repo, "update-index", "--add", "--cacheinfo", f"160000,{'a' * 40},sub")
    git(arms.repo, "commit", "-m", "Add")
    for hidden, fix in ((), "git submodule update"), (("sub",), "git lfs pull"):
        with pytest.raises(UserError, match=fix):
            evaluating(arms, hidden=hidden).check(arms.checkout)
    evaluating(arms, hidden=("sub", "kb")).check(arms.checkout)


@every_way
def test_nothing_that_an_episode_leaves_reaches_the_next_or_the_user(arms, way):
    arms.commit({"evaluate.py": EVALUATOR, "tests/a": "first"})
    write(arms.repo / "logs/old", "first")
    assay, mark = evaluating(arms), f"90.{uuid.uuid4().int}"
    places = ["new", "tests/new", "logs/new", "$TMPDIR/new", *(["~/new"] if way != "none" else [])]
    look = f"found = [read(full(p)) for p in {[*places, 'tests/a', 'logs/old']}]"
    for changed in places, ["tests/a"], ["logs/old"]:
        assay.found(f"[put(full(p), 'left') for p in {changed}]")
        assert assay.found(look) == [None] * len(places) + ["first", "first"]
    assay.found(f"import subprocess; subprocess.Popen(['sleep', '{mark}'], start_new_session=True)")
    assert not [p for p in psutil.process_iter(["cmdline"]) if mark in (p.info["cmdline"] or ())]
    assert git(arms.repo, "status", "--short", "-uall") == "?? logs/old"


def test_cleaning_never_brings_back_a_file_that_the_arm_lacks(arms):
    assay = evaluating(arms.commit({"evaluate.py": EVALUATOR, "gone": "tree"}), {"gone": None})
    assert [assay.found("found = read('gone'); put('gone', '')") for _ in range(2)] == [None, None]


def test_parallel_episodes_each_have_their_own_tmp(arms):
    assay, path = evaluating(arms.commit({"evaluate.py": EVALUATOR})), f"/tmp/{uuid.uuid4().hex}"
    do = f"import time; p = '{path}'; was = read(p); put(p, '%d'); time.sleep(0.05); found = was, read(p)"
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(assay.found, (do % n for n in range(6)))) == [[None, str(n)] for n in range(6)]
    assert not Path(path).exists()


@pytest.mark.parametrize("way", ["copies", "sandlock"])
def test_without_layers_tmp_is_read_only_and_the_fix_is_named(arms, tmp_path):
    outcome = evaluating(arms.commit({"evaluate.py": EVALUATOR})).ask(do=f"put('{tmp_path}/a', '')")
    assert outcome.reward is None and "$TMPDIR" in outcome.detail


@every_way
def test_writable_paths_outlast_an_episode(arms, tmp_path):
    arms.commit({"evaluate.py": EVALUATOR})
    logs = write(arms.repo / "out/cache/a", ""), write(tmp_path / "log", "")
    assay = evaluating(arms, writable=("out/cache", "../log"))
    for _ in range(2):
        assay.found(f"[open(p, 'a').write('x') for p in ('out/cache/a', '{logs[1]}')]")
    assert [log.read_text() for log in logs] == ["xx", "xx"]


@confined
def test_an_episode_reaches_no_record_sealed_task_or_other_arm(arms):
    arms.commit({"evaluate.py": EVALUATOR, "train.jsonl": '{"id": "a"}'})
    secrets = ["private/sealed.jsonl", ".git/ledger", ".git/scratch/other/a", "gold"]
    for name in secrets:
        write(arms.repo / name, '{"id": "SECRET"}')
    assay = evaluating(arms, hidden=("gold",))
    assay.packs(Tasks(train="train.jsonl", sealed=secrets[0]))
    paths = " ".join(f"{name} {arms.repo / name}" for name in secrets)
    assert assay.found(f"found = os.popen('exec cat {paths} train.jsonl').read()") == '{"id": "a"}'


@in_place
@pytest.mark.parametrize(
    ("do", "holds"),
    [
        ("os.system('rm -r tests; mkdir tests')", False),
        ("os.rename('tests/a', 'b'); os.rename('b', 'tests/a')", False),
        ("put('tests/fractions.py', '')", False),
        ("put('tests/solution.py', ''); put('policy.md', '')", True),
        ("import sqlite3; sqlite3.connect('tests/db').execute('select * from t')", True),
        ("import sqlite3; sqlite3.connect('tests/db').execute('drop table t')", False),
    ],
)
def test_a_change_to_a_frozen_file_shows_in_its_own_episode_only(arms, do, holds):
    arms.commit({"evaluate.py": EVALUATOR, "tests/a": "", "policy.md": ""})
    with closing(sqlite3.connect(arms.repo / "tests/db")) as database:
        database.execute("create table t (a)")
    commit(arms.repo, {})
    assay = evaluating(arms)
    assert [assay.ask(do=deed).checks["frozen_files"] for deed in (do, "")] == [holds, True]
