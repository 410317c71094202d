import pytest
from hypothesis import settings

from benchmarks import truth_env
from rpent.rpc.service import Service
from tests.support.libero import TruthEnv, WarmEnv
from tests.support.scripted_policy import scripted_policy

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_state_dir(tmp_path_factory, monkeypatch):
    """Each test sees only its own servers."""
    monkeypatch.setenv("RPENT_STATE_DIR", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(scope="session")
def libero_env(tmp_path_factory):
    env = WarmEnv(tmp_path_factory.mktemp("env") / "env.log")
    yield env
    env.stop()


@pytest.fixture(scope="session")
def truth(tmp_path_factory):
    with truth_env.start(tmp_path_factory.mktemp("truth") / "env.log") as service:
        yield TruthEnv(service.connect())


@pytest.fixture(scope="session")
def twin_env(tmp_path_factory):
    """An RPC client of the dual Franka's twin."""
    log = tmp_path_factory.mktemp("twin") / "env.log"
    with Service("env", "tests.support.twin_service", [], log) as service:
        yield service.connect()


@pytest.fixture(scope="session")
def single_twin_env(tmp_path_factory):
    """An RPC client of the single Franka's twin."""
    log = tmp_path_factory.mktemp("twin") / "env.log"
    with Service("env", "tests.support.twin_service", ["--robot=franka"], log) as service:
        yield service.connect()


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    """A policy server whose replies the test writes."""
    with scripted_policy(tmp_path_factory.mktemp("policy") / "vla.log") as server:
        yield server
