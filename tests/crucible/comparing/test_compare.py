"""`crucible compare` on a real repository, with a scripted evaluator that logs what it plays."""

import json

import pytest

import crucible
from contracts.errors import UserError
from crucible.comparing import words
from tests.support.campaigns import World, tasks
from tests.support.model_server import ModelServer
from tests.support.repos import commit, git, make_repo


@pytest.fixture
def world(tmp_path):
    world = World.make(tmp_path, [], train=40)
    for key in "name", "surface", "producer", "budget":
        del world.config[key]
    del world.config["tasks"]["sealed"]
    return world.configure()


def edit(world, **policy):
    (world.repo / "policy.md").write_text(json.dumps(policy))


def compare(world, *commits, **options):
    return crucible.compare(*commits or ["HEAD"], file=world.repo / "crucible.toml", **options)


def test_a_clear_gain_in_the_working_tree_is_settled_early_and_changes_nothing(world):
    edit(world, rate=1)
    before = world.refs(), git(world.repo, "status", "--short"), git(world.repo, "ls-files", "--stage")
    done = world.cli("compare", "HEAD", "--require-keep", "-o", world.folder / "summary.md")
    assert (done.returncode, done.stdout.split()[:2]) == (0, ["KEEP", "Better:"]), done.stderr
    assert len(world.played()) == 16 and "Fixed (8): t" in done.stdout
    assert (world.folder / "summary.md").read_text().startswith("### KEEP: Better: +100.0 points")
    assert before == (
        world.refs(),
        git(world.repo, "status", "--short"),
        git(world.repo, "ls-files", "--stage"),
    )
    with pytest.raises(UserError, match="holds no campaign"):
        crucible.verify(world.repo)


def test_no_episode_is_bought_twice_under_another_rule_pack_or_commit(world):
    edit(world, rate=1)
    assert compare(world)["episodes"] == 16
    assert compare(world, margin=0.1)["episodes"] == 0
    assert compare(world, early_stop=False)["episodes"] == 64
    commit(world.repo, {"train.jsonl": tasks(42, "t")})
    assert compare(world, "HEAD~1", "HEAD", early_stop=False)["episodes"] == 4
    edit(world, rate=0.01)
    found = compare(world)
    assert (found["answer"], found["episodes"], len(found["broken"])) == ("worse", 9, 9)
    assert len(set(world.scored())) == len(world.scored())


def test_a_task_whose_content_changed_is_played_again(world):
    edit(world, rate=1)
    compare(world, early_stop=False)
    (world.repo / "train.jsonl").write_text(tasks(40, "t").replace('"t 7"', '"other"'))
    assert compare(world, early_stop=False)["episodes"] == 2


def test_untracked_code_that_changes_is_measured_again_and_other_files_are_not(world):
    edit(world, rate=1)
    (world.repo / "helper.py").write_text("LIMIT = 1")
    compare(world)
    (world.repo / "answer.json").write_text("{}")
    assert compare(world)["episodes"] == 0
    (world.repo / "helper.py").write_text("LIMIT = 2")
    assert compare(world)["episodes"] == 16


def test_it_carries_on_after_an_outage(world):
    edit(world, rate=1)
    world.configure(rule={"retries": 0}).control(outage_at=5)
    stopped = compare(world)
    assert (stopped["verdict"], stopped["answer"], stopped["arms"]) == ("INVALID", None, None)
    assert "HTTP 503" in " ".join(words.text(stopped).split())
    world.control()
    assert compare(world)["verdict"] == "KEEP"
    assert len(set(world.scored())) == len(world.scored()) <= 18


def test_a_task_that_is_never_answered_leaves_bounds_and_each_arms_use(world):
    edit(world, rate=1)
    world.configure(rule={"retries": 0}).control(down=["t3"], cost=0.5)
    found = compare(world, early_stop=False, output=world.folder / "page.html")
    assert (found["answer"], found["arms"]["candidate"]["cost_usd"]) == ("better", 0.5)
    assert "+95.0 points at worst" in words.text(found) and "Lost on 1 task: t3" in words.text(found)
    assert "+95.0 points at worst" in (world.folder / "page.html").read_text()


def test_a_prompt_and_a_table_with_no_ids_need_five_lines_and_show_tasks_by_their_text(tmp_path):
    cases = "input,expected\nWhere is my parcel?,shipping\n"
    make_repo(tmp_path, {"prompt.md": "Say billing", "cases.csv": cases})
    (tmp_path / "prompt.md").write_text("Say shipping")
    with ModelServer(lambda request: request.messages[0]["content"].split()[-1]) as server:
        model = f'model = {{ name = "openai/echo", base_url = "{server.url}" }}'
        (file := tmp_path / "crucible.toml").write_text(
            f'[assay]\nkind = "prompt"\n{model}\n[tasks]\ntrain = "cases.csv"'
        )
        (fixed,) = crucible.compare("HEAD", file=file)["fixed"]
    assert fixed["text"] == "Where is my parcel?"


def test_time_is_never_taken_from_another_comparison(world):
    edit(world, rate=1)
    compare(world, early_stop=False)
    assert compare(world, minimize="seconds", early_stop=False)["episodes"] == 80
    assert compare(world, minimize="seconds", early_stop=False)["episodes"] == 0
    edit(world, rate=1, other=True)
    assert compare(world, minimize="seconds", early_stop=False)["episodes"] == 80


def test_an_early_keep_waits_for_a_veto(world):
    edit(world, rate=1, unsafe=True)
    found = compare(world)
    assert (found["reasons"], found["answer"]) == (["check_failed:safe"], "worse")


def test_each_arm_runs_the_assay_of_its_own_commit(world):
    model = "import sys\nfor _ in sys.stdin: print('{\"reward\": %d}' % (sys.argv[1] == 'large'))"
    world.configure(assay={"command": ["python3", "-S", "model.py", "small"]})
    commit(world.repo, {"model.py": model})
    world.configure(assay={"command": ["python3", "-S", "model.py", "large"]})
    found = compare(world)
    assert (found["answer"], found["notes"]) == (
        "better",
        ["Each arm runs its own [assay]. They differ in command.3."],
    )


def test_only_leaves_a_changed_grader_out(world):
    edit(world, rate=0, tidied=True)
    (world.repo / "evaluate.py").write_text("import sys\nfor _ in sys.stdin: print('{\"reward\": 1}')")
    assert "evaluate.py, so they may not be graded alike" in compare(world)["notes"][0]
    found = compare(world, only=["policy.md"])
    assert (found["answer"], found["more_tasks"], found["notes"]) == ("cannot_tell", None, [])


@pytest.mark.parametrize(
    ("commits", "options", "message"),
    [
        (["HEAD"], {}, "(?s)same files.*Git does not track new.md"),
        (["nowhere"], {}, "nowhere is no commit"),
        (["HEAD"], {"margin": 3}, "Three points in a hundred are 0.03"),
        (["HEAD"], {"only": ["policy.md"]}, "changes nothing in policy.md"),
    ],
)
def test_bad_input_costs_nothing(world, commits, options, message):
    (world.repo / "new.md").write_text("x")
    with pytest.raises(UserError, match=message):
        compare(world, *commits, **options)
    assert not world.played()
