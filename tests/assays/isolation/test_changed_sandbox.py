import pytest

from contracts.errors import UserError
from tests.support.campaigns import World, verdicts


def test_a_campaign_carries_on_once_bubblewrap_is_installed_but_not_without_a_sandbox(tmp_path):
    world = World.make(tmp_path, [{"rate": 0.0, "note": 1}, {"rate": 1.0}], sandbox="namespaces")
    world.configure(budget={"attempts": 1}).campaign.search()
    with pytest.raises(UserError, match='sandbox: was "namespaces", is now "none"'):
        world.configure(sandbox="none").campaign.search()
    world.configure(sandbox="auto", budget={"attempts": 2})
    assert verdicts(world.campaign.search()) == ["REJECT", "KEEP"]
