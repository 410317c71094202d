import pytest

from tests.support import slider
from tests.support.browser import watching
from tests.support.processes import ROOT


@pytest.fixture(scope="module")
def dashboard(offline, tmp_path_factory):
    """`rpent dashboard` for a module's tests. `path` makes the slider known to a process."""
    folder, plugins = tmp_path_factory.mktemp("logs"), tmp_path_factory.mktemp("plugins")
    slider.install(plugins)
    with watching(folder, "--port", 7000, PYTHONPATH=f"{ROOT}:{plugins}") as process:
        process.path = f"{ROOT}:{plugins}"
        yield process


@pytest.fixture
def listed_with_the_dashboard(dashboard, own_state_dir, monkeypatch):
    """The servers that a test starts go on the list in which the dashboard looks."""
    monkeypatch.setenv("RPENT_STATE_DIR", str(dashboard.folder / ".state"))
