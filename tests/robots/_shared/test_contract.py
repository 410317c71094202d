"""What every rig must do, over MCP: the twins, and real franky against two franky-sim arms or one.

The tests of a rig share its process, so each takes the arms as the one before left them.
`make test-rlinf` runs the same with the RLinf backend in franky's place.
"""

import asyncio
import contextlib
import functools
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mcp_servers.agent import HostedTools
from rpent.errors import Fault, Refused
from rpent.rpc.client import RpcClient
from rpent.rpc.service import Service
from tests.support.franky_cell import BACKEND, SimulatedCell, simulated_cell
from tests.support.processes import until, wait_until
from tests.support.ray_cluster import NODES
from tests.support.rlinf_cluster import controllers
from tests.support.twin import overseen, twin_episode

UP = {"delta_xyz": [0, 0, 0.005]}
TWINS = ["twin", "single twin"]
DRIVEN = [BACKEND] + [pytest.param("single franky", marks=pytest.mark.slow)] * (BACKEND == "franky")


@dataclass
class Rig:
    robot: str
    env: RpcClient
    cell: SimulatedCell | None = None

    def __post_init__(self):
        self.arms = ["franka"] if self.robot == "franka" else ["left", "right"]
        self.one, self.other = self.arms[0], self.arms[-1]

    @contextlib.asynccontextmanager
    async def served(self, folder, task_id=1, enabled=True):
        if self.cell:
            self.cell.sim.call("sim.inject", self.one, "mend")
        episode = twin_episode(self.env, folder, task_id, simulated=False, robot=self.robot)
        async with overseen(episode) as robot:
            if enabled:
                await robot.tell("enable_motion")
            yield robot

    def position(self, arm):
        """Where a hand truly is. Only franky-sim can say so apart from the driver."""
        if self.cell:
            return self.cell.sim.call("sim.truth")[arm]["position"]
        return np.array(self.env.call("robot.state")["arms"][arm]["pose"][:3])

    def at_rest(self):
        truth = self.cell.sim.call("sim.truth") if self.cell else {}
        return not any(arm["in_motion"] for arm in truth.values())

    def under_way(self, arm, start):
        if self.cell:
            return np.linalg.norm(self.position(arm) - start) > 0.003
        return len(self.env.call("test.drives")) > 2

    def freeze_camera(self):
        if self.cell:
            self.env.call("test.freeze_camera")
        else:
            self.env.call("test.set", camera_age_s=9)


def hosted_on_own_threads(tools, initialise, host, _, *more):
    initialise(tools, host, ThreadPoolExecutor(8), *more)


