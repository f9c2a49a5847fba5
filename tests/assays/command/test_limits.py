import tomllib

import pytest

import crucible
from tests.support.repos import make_repo


@pytest.mark.parametrize("form", ["{}=1", "[{}]", "x = {{ {} = 1 }}", "{}"])
def test_a_key_of_very_many_parts_is_refused_unparsed(tmp_path, monkeypatch, form):
    repo = make_repo(tmp_path, {"crucible.toml": 'name = "a"\n' + form.format("a." * 200_000 + "a")})
    monkeypatch.setattr(tomllib, "loads", lambda _: pytest.fail("parsing it takes minutes"))
    with pytest.raises(crucible.UserError, match="line 2: a key has over 32 parts"):
        crucible.Campaign(repo / "crucible.toml").plan()
