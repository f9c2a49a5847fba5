import pytest

from assays.harbor import shell
from assays.harbor.environments import choose
from contracts.errors import UserError


@pytest.fixture(autouse=True)
def probed_afresh():
    shell.launcher.cache_clear()
    yield
    shell.launcher.cache_clear()


def test_with_neither_docker_nor_bubblewrap_the_local_environment_runs(tmp_path, monkeypatch):
    if problem := shell.probe("namespaces"):
        pytest.skip(problem)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert choose("auto")[0] == "local"
    assert shell.launcher()[-1].endswith("namespaces.py")


def test_with_restricted_user_namespaces_the_refusal_names_the_profile(monkeypatch):
    monkeypatch.setattr(shell.bubblewrap, "launcher", lambda mechanism: ["/bin/false"])
    with pytest.raises(UserError, match=r'user namespaces.*bwrap-userns-restrict.*environment = "docker"'):
        choose("local")
