"""The operator steers an agent from outside its terminal. The API loop meets this on the page."""

import pytest

from tests.support.agents import GIVE_UP, PLANNERS, RPENT, SLOW_ARM
from tests.support.scripted_model import calls, text_in

STEER = """
import asyncio
from rpent.api.client import connected
async def steer():
    async with connected(operator=True) as server:
        await server.call("steer", {"text": "Mind the 瓶子."})
asyncio.run(steer())
"""


@pytest.mark.slow
@pytest.mark.parametrize("planner", ["claude_code", "codex"])
def test_a_message_reaches_the_model_without_interactive(planner, simulator, user, script):
    def steer():
        user.start(RPENT[0], "-c", STEER).communicate()
        return calls("set_gripper", gripper="close", steps=10)

    model = script(steer, calls("view_env_state"), *GIVE_UP)
    user.run(*simulator.load(), *PLANNERS[planner], first=SLOW_ARM, status=1)
    assert "Mind the 瓶子." in text_in(model.requests[2])
    heard = [each["text"] for each in user.transcript()["messages"] if each["role"] == "user"]
    assert heard[1:] == ["Mind the 瓶子."]
