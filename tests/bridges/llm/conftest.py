import contextlib

import pytest

from tests.support.agents import User
from tests.support.libero import WarmEnv
from tests.support.netns import loopback_only
from tests.support.scripted_model import ScriptedModel


@pytest.fixture(scope="module")
def offline():
    with loopback_only():
        yield


@pytest.fixture(scope="module")
def simulator(offline, tmp_path_factory):
    env = WarmEnv(tmp_path_factory.mktemp("env") / "env.log")
    yield env
    env.stop()


@pytest.fixture
def user(offline, tmp_path):
    user = User(tmp_path)
    yield user
    user.leave()


@pytest.fixture
def script(user):
    """Starts a scripted model, and points the user's variables at it.

    The test fails if a provider would have rejected a request, unless it clears `rejected`.
    """
    with contextlib.ExitStack() as stack:
        models = []

        def start(*steps, **settings):
            models.append(stack.enter_context(ScriptedModel(*steps, **settings)))
            user.uses(models[-1])
            return models[-1]

        yield start
    assert [reason for model in models for reason in model.rejected] == []
