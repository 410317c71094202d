"""The safety layer with nothing above it: commands go straight to the env's robot."""

import time

import numpy as np
import pytest
from scipy.optimize import minimize

from robots._shared.cell.robot_file import RobotFile, Workspace
from robots._shared.guarded import actions
from rpent.errors import BadInput, Fault, Refused
from rpent.geometry.pose import Pose, turned
from rpent.robot import Setpoint
from tests.support.processes import wait_until
from tests.support.twin_service import ProbedTwin

EXAMPLE = RobotFile.read(None)


@pytest.fixture(scope="module")
def rig():
    return ProbedTwin(EXAMPLE)


@pytest.fixture
def make(rig):
    from robots.dual_franka.env_server import Cell

    cells = []

    def cell(task_id=1, file=EXAMPLE, simulated=True, **limits):
        rig.reset(0)
        rig.simulated = simulated
        file = file.model_copy(update={"safety": file.safety.model_copy(update=limits)})
        cells.append(Cell(rig, file, task_id))
        return cells[-1]

    yield cell
    for each in cells:
        each.robot.guard.close()


def nudge(robot, offset=(0.0, 0.0, 0.0), turn=(0.0, 0.0, 0.0), arm="right"):
    pose = robot.state().arms[arm].pose
    return robot.tick({arm: Setpoint(Pose(pose.position + offset, turned(pose.rotation, turn)))})


def until_refused(robot, message, **step):
    with pytest.raises(Refused, match=message):
        for _ in range(200):
            nudge(robot, **step)


@pytest.mark.parametrize(
    ("step", "limit"),
    [
        ({"offset": [0.031, 0, 0]}, "max_step_m is 0.03"),
        ({"offset": [0.027, 0, 0]}, "max_speed_m_s is 0.25"),
        ({"turn": [0, 0, 0.16]}, "max_step_rad is 0.15"),
        ({"turn": [0, 0, 0.13]}, "max_speed_rad_s is 1.2"),
    ],
)
def test_too_large_a_step_is_refused_by_name_and_not_clipped(make, rig, step, limit):
    with pytest.raises(Refused, match=limit):
        nudge(make().robot, **step)
    assert rig.drives == []


def test_steps_cannot_add_up_to_leave_the_box(make, rig):
    robot = make().robot
    until_refused(robot, "workspace box: x would be 0.24", offset=[-0.01, 0, 0])
    assert 0.25 <= min(drive["right"][0] for drive in rig.drives) < 0.26
    nudge(robot, [0.01, 0, 0])


def test_a_hand_outside_its_box_may_only_come_back(make):
    high = {"ee_pose_limit_max": [[0.8, 0.55, 0.45, 3.15, 3.15, 3.15]] * 2}
    file = EXAMPLE.model_copy(update={"workspace": EXAMPLE.workspace.model_copy(update=high)})
    robot = make(file=file).robot
    with pytest.raises(Refused, match="workspace box: z"):
        nudge(robot, [0, 0, 0.005])
    assert nudge(robot, [0, 0, -0.02]).arms["right"].pose.position[2] < 0.495


def test_the_box_limits_angles_across_the_half_turn(make):
    limits = {
        "ee_pose_limit_min": [[0.25, -0.55, 0.005, 2.9, -0.3, -0.3]] * 2,
        "ee_pose_limit_max": [[0.8, 0.55, 0.7, 3.4, 0.3, 0.3]] * 2,
    }
    file = EXAMPLE.model_copy(update={"workspace": EXAMPLE.workspace.model_copy(update=limits)})
    for sign in (1, -1):
        robot = make(file=file).robot
        until_refused(robot, "workspace box: roll", turn=[sign * 0.05, 0, 0])
        assert 0.15 < abs(robot.state().arms["right"].pose.rotation[1, 2]) < 0.26


