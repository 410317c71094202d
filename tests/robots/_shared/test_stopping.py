"""How far an arm goes after a stop: real franky against one franky-sim arm. `-s` shows figures."""

import contextlib

import numpy as np
import pytest

from robots._shared.arms.kinematics import Kinematics
from robots._shared.cell.devices import Control
from robots._shared.cell.single_arm_file import SingleArmFile
from rpent.geometry.vectors import unit
from rpent.rpc.service import Service
from tests.support.netns import loopback_only
from tests.support.processes import wait_until

pytestmark = pytest.mark.slow

FILE, ARM = SingleArmFile.read(None), "franka"
TICK_S, SAMPLE_S = 0.1, 0.001
WAYS = [[0, 1, 0], [0, -1, 0], [1, 0, -1], [-1, 0, 1]]
# The lesser of an FR3's and a Panda's limit.
MOST_RAD_S2 = np.array([10, 7.5, 10, 10, 10, 10, 10])


@pytest.fixture
def sim(tmp_path):
    pytest.importorskip("franky")
    log = tmp_path / "sim.log"
    flags = ["--robot=franka", "--exact"]
    with loopback_only(), Service("sim", "tests.support.franky_sim", flags, log) as service:
        yield service.connect()


def stop_in_mid_motion(sim, arm, way, lead_m, phase):
    """Lead the hand as a skill does, and stop it this share of a control step after a target."""
    kinematics = Kinematics(FILE.bases(), FILE.rest())
    for share in (1, 1, 1, 1, phase):
        now = arm.report()
        goal = kinematics.pose(ARM, now.joints).moved(lead_m * way)
        arm.aim(kinematics.solve(ARM, goal, now.joints))
        sim.call("sim.record")
        wait_until(lambda until=now.clock_s + share * TICK_S: arm.report().clock_s >= until)
    before = sim.call("sim.record")
    arm.stop()
    wait_until(lambda: not arm.report().moving)
    start = arm.report().clock_s
    wait_until(lambda: arm.report().clock_s > start + 0.15)
    after = sim.call("sim.record")
    assert arm.report().fault is None
    hand, commanded = ((after[:, n : n + 3] - after[0, n : n + 3]) @ way for n in (0, 3))
    # Over 10 ms: any change of franky's motion, not just a stop, jolts the command for 1 or 2.
    braking = np.diff(after[::10, 6:], 2, axis=0) / (10 * SAMPLE_S) ** 2
    return {
        "speed_m_s": (before[-1, :3] - before[-6, :3]) @ way / (5 * SAMPLE_S),
        "onward_mm": 1000 * hand.max(),
        "back_mm": 1000 * (hand.max() - hand[-1]),
        "commanded_onward_mm": 1000 * commanded.max(),
        "commanded_back_mm": 1000 * (commanded.max() - commanded[-1]),
        "share_of_limit": (abs(braking) / MOST_RAD_S2).max(),
    }


@pytest.mark.parametrize(
    ("dynamics", "lead_m", "farthest_mm"),
    [(0.25, 0.0225, 10), (0.5, 0.06, 35)],
    ids=["default limits", "fast"],
)
def test_a_stop_brakes_hard_and_does_not_go_back(sim, dynamics, lead_m, farthest_mm):
    from robots._shared.drivers.franky_arm import FrankaArm

    control = Control(dynamics=dynamics, realtime=False)
    with contextlib.closing(FrankaArm(ARM, "127.0.0.2", control)) as arm:
        stops = [
            stop_in_mid_motion(sim, arm, unit(np.array(way, float)), lead_m, phase)
            for way, phase in zip(WAYS, (0.3, 0.8, 0.8, 0.3), strict=True)
        ]
    figures = {name: np.array([stop[name] for stop in stops]) for name in stops[0]}
    print(
        "", *(f"{name}: {values.round(2).tolist()}" for name, values in figures.items()), sep="\n"
    )
    assert figures["speed_m_s"].min() > 2 * lead_m
    assert figures["onward_mm"].max() < farthest_mm
    assert figures["commanded_back_mm"].max() < 0.5
    assert figures["share_of_limit"].max() < 1
