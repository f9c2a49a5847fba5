import pytest

from assays.tau2.install import locate
from assays.tau2.packs import Tau2Tasks
from crucible.campaign.freezing import binding_contract, freeze
from crucible.campaign.home import Home
from crucible.campaign.setup import writing
from tests.support.repos import make_repo

CAMPAIGN = """\
name = "airline"
surface = ["policy.md"]
producer = { command = ["true"] }
tasks = { train = "train" }
[assay]
kind = "tau2"
domain = "airline"
agent = "openai/agent"
user = "openai/user"
"""


@pytest.mark.parametrize(
    ("domain", "sizes", "copies", "same_steps"),
    [("airline", (39, 16), None, ("0", "46")), ("retail", (80, 24), ("82", "84"), ("70", "77"))],
)
def test_near_copies_are_one_family_and_the_same_steps_are_not(domain, sizes, copies, same_steps):
    tasks = Tau2Tasks(locate().folder(domain), by_scenario=True)
    family = {case.id: case.family for case in tasks.train("base")}
    assert (len(set(family.values())), len(tasks.sealed(None, tasks.train("train")))) == sizes
    assert family[same_steps[0]] != family[same_steps[1]]
    assert not copies or family[copies[0]] == family[copies[1]]


def test_a_campaign_that_began_with_families_by_steps_keeps_them(tmp_path):
    make_repo(tmp_path, {"policy.md": "Help."})
    (file := tmp_path / "crucible.toml").write_text(CAMPAIGN + 'families = "steps"')
    with writing(Home.of(file)) as (setup, journal):
        began = binding_contract(setup, journal)
        freeze(journal, began, began.budget.model_dump(mode="json"))
    for name, sealed in ("airline", 10), ("new", 16):
        file.write_text(CAMPAIGN.replace("airline", name, 1))
        with writing(Home.of(file)) as (setup, journal):
            contract = binding_contract(setup, journal)
        assert (contract.sealed.tasks, contract.id == began.id) == (sealed, name == "airline")