def test_travel_adds_up_within_a_call_even_back_and_forth(make):
    robot = make(task_id=0).robot
    with pytest.raises(Refused, match=r"total motion in this call.*max_call_m is 0.02"):
        for count in range(20):
            nudge(robot, [0.008 * (-1) ** count, 0, 0])
    robot.halt()
    nudge(robot, [0.02, 0, 0])


def test_the_arms_keep_their_distance_and_may_part(make, rig):
    robot = make().robot
    until_refused(robot, "min_arm_gap_m is 0.015", offset=[0, 0.02, 0])
    joints = {arm: reading.joints for arm, reading in rig.read().items()}
    assert 0.015 <= robot.guard.kinematics.gap(joints) < 0.05
    assert all(arm.force == 0 for arm in robot.state().arms.values())
    nudge(robot, [0, -0.02, 0])


def with_workspace(**keys):
    workspace = Workspace(**EXAMPLE.workspace.model_dump() | keys)
    return EXAMPLE.model_copy(update={"workspace": workspace})


def test_no_link_enters_a_keep_out_box_and_the_arm_may_leave(make):
    """The box is beside the elbow, far from the hand."""
    post = {"xyz_min": [-0.05, -0.3, 0.6], "xyz_max": [0.15, -0.14, 0.9]}
    robot = make(file=with_workspace(keep_out={"post": post})).robot
    until_refused(robot, r"right arm's link[345] .* keep-out box 'post'", offset=[0, -0.01, 0])
    nudge(robot, [0, 0.01, 0])


def test_the_palm_stays_above_a_table_that_the_file_names(make):
    robot = make(file=with_workspace(table_z=0.45)).robot
    until_refused(robot, "right arm's fingers would go into the table", offset=[0, 0, -0.005])
    for _ in range(7):
        nudge(robot, [0, 0, 0.01])
    until_refused(robot, "right arm's hand would come .* the table, at z 0.45", turn=[0.05, 0, 0])


def test_a_contact_on_a_link_is_felt_and_named(make, rig):
    robot = make().robot
    rig.data.mocap_pos[0] = [0.05, -0.33, 0.62]
    for _ in range(60):
        state = nudge(robot, [0, -0.004, 0]).arms["right"]
        if state.felt:
            break
    ((part, other, force),) = rig.look()["contacts"]
    assert (f"right/{state.touching}", other) == (part, "basket") and "link" in part
    assert state.felt == pytest.approx(force) and not rig.read()["right"].force.any()


def test_the_end_of_a_joints_range_is_refused(make):
    until_refused(make().robot, "end of its reach or of a joint's range", turn=[0, 0.05, 0])


def test_a_wrist_that_keeps_turning_is_refused_before_it_hits_the_forearm(make, rig):
    until_refused(make().robot, "link7 would run into its own link5", turn=[0, 0, -0.1])
    assert rig.look()["contacts"] == []


@pytest.mark.parametrize(
    ("age", "message"),
    [("camera_age_s", "base camera.*max_camera_age_s"), ("state_age_s", "max_state_age_s")],
)
def test_stale_data_latches_the_stop(make, rig, age, message):
    robot = make().robot
    setattr(rig, age, 3.0)
    with pytest.raises(Refused, match=message):
        nudge(robot)
    setattr(rig, age, 0.0)
    with pytest.raises(Refused, match="Only the operator"):
        nudge(robot)
    assert rig.drives == []
    robot.clear_stop()
    nudge(robot)


def test_a_stale_frame_is_not_passed_off_as_new(make, rig):
    robot = make().robot
    rig.camera_age_s = 3.0
    with pytest.raises(Fault, match="base camera"):
        robot.capture(["d455", "base"])


def test_the_watchdog_stops_a_motion_whose_server_falls_silent(make, rig):
    robot = make(watchdog_s=0.2).robot
    nudge(robot, [0.01, 0, 0])
    assert "watchdog_s" in wait_until(lambda: robot.guard.interlock.safety().stopped)
    wait_until(lambda: rig.holds)
    with pytest.raises(Refused, match="watchdog_s"):
        nudge(robot)


