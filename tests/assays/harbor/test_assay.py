import json
import os
import shutil
from contextlib import ExitStack, closing

import pytest

import crucible
from assays import kinds
from assays.harbor.config import HarborConfig
from assays.harbor.tasks import content_of
from assays.protocol import Episode, Site, Tasks
from contracts.endings import Ending
from contracts.errors import UserError
from tests.support.harbor import SOLVE, commands, make_task
from tests.support.repos import git, make_repo

AGENT = commands()["name"]

pytestmark = pytest.mark.usefixtures("namespaces")


@pytest.fixture
def build(tmp_path):
    """An assay whose repository is tmp_path, with a checkout beside its tasks."""
    (tmp_path / "checkout").mkdir()
    (tmp_path / "checkout/rules.md").write_text("Be right.")
    with ExitStack() as stack:

        def build(surface=("rules.md",), **keys):
            config = HarborConfig(**{"agent": AGENT, "environment": "local"} | keys)
            site = Site(tmp_path, tmp_path, tmp_path / "scratch", (), surface, "namespaces")
            return stack.enter_context(closing(kinds.build(config, site)))

        yield build


@pytest.fixture
def dataset(tmp_path):
    for number in range(8):
        make_task(tmp_path / f"all/t{number}", toml=f'[metadata]\nfamily = "f{number // 2}"')


def ids(cases):
    return [case.id for case in cases]


@pytest.mark.parametrize(
    ("train", "sealed", "sizes"),
    [
        (4, 4, (4, 4)),
        (3, "all", (3, 4)),
        (("t0", "t2"), 4, (2, 4)),
        (6, ("t1",), (6, 1)),
        ("all", None, (8, 0)),
    ],
)
def test_packs_share_no_family(build, dataset, train, sealed, sizes):
    packs = build(dataset="all").packs(Tasks(train=train, sealed=sealed))
    assert (len(packs.train), len(packs.sealed)) == sizes
    assert not {case.family for case in packs.train} & {case.family for case in packs.sealed}


@pytest.mark.parametrize(
    ("keys", "tasks", "message"),
    [
        ({}, {"train": 3}, "needs assay.dataset"),
        ({}, {"train": "nowhere"}, "not a folder"),
        ({}, {"train": "checkout"}, "holds no Harbor task"),
        ({}, {"train": ("all/t0", "all/t0")}, "1 and 2 have one id"),
        ({}, {"train": "all", "sealed": "all"}, "every task shares"),
        ({"dataset": "all"}, {"train": 9}, "the dataset has 8"),
        ({"dataset": "all"}, {"train": ("t0", "t9")}, "name number 2"),
        ({"surface": ("all/*/tests/**",)}, {"train": "all"}, "covers task files"),
    ],
)
def test_bad_packs_name_the_cause(build, dataset, keys, tasks, message):
    with pytest.raises(UserError, match=message):
        build(**keys).packs(Tasks(**tasks))


def test_a_broken_sealed_task_is_refused_unnamed(build, dataset, tmp_path):
    (make_task(tmp_path / "sealed/secret") / "tests/test.sh").unlink()
    with pytest.raises(UserError, match="task number 1") as refusal:
        build().packs(Tasks(train="all", sealed="sealed"))
    assert "secret" not in str(refusal.value)


def test_a_dataset_comes_through_harbors_registry_client(build, dataset, tmp_path):
    tasks = [{"name": name, "path": str(tmp_path / "all" / name)} for name in ("t0", "t5")]
    listing = [{"name": "ours", "version": "1", "description": "", "tasks": tasks}]
    (tmp_path / "registry.json").write_text(json.dumps(listing))
    packs = build(dataset="ours@1", registry="registry.json").packs(Tasks(train=("t5",), sealed=1))
    assert (ids(packs.train), ids(packs.sealed)) == (["t5"], ["t0"])
    assert tmp_path / "all/t0" in packs.sealed_paths


def test_content_follows_the_tests_and_not_the_name_or_family(tmp_path):
    first = content_of(make_task(tmp_path / "a", ask="Go."))
    assert content_of(make_task(tmp_path / "b", ask="Go.", toml='[metadata]\nfamily = "x"')) == first
    assert content_of(make_task(tmp_path / "c", ask="Go.", test="true")) != first


def test_a_task_that_changes_during_a_run_stops_it(build, dataset, tmp_path):
    assay = build()
    case = assay.packs(Tasks(train="all/t0")).train[0]
    make_task(tmp_path / "all/t0", test="echo 1 > /logs/verifier/reward.txt")
    played = assay.play(tmp_path / "checkout", Episode("c", "train", case, 0, 0))
    assert played.outcome.ending is Ending.CONFIGURATION


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"dockerfile": "FROM a\nRUN pip install b"}, "has RUN"),
        ({"dockerfile": "FROM a\nFROM b"}, "several stages"),
        ({"dockerfile": "WORKDIR /usr/src/app"}, "under /usr"),
        ({"dockerfile": "ENV PATH=/x:$PATH"}, "a variable"),
        ({"dockerfile": "COPY ../tests /app"}, "does not have"),
        ({"dockerfile": "COPY"}, "cannot be read"),
        ({"files": {"environment/docker-compose.yaml": ""}}, "docker-compose"),
        ({"toml": '[environment]\ndocker_image = "a"'}, "prebuilt"),
        ({"toml": '[agent]\nuser = "me"'}, "names a user"),
        ({"dockerfile": "FROM a", "solution": None}, "has no solution"),
        (
            {"dockerfile": "FROM a\nWORKDIR /app", "solution": f"tool-of-the-image && {SOLVE}"},
            "does not earn 1",
        ),
    ],
)
def test_the_local_environment_refuses_what_it_cannot_honour_up_front(build, tmp_path, task, message):
    make_task(tmp_path / "one", **task)
    assay = build()
    assay.packs(Tasks(train="one"))
    with pytest.raises(UserError, match=f'{message}.*environment = "docker"'):
        assay.check(tmp_path / "checkout")


