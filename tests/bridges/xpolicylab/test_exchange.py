from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bridges.xpolicylab.exchange import Exchange
from bridges.xpolicylab.wire import read_observation, write_action
from rpent.errors import BadInput, Refused
from rpent.plant import Posture


def obs(angle=0.0, **changes):
    state = {"left_arm_joint_state": np.full(6, angle), "left_ee_joint_state": [1.0]}
    view = {"color": np.zeros((4, 4, 3), np.uint8), "depth": np.ones((4, 4))}
    return {"instruction": "wave", "state": state, "vision": {"cam_head": view}} | changes


def targets(angle):
    return {"left": Posture(np.full(6, angle), 0.0)}


@pytest.fixture
def exchange():
    exchange = Exchange(read_observation(obs()))
    yield exchange
    exchange.end()


@pytest.fixture
def agent(exchange):
    with ThreadPoolExecutor() as pool:
        yield pool
        exchange.end()


def test_a_tick_gives_one_action_and_waits_for_the_observation_after_it(exchange, agent):
    tick = agent.submit(lambda: exchange.drive(targets(0.5)) or exchange.read())
    exchange.observe(read_observation(obs(0.1)))
    action = write_action(exchange.take(60))
    assert action["left_arm_joint_state"].tolist() == [0.5] * 6
    assert action["left_ee_joint_state"].tolist() == [0.0]
    assert exchange.take(0.05) is None and not tick.done()
    exchange.observe(read_observation(obs(0.25)))
    assert tick.result(60)["left"].joints.tolist() == [0.25] * 6


def test_the_end_fails_a_waiting_tick_and_holds_the_last_action(exchange, agent):
    first = agent.submit(exchange.drive, targets(0.5))
    exchange.take(60)
    exchange.observe(read_observation(obs(0.4)))
    first.result(60)
    second = agent.submit(exchange.drive, targets(0.9))
    exchange.end()
    with pytest.raises(Refused, match="ended"):
        second.result(60)
    assert exchange.take(60)["left"].joints.tolist() == [0.5] * 6


def test_an_agent_that_never_moved_holds_the_first_posture(exchange):
    exchange.end()
    held = exchange.take(60)["left"]
    assert (held.joints.tolist(), held.grip) == ([0.0] * 6, 1.0)


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        (obs(np.nan), "left_arm_joint_state should be finite"),
        (obs(state={}), "no 'left_arm_joint_state'"),
        ({"state": {}}, "no 'instruction'"),
        (obs(vision={"cam_head": {"color": b"\xff\xd8"}}), "cam_head should be a decoded"),
    ],
)
def test_a_bad_observation_is_named(bad, named):
    with pytest.raises(BadInput, match=named):
        read_observation(bad)