def test_a_pause_holds_the_arms_and_gives_the_server_time_until_its_next_step(make, rig):
    robot = make(watchdog_s=0.3).robot
    nudge(robot, [0.01, 0, 0])
    robot.guard.interlock.pause()
    time.sleep(0.6)
    assert rig.holds == 1 and nudge(robot).stopped is None
    assert "watchdog_s" in wait_until(lambda: robot.guard.interlock.safety().stopped)


def test_the_watchdog_leaves_a_resting_robot_and_a_slow_step_alone(make, rig):
    robot = make(watchdog_s=0.5).robot
    rig.pace_s = 0.8
    nudge(robot, [0.01, 0, 0])
    robot.halt()
    time.sleep(0.8)
    assert robot.state().stopped is None


def test_a_policys_20_values_move_each_arm_in_its_own_base_frame(make):
    robot = make().robot
    one = [0.374, 0.01, 0.5, 1, 0, 0, 0, -1, 0]
    for _ in range(10):
        arms = robot.act(np.array([*one, -1, *one, 0.2])).arms
    assert arms["left"].pose.position == pytest.approx([0.384, 0.70, 0.5], abs=0.001)
    assert arms["right"].pose.position == pytest.approx([0.374, 0.01, 0.5], abs=0.001)
    assert (arms["left"].opening, arms["right"].opening) == pytest.approx((0, 0.08), abs=0.002)
    with pytest.raises(Refused, match="max_step_m"):
        robot.act(np.array([*one, 0, 0.6, *one[1:], 0]))
    for bad in ([0.0] * 14, [0.0] * 20, [*one, np.nan, *one, 0]):
        with pytest.raises(BadInput):
            robot.act(np.array(bad))


def test_joints_that_disagree_with_their_pose_are_refused(make, rig):
    robot = make().robot
    action = np.array(robot.relax().action)
    action[actions.WITH_GAPS] += 0.1
    with pytest.raises(Refused):
        robot.act(action)
    assert len(rig.drives) == 1


def test_the_action_log_replays_exactly(make, rig):
    robot = make().robot
    calls = []
    for arm in ("left", "right"):
        calls.append([nudge(robot, [0.02, 0, 0], [0, 0, 0.1], arm).action for _ in range(4)])
        robot.halt()
    calls.append([robot.relax().action for _ in range(3)])
    first, robot = rig.data.qpos.copy(), make().robot
    for call in calls:
        for action in call:
            robot.act(np.array(action))
        robot.halt()
    assert np.array_equal(rig.data.qpos, first)


def test_hardware_starts_disabled_and_has_no_way_to_reset(make, rig):
    cell = make(simulated=False)
    assert not {"env.load", "env.reset"} & set(cell.backend().methods)
    with pytest.raises(Refused, match="disabled until the operator"):
        nudge(cell.robot)
    cell.robot.guard.interlock.enable()
    nudge(cell.robot)
    assert len(rig.drives) == 1


def test_hull_distance_agrees_with_a_general_optimiser():
    from robots._shared.arms.kinematics import hull_distance

    random = np.random.default_rng(0)
    for shift in (0.0, 0.15, 0.3):
        one, other = random.uniform(0, 0.1, (2, 12, 3))
        other += [shift, 0.01, 0]
        sums = [{"type": "eq", "fun": lambda w, n=n: w[n : n + 12].sum() - 1} for n in (0, 12)]
        best = minimize(
            lambda w, a=one, b=other: np.sum((w[:12] @ a - w[12:] @ b) ** 2),
            np.full(24, 1 / 12),
            bounds=[(0, 1)] * 24,
            constraints=sums,
            tol=1e-14,
        )
        assert hull_distance(one, other) == pytest.approx(np.sqrt(best.fun), abs=1e-4)
