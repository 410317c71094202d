import pytest

from rpent.installation import stack_python
from rpent.rpc.service import Service


@pytest.fixture(scope="session")
def robocasa_python():
    return stack_python("robocasa") or pytest.skip("`make robocasa` builds RoboCasa's environment")


@pytest.fixture(scope="session")
def robocasa_env(robocasa_python, tmp_path_factory):
    """An RPC client of the env process."""
    log = tmp_path_factory.mktemp("robocasa") / "env.log"
    service = Service("env", "tests.support.robocasa", [], log, robocasa_python)
    yield service.connect()
    service.stop()