@pytest.mark.parametrize(("status", "name"), [(0, "docker"), (1, "local")])
def test_auto_takes_docker_if_it_answers_and_the_identity_says_which(
    build, tmp_path, monkeypatch, status, name
):
    (stand_in := tmp_path / "bin/docker").parent.mkdir()
    stand_in.write_text(f"#!/bin/sh\nexit {status}\n")
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", f"{stand_in.parent}:{os.environ['PATH']}")
    assert shutil.which("docker") == str(stand_in)
    assert build(environment="auto").identity()["environment"] == name
    assert os.environ["HARBOR_TELEMETRY"] == "0"


def test_the_agents_code_is_hashed_and_never_a_candidate(build, tmp_path):
    (tmp_path / "our_helper.py").write_text("X = 1")
    (tmp_path / "our_agent.py").write_text(
        "from our_helper import X\nfrom harbor.agents.nop import NopAgent\nclass A(NopAgent): ..."
    )
    before = build(agent="our_agent:A").identity()
    (tmp_path / "our_helper.py").write_text("X = 2")
    assert build(agent="our_agent:A").identity() != before
    with pytest.raises(UserError, match=r"our_helper\.py, which is the agent's code"):
        build(agent="our_agent:A", surface=("our_helper.py",))


def test_nothing_is_imported_from_a_checkout(build, tmp_path):
    (tmp_path / "checkout/theirs.py").write_text("from harbor.agents.nop import NopAgent as A")
    with pytest.raises(UserError, match=r"assay\.agent.*theirs"):
        build(agent="theirs:A")


def test_skills_come_from_the_arms_checkout(build, tmp_path):
    (skill := tmp_path / "checkout/skills/count/SKILL.md").parent.mkdir(parents=True)
    skill.write_text("42")
    make_task(tmp_path / "one")
    assay = build(("skills",), kwargs={"commands": ["cp /runtime/skills/count/SKILL.md answer"]})
    episode = Episode("c", "train", assay.packs(Tasks(train="one")).train[0], 0, 0)
    assay.check(tmp_path / "checkout")
    assert assay.play(tmp_path / "checkout", episode).outcome.reward == 1
    skill.unlink()
    skill.symlink_to(tmp_path / "one/solution/solve.sh")
    assert assay.play(tmp_path / "checkout", episode).outcome.ending is Ending.AGENT_CRASH


def test_34_of_50_rate_limited_for_good_is_invalid_and_the_producer_saw_no_task(tmp_path):
    for number in range(25):
        make_task(tmp_path / f"tasks/t{number:02}", ask=f"{number} {'throttled' * (number < 17)}")
    for number in range(5):
        make_task(tmp_path / f"sealed/s{number}")
    look = f"cat tasks/*/*/*.sh sealed/*/*.md {tmp_path}/tasks/*/*/*.sh {tmp_path}/sealed/*/*.md > rules.md"
    campaign = f"""
        name = "throttled"
        surface = ["rules.md"]
        producer.command = ["sh", "-c", "{look}; echo edited >> rules.md"]
        assay = {{ kind = "harbor", agent = "{AGENT}", environment = "local", kwargs.commands = ["{SOLVE}"] }}
        tasks = {{ train = "tasks", sealed = "sealed", trials = 2 }}
        rule.retries = 1
        budget.attempts = 1
    """
    make_repo(tmp_path, {"crucible.toml": campaign, "rules.md": "Be right."})
    (attempt,) = crucible.Campaign(tmp_path / "crucible.toml").search()["attempts"]
    assert (attempt["verdict"], attempt["baseline_mean"], attempt["candidate_mean"]) == (
        "INVALID",
        None,
        None,
    )
    assert "rate_limit" in json.dumps(attempt)
    assert git(tmp_path, "show", f"{attempt['commit']}:rules.md").strip() == "edited"


def test_a_worker_that_never_saw_the_packs_vets_the_copy_that_it_is_sent(build, tmp_path):
    make_task(tmp_path / "one", dockerfile="FROM a\nWORKDIR /app", solution="tool-of-the-image")
    case = build().packs(Tasks(train="one")).train[0]
    sent = case._replace(folder=(tmp_path / "one").rename(tmp_path / "copy"))
    outcome = build().play(tmp_path / "checkout", Episode("c", "train", sent, 0, 0)).outcome
    assert outcome.ending is Ending.CONFIGURATION
    assert "does not earn 1" in outcome.detail
