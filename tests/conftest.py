import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from assays.harbor.shell import launcher
from contracts.errors import UserError

# Some tests import Harbor themselves, and its LiteLLM would fetch a price list.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
# A shell's `&` leaves Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail a skip, unless ../shared/data is absent.")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    if "shared_data" in item.fixturenames and not SHARED_DATA.is_dir():
        return report
    return refuse_skip(report, item.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return refuse_skip((yield), collector.config)


def refuse_skip(report, config):
    if report.skipped and not hasattr(report, "wasxfail") and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"--no-skips allows no skip here. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def shared_data():
    """GEODE's published records. They carry no licence, so they stay outside the project."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the published records are not at ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def namespaces():
    """For what Landlock cannot stand in for, such as Harbor's local environment."""
    try:
        launcher()
    except UserError:
        pytest.skip("needs user namespaces")


@pytest.fixture(scope="session")
def inspect_python():
    """Inspect's pins clash with Harbor's, so it has an environment of its own."""
    python = Path(__file__).parents[1] / ".tools" / "inspect" / "bin" / "python"
    if not python.exists():
        pytest.skip("Inspect is not installed: run make test")
    return python
