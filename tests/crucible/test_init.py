import re

import pytest

import crucible
from artifacts.settings import read_settings
from assays.tau2.install import stock_policy
from contracts.errors import UserError
from crucible import starters as init
from crucible.campaign.config import Config
from tests.support.repos import files_in, git, make_repo


def load(folder):
    return read_settings(folder / "crucible.toml", Config)


@pytest.mark.parametrize("kind", init.kinds())
def test_what_is_written_loads_and_is_reported(tmp_path, kind):
    written = init.write(kind, tmp_path)
    assert load(tmp_path).assay.kind == kind
    assert set(written) == {tmp_path / name for name in files_in(tmp_path)}
    assert "crucible search" in init.next_steps(kind)


@pytest.mark.parametrize("kind", init.kinds())
def test_the_commented_values_are_the_defaults(tmp_path, kind):
    init.write(kind, tmp_path)
    before, file = load(tmp_path), tmp_path / "crucible.toml"
    text, count = re.subn(r"(?m)^# (\w+ = (?!\.\.\.|.*for example))", r"\1", file.read_text())
    file.write_text(text)
    assert count > 10
    assert load(tmp_path).model_dump() == before.model_dump()


@pytest.mark.parametrize("kind", init.kinds())
def test_every_key_of_the_rule_budget_and_assay_is_shown(tmp_path, kind):
    init.write(kind, tmp_path)
    config = load(tmp_path)
    shown = set(re.findall(r"(?m)^(?:# )?(\w+) =", (tmp_path / "crucible.toml").read_text()))
    assert {key for table in (config.rule, config.budget, config.assay) for key, _ in table} <= shown


@pytest.mark.parametrize("domain", ["telecom", "retail", "airline"])
def test_tau2_starts_from_the_stock_policy(tmp_path, domain):
    init.write("tau2", tmp_path, domain)
    assert load(tmp_path).assay.domain == domain
    assert (tmp_path / "policy.md").read_text() == stock_policy(domain)


@pytest.mark.parametrize(
    ("folder", "name"), [("My Agent (v2)", "my-agent-v2"), ('"$x.lock', "x-lock"), ("에이전트", "campaign")]
)
def test_the_campaign_is_named_after_its_folder(tmp_path, folder, name):
    init.write("command", tmp_path / folder)
    assert load(tmp_path / folder).name == name


def test_a_campaign_file_is_never_replaced(tmp_path):
    (tmp_path / "crucible.toml").write_text("mine")
    with pytest.raises(UserError, match="exists already"):
        init.write("command", tmp_path)
    assert files_in(tmp_path) == {"crucible.toml": b"mine"}


@pytest.mark.parametrize("kind", init.kinds())
def test_a_file_of_the_users_is_kept(tmp_path, kind):
    (tmp_path / "policy.md").write_text("mine")
    assert tmp_path / "policy.md" not in init.write(kind, tmp_path)
    assert (tmp_path / "policy.md").read_text() == "mine"


def test_an_unknown_kind_names_the_known_ones(tmp_path):
    with pytest.raises(UserError, match=r"command.*tau2"):
        init.write("../demo", tmp_path)


def test_an_unknown_domain_names_the_known_ones_and_writes_nothing(tmp_path):
    with pytest.raises(UserError, match=r"telecom.*retail.*airline"):
        init.write("tau2", tmp_path, "banking")
    assert files_in(tmp_path) == {}


def test_the_starters_run_as_they_are_and_keep_their_tasks_out_of_git(tmp_path):
    init.write("command", tmp_path)
    make_repo(tmp_path, {})
    assert "jsonl" not in git(tmp_path, "ls-files")
    campaign = crucible.Campaign(tmp_path / "crucible.toml")
    status = campaign.search()
    assert (status["edits"][1]["state"], status["attempts"][-1]["verdict"]) == ("adopted", "KEEP")
    assert campaign.seal()["seal"]["decision"] == "ELIGIBLE"
