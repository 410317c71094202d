"""The dual Franka's tools on the twin, over MCP."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.handoff import trial
from robots._shared.cell.names import CAMERAS
from rpent.errors import BadInput, Refused
from rpent.geometry.pose import Pose, turn_between, turned
from rpent.geometry.vectors import capped, unit
from rpent.records.run import Run
from rpent.robot import Setpoint
from rpent.rpc.remote_robot import RemoteRobot
from skills.motion.load import Load
from tests.support.twin import attached_episode, overseen, twin


def pose(view, arm):
    values = view["state"][f"{arm}_arm"]["tcp_pose"]
    return np.array(values[:3]), Rotation.from_quat(values[3:])


async def objects(robot):
    """The basket, then the pieces, the widest first."""
    seen = (await robot.data("view_height_map", size=2))["objects"]
    return sorted(seen, key=lambda thing: -thing["size"][1])


@pytest.mark.parametrize(("arm", "other"), [("left", "right"), ("right", "left")])
async def test_small_moves_land_within_3_mm_and_the_other_arm_stays(twin_env, tmp_path, arm, other):
    async with twin(twin_env, tmp_path, task_id=0) as robot:
        first = view = await robot.data("view_env_state")
        for delta in (
            [0.02, 0, 0],
            [0, -0.02, 0],
            [0, 0, -0.02],
            [-0.01, 0.01, 0.01],
            [0, 0.002, 0],
        ):
            before, view = view, await robot.data("move_delta", arm=arm, delta_xyz=delta)
            assert view["log"]["result"]["reached"]
            assert np.linalg.norm(pose(view, arm)[0] - pose(before, arm)[0] - delta) < 0.003
        for rpy in ([0.15, 0, 0], [0, -0.15, 0], [0.05, 0.05, 0.12]):
            before, view = view, await robot.data("rotate_delta", arm=arm, delta_rpy=rpy)
            wanted = Rotation.from_euler("xyz", rpy) * pose(before, arm)[1]
            assert (pose(view, arm)[1] * wanted.inv()).magnitude() < 0.01
            assert np.linalg.norm(pose(view, arm)[0] - pose(before, arm)[0]) < 0.003
        for tool, is_open in (("close_gripper", False), ("open_gripper", True)):
            view = await robot.data(tool, arm=arm)
            assert view["log"]["result"]["reached"]
            assert view["state"][f"{arm}_arm"]["gripper_open"] is is_open
    run = Run(tmp_path)
    for step in run.steps:
        assert np.linalg.norm(pose(step, other)[0] - pose(first, other)[0]) < 0.0002
        assert step["state"][f"{other}_arm"]["gripper_open"]
        # Although no call asked for images.
        assert tuple(run.images(step["step"])) == CAMERAS


async def test_moves_right_at_task_0s_caps_work_in_any_direction_and_posture(twin_env, tmp_path):
    twin_env.call("test.begin", 1, 0, True)
    stretched = Rotation.from_euler("xyz", [np.pi, -0.6, 0.5]).as_matrix()
    robot, random = RemoteRobot(twin_env), np.random.default_rng(0)
    for _ in range(40):
        now = robot.state().arms["right"].pose
        ahead = now.position + capped([0.7, -0.15, 0.5] - now.position, 0.012)
        turn = capped(turn_between(now.rotation, stretched), 0.04)
        robot.tick({"right": Setpoint(Pose(ahead, turned(now.rotation, turn)))})
    robot.halt()
    twin_env.call("test.switch_task", 0)
    async with overseen(attached_episode(twin_env, tmp_path, task_id=0)) as served:
        for _ in range(6):
            way = unit(random.normal(size=3))
            moved = await served.result("move_delta", arm="right", delta_xyz=list(0.02 * way))
            assert np.linalg.norm(moved["moved_xyz"] - 0.02 * way) < 0.003
            rpy = Rotation.from_rotvec(0.15 * way).as_euler("xyz").tolist()
            assert (await served.result("rotate_delta", arm="right", delta_rpy=rpy))["reached"]


async def test_task_0_refuses_more_than_its_caps_through_any_tool(twin_env, tmp_path):
    async with twin(twin_env, tmp_path, task_id=0) as robot:
        point = (await objects(robot))[2]["point"]
        for tool, arguments, limit in [
            ("move_delta", {"delta_xyz": [0.021, 0, 0]}, "max_call_m is 0.02"),
            ("move_delta", {"delta_xyz": [0.02, 0.02, 0]}, "max_call_m is 0.02"),
            ("rotate_delta", {"delta_rpy": [0, 0, 0.16]}, "max_call_rad is 0.15"),
            ("move_to", {"xyz": [0.5, 0, 0.4]}, "max_call_m is 0.02"),
            ("pick", {"point": point}, "max_call_m is 0.02"),
        ]:
            with pytest.raises(Refused, match=limit):
                await robot.data(tool, arm="right", **arguments)
        assert twin_env.call("test.drives") == []
        setup = await robot.data("describe_dual_franka_setup")
        assert (setup["limits"]["max_call_m"], setup["limits"]["max_call_rad"]) == (0.02, 0.15)
        assert "192.0.2" not in str(setup)


async def test_careless_calls_are_refused_before_anything_moves(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        for tool, arguments, message in [
            ("move_delta", {"arm": "both", "delta_xyz": [0, 0, 0.01]}, "Valid: left, right"),
            ("move_delta", {"arm": "left", "delta_xyz": [0, 0, 2]}, "must be in metres"),
            ("move_delta", {"arm": "left", "delta_xyz": [0, 0, -0.6]}, "workspace box: z"),
            ("rotate_delta", {"arm": "left", "delta_rpy": [0, 0, 90]}, "must be in radians"),
            ("open_gripper", {}, "Say which arm: left or right"),
            ("move_to", {"xyz": [0.5, 0, 0.3]}, "Say which arm"),
            ("move_to", {"arm": "left", "xyz": [0.37, 0.15, 0.5]}, "min_arm_gap_m"),
            ("handoff", {}, "Neither hand holds"),
            ("vla_handoff", {"prompt": "x"}, "needs a VLA.*Use handoff"),
        ]:
            with pytest.raises(BadInput, match=message):
                await robot.data(tool, **arguments)
        assert twin_env.call("test.drives") == []


async def test_a_move_to_the_very_edge_of_the_box_is_allowed(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        result = await robot.result("move_to", arm="right", xyz=[0.25, -0.2, 0.5], tol=0.001)
        assert result["reached"]
        assert min(drive["right"][0] for drive in twin_env.call("test.drives")) >= 0.25 - 1e-9


async def test_a_result_carries_the_d455_image_and_names_the_others(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        reply = await robot.client.call("view_env_state")
        assert [image["camera"] for image in reply.data["images"]] == ["d455"]
        assert len(reply.images) == 1
        assert tuple(reply.data["artifacts"]) == CAMERAS
        metas = [await robot.data("view_camera_meta", camera=camera) for camera in CAMERAS]
        assert [meta["camera_meta"]["has_depth"] for meta in metas] == [True, False, True, False]


async def test_both_depth_cameras_locate_a_bowl_within_3_mm(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        x, y, _ = twin_env.call("truth.pieces")["blue_bowl"]["centre"]
        for camera in ("d455", "base"):
            frame = robot.episode.observations.frame(camera)
            row, col = frame.project(np.array([x, y, 0.006]))[0].tolist()
            floor = await robot.data("back_project", row=row, col=col, camera=camera)
            assert np.linalg.norm(np.subtract(floor["world_xyz"], [x, y, 0.006])) < 0.003
            bowl = await robot.data("segment", point=[row, col], camera=camera, target_name="bowl")
            assert np.linalg.norm(np.subtract(bowl["world_xyz"], [x, y, 0.05])) < 0.003
            assert bowl["selection_valid"]
        with pytest.raises(Refused, match="min_valid_depth_pixels"):
            await robot.data(
                "segment", point=[row, col], camera="base", min_valid_depth_pixels=99999
            )


async def test_what_lies_outside_the_validity_box_is_refused(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        behind = robot.episode.observations.frame("d455").project(np.array([-0.1, 0.35, 0]))[0]
        with pytest.raises(Refused, match="localization_validity"):
            await robot.data("back_project", row=behind[0], col=behind[1])
        with pytest.raises(Refused, match="no depth"):
            await robot.data("back_project", row=100, col=100, camera="left_wrist")
        box = robot.episode.scratch["franka/setup"]["localization_validity"]["d455"]
        box["right_base_xyz_max"][1] = 0.4
        with pytest.raises(Refused, match="localization_validity"):
            await robot.data("segment", point=(await objects(robot))[0]["point"])


async def test_recovery_untwists_the_arms_and_keeps_what_they_hold(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        bowl = (await objects(robot))[2]["point"]
        assert (await robot.result("pick", arm="right", point=bowl, lift=0.25))["holding"]
        for turn, status in ((-2.05, "warning"), (-0.25, "critical")):
            view = await robot.data("rotate_delta", arm="left", delta_rpy=[0, 0, turn])
            health = view["state"]["joint_health"]["left"]
            assert health["status"] == status
            assert f"{status}_min_joint_margin" in health["reasons"][-1]

        result = await robot.result("recover_joint_posture", reason="wrist", return_to_start=False)
        assert result["reached"]
        for after in result["joint_health_after"].values():
            assert after["status"] == "ok"
            assert after["drift_l2"] < 0.03
        assert max(p["centre"][2] for p in twin_env.call("truth.pieces").values()) > 0.4

        away = await robot.data("move_delta", arm="left", delta_xyz=[0.1, 0.1, -0.1])
        back = await robot.data("recover_joint_posture")
        assert np.linalg.norm(pose(back, "left")[0] - pose(away, "left")[0]) < 0.004


async def test_the_giver_keeps_its_hold_when_the_taker_closes_on_air(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        await robot.result("pick", arm="right", point=(await objects(robot))[2]["point"])
        hand = robot.episode.scratch["hand/right"]
        hand.load = Load.of(hand.load.shape, hand.load.place.moved([0, 0, 0.09]))
        result = await robot.result("handoff")
        assert (result["stop_reason"], result["held_by"]) == ("empty_grasp", ["right"])


async def test_a_piece_goes_from_right_to_left_to_the_basket_and_is_judged(twin_env, tmp_path):
    twin_env.call("test.begin", 1, 0, True)
    assert await trial(twin_env, 1, tmp_path)
    assert Run(tmp_path).success


@pytest.mark.slow
async def test_every_kind_of_piece_can_be_handed_over(twin_env, tmp_path):
    twin_env.call("test.begin", 1, 0, True)
    await trial(twin_env, 100, tmp_path, whole_desk=True)
    run = Run(tmp_path)
    handoffs = [s["result"] for s in run.steps if s["result"] and s["result"]["name"] == "handoff"]
    assert [(each["from_arm"], each["held_by"]) for each in handoffs] == [("right", ["left"])] * 5


@pytest.mark.slow
async def test_a_spoon_that_slides_out_of_sight_in_the_basket_is_not_misplaced(twin_env, tmp_path):
    twin_env.call("test.begin", 1, 0, True)
    assert await trial(twin_env, 40, tmp_path, whole_desk=True, depth_noise="d455")
    results = [step["result"] for step in Run(tmp_path).steps if step["result"]]
    placed = [result["placed"] for result in results if result["name"] == "place"]
    assert len(placed) == 5 and False not in placed


@pytest.mark.slow
async def test_at_least_18_of_20_layouts_are_solved(twin_env, tmp_path):
    twin_env.call("test.begin", 1, 0, True)
    assert sum([await trial(twin_env, seed, tmp_path / str(seed)) for seed in range(20)]) >= 18