@pytest.fixture(scope="module")
def rig(request, tmp_path_factory):
    single = request.param.startswith("single")
    robot = "franka" if single else "dual_franka"
    if request.param in TWINS:
        yield Rig(robot, request.getfixturevalue("single_twin_env" if single else "twin_env"))
        return
    folder = tmp_path_factory.mktemp("cell")
    with (
        simulated_cell(folder, robot, with_robotiq=not single) as cell,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("RPENT_STATE_DIR", str(folder))
        # The servers' shared threads are outside the cell's namespace, and must stay there.
        own_threads = functools.partialmethod(hosted_on_own_threads, HostedTools.__init__)
        patch.setattr(HostedTools, "__init__", own_threads)
        flags = [str(cell.robot_config), f"--robot={robot}"]
        service = Service("env", "tests.support.franky_service", flags, folder / "env.log")
        with contextlib.ExitStack() as stack:
            stack.callback(service.stop)
            yield Rig(robot, service.connect(), cell)


def pose(view, arm):
    values = view["state"][f"{arm}_arm"]["tcp_pose"]
    return np.array(values[:3]), Rotation.from_quat(values[3:])


def assert_stopped(rig, view, *words):
    """The stop is latched for that reason, and the result has the arms where they truly rest."""
    assert all(word in view["state"]["safety"]["stopped"] for word in words), view["state"]
    wait_until(rig.at_rest)
    for arm in rig.arms:
        assert np.linalg.norm(pose(view, arm)[0] - rig.position(arm)) < 0.003


async def assert_waits_for_the_operator(rig, robot, reason):
    with pytest.raises(Refused, match=f"{reason}.*Only the operator"):
        await robot.data("move_delta", arm=rig.one, **UP)
    await robot.tell("clear_stop")
    assert (await robot.result("move_delta", arm=rig.one, **UP))["reached"]


@pytest.mark.parametrize("rig", [*TWINS, *DRIVEN], indirect=True)
class TestEveryRig:
    async def test_nothing_moves_until_the_operator_enables_it(self, rig, tmp_path):
        async with rig.served(tmp_path, enabled=False) as robot:
            with pytest.raises(Refused, match="until the operator enables"):
                await robot.data("move_delta", arm=rig.one, **UP)
            setup, view = (
                await robot.data(f"describe_{rig.robot}_setup"),
                await robot.data("view_env_state"),
            )
        for arm, rest in setup["rest_poses"].items():
            assert np.linalg.norm(rig.position(arm) - rest[:3]) < 0.001
            assert np.linalg.norm(pose(view, arm)[0] - rest[:3]) < 0.001

    @pytest.mark.parametrize(("side", "delta"), [(0, [0, 0, 0.01]), (-1, [0.012, -0.016, 0])])
    async def test_a_small_move_lands_and_the_other_arm_stays(self, rig, tmp_path, side, delta):
        arm = rig.arms[side]
        async with rig.served(tmp_path, task_id=0) as robot:
            start = rig.position(arm)
            aside = {other: rig.position(other) for other in rig.arms if other != arm}
            view = await robot.data("move_delta", arm=arm, delta_xyz=delta)
        assert view["log"]["result"]["reached"]
        assert np.linalg.norm(rig.position(arm) - start - delta) < 0.003
        assert np.linalg.norm(rig.position(arm) - pose(view, arm)[0]) < 0.001
        for other, before in aside.items():
            assert np.linalg.norm(rig.position(other) - before) < 0.0005

    async def test_a_turn_is_about_the_fingertips_and_can_be_undone(self, rig, tmp_path):
        async with rig.served(tmp_path) as robot:
            start, facing = pose(await robot.data("view_env_state"), rig.one)
            view = await robot.data("rotate_delta", arm=rig.one, delta_rpy=[0.1, 0, 0.1])
            give_rad = (await robot.data(f"describe_{rig.robot}_setup"))["give"][1]
            wanted = Rotation.from_euler("xyz", [0.1, 0, 0.1]) * facing
            assert (pose(view, rig.one)[1] * wanted.inv()).magnitude() < 0.015 + give_rad / 2
            assert np.linalg.norm(rig.position(rig.one) - start) < 0.003
            result = await robot.result("recover_joint_posture", return_to_start=False)
            drift = result["joint_health_after"][rig.one]["drift_l2"]
            assert result["reached"] and drift < 0.02 + give_rad

    async def test_a_gripper_closes_on_air_and_opens(self, rig, tmp_path):
        async with rig.served(tmp_path, task_id=0) as robot:
            for arm in rig.arms:
                closed = await robot.result("close_gripper", arm=arm)
                assert closed["opening"] < 0.003 and not closed["holding"]
                view = await robot.data("open_gripper", arm=arm)
                assert view["state"][f"{arm}_arm"]["gripper_open"]

    async def test_a_move_past_a_limit_is_refused_before_it_begins(self, rig, tmp_path):
        async with rig.served(tmp_path, task_id=0) as robot:
            start = rig.position(rig.one)
            for delta, limit in (([0, 0, 0.03], "max_call_m"), ([0, 0, -0.9], "ee_pose_limit")):
                with pytest.raises(Refused, match=limit):
                    await robot.data("move_delta", arm=rig.one, delta_xyz=delta)
        assert np.linalg.norm(rig.position(rig.one) - start) < 0.0005

    async def test_the_operators_stop_ends_a_motion(self, rig, tmp_path):
        async with rig.served(tmp_path) as robot:
            start = rig.position(rig.other)
            far = {"xyz": [0.7, -0.4, 0.2], "step_clip": 0.005, "max_steps": 1000}
            moving = asyncio.create_task(robot.data("move_to", arm=rig.other, **far))
            await until(lambda: rig.under_way(rig.other, start))
            await robot.tell("stop", reason="a hand is in the cell")
            view = await moving
            assert view["log"]["result"]["stop_reason"] == "operator_stop"
            assert_stopped(rig, view, "a hand is in the cell")
            await assert_waits_for_the_operator(rig, robot, "a hand is in the cell")

    async def test_a_pixel_becomes_a_point_on_the_table(self, rig, tmp_path):
        async with rig.served(tmp_path, enabled=False) as robot:
            meta = (await robot.data("view_camera_meta"))["camera_meta"]
            pixel = {"row": meta["height"] // 2, "col": meta["width"] // 2}
            found = await robot.data("back_project", **pixel)
        eye = np.array(meta["extrinsic_cam2world"])[:3, 3]
        wanted = [1, -0.4, 0.75] if rig.robot == "franka" else [1.055, 0.265, 1.05]
        np.testing.assert_allclose(eye, wanted, atol=0.001)
        assert np.linalg.norm(found["world_xyz"] - eye) == pytest.approx(found["depth_m"], rel=0.01)

    async def test_a_frozen_camera_latches_the_stop(self, rig, tmp_path):
        async with rig.served(tmp_path) as robot:
            start = rig.position(rig.one)
            await asyncio.to_thread(rig.freeze_camera)
            with pytest.raises((Refused, Fault), match=r"camera's newest frame is .* s old"):
                await robot.data("move_delta", arm=rig.one, **UP)
            assert "max_camera_age_s" in rig.env.call("safety.status")["stopped"]
        assert rig.at_rest() and np.linalg.norm(rig.position(rig.one) - start) < 0.0005


@pytest.mark.parametrize("rig", DRIVEN, indirect=True)
class TestFrankysFaults:
    async def test_a_reflex(self, rig, tmp_path):
        async with rig.served(tmp_path) as robot:
            rig.cell.sim.call("sim.inject", rig.one, "reflex", 0.003)
            view = await robot.data("move_delta", arm=rig.one, delta_xyz=[0.1, 0, 0])
            result = view["log"]["result"]
            assert result["stop_reason"] == "safety_stop" and 0.001 < result["moved_xyz"][0] < 0.05
            assert_stopped(
                rig, view, f"{rig.one} arm has stopped itself in a reflex", "cartesian_reflex"
            )
            await assert_waits_for_the_operator(rig, robot, "reflex")

    async def test_a_dropped_link(self, rig, tmp_path):
        async with rig.served(tmp_path) as robot:
            start = rig.position(rig.one)
            rig.cell.sim.call("sim.inject", rig.one, "cut_link", 0.003)
            view = await robot.data("move_delta", arm=rig.one, delta_xyz=[-0.1, 0, 0])
            assert view["log"]["result"]["stop_reason"] == "safety_stop"
            assert rig.one in (reason := view["state"]["safety"]["stopped"]) and "cable" in reason
            assert rig.at_rest() and np.linalg.norm(rig.position(rig.one) - start) < 0.05
            with pytest.raises(Fault, match=rf"{rig.one} arm.*cable"):
                await robot.tell("clear_stop")
            assert robot.operator_events()[-1]["kind"] == "stop"
            rig.cell.sim.call("sim.inject", rig.one, "mend")
            await assert_waits_for_the_operator(rig, robot, "link")

    async def test_a_stuck_gripper(self, rig, tmp_path):
        async with rig.served(tmp_path) as robot:
            rig.cell.sim.call("sim.inject", rig.one, "jam_fingers")
            view = await robot.data("close_gripper", arm=rig.one)
            assert view["log"]["result"]["stop_reason"] == "safety_stop"
            assert_stopped(rig, view, f"{rig.one} gripper is stuck at a gap of 0.080 m")
            rig.cell.sim.call("sim.inject", rig.one, "mend")
            await assert_waits_for_the_operator(rig, robot, "stuck")
            assert rig.cell.sim.call("sim.truth")[rig.one]["opening"] > 0.079

    @pytest.mark.skipif(BACKEND == "rlinf", reason="RLinf's controllers are not started again")
    @pytest.mark.slow
    async def test_a_controller_that_dies(self, rig, tmp_path):
        async with rig.served(tmp_path) as robot:
            os.kill(rig.env.call("test.controller", rig.one), signal.SIGKILL)
            await assert_waits_for_the_operator(rig, robot, f"{rig.one} arm's controller")

    @pytest.mark.slow
    async def test_an_arm_that_was_guided_by_hand_moves_on_from_there(self, rig, tmp_path):
        async with rig.served(tmp_path) as robot:
            before = rig.position(rig.other)
            rig.cell.sim.call("sim.inject", rig.other, "guide")
            await until(lambda: np.linalg.norm(rig.position(rig.other) - before) > 0.015)
            rig.env.call("robot.halt")
            guided = rig.position(rig.other)
            await robot.data("move_delta", arm=rig.other, **UP)
        assert np.linalg.norm(rig.position(rig.other) - guided - UP["delta_xyz"]) < 0.003


@pytest.mark.parametrize("rig", [BACKEND], indirect=True)
class TestTwoArms:
    @pytest.mark.slow
    async def test_a_grip_outlasts_a_stop_and_a_new_episode(self, rig, tmp_path):
        robotiq = rig.cell.robotiq
        robotiq.obstacle = 120
        async with rig.served(tmp_path / "first") as robot:
            assert (await robot.result("close_gripper", arm="right"))["holding"]
            await robot.tell("stop", reason="a pause")
        async with rig.served(tmp_path / "second") as robot:
            await robot.data("move_delta", arm="left", **UP)
        assert (robotiq.position, robotiq.goal) == (120, 255)

    @pytest.mark.skipif(BACKEND != "rlinf", reason="it is for `make test-rlinf`")
    async def test_the_loss_of_a_ray_actor_stops_the_other_arm_too(self, rig, tmp_path):
        async with rig.served(tmp_path) as robot:
            start = rig.position("left")
            moving = asyncio.create_task(
                robot.data("move_delta", arm="left", delta_xyz=[0.1, 0, 0])
            )
            await until(lambda: rig.under_way("left", start))
            os.kill(controllers()[NODES[1]], signal.SIGKILL)
            view = await moving
            assert view["log"]["result"]["stop_reason"] == "safety_stop"
            assert_stopped(rig, view, "right arm's controller on Ray node 1")
            with pytest.raises(Fault, match="Start the server again"):
                await robot.tell("clear_stop")
