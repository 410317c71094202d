"""Tools that move the hand."""

from typing import Annotated, Any

import numpy as np

from rpent.arguments import Angle, Count, Direction, Grip, Number, Quaternion, Xyz, between
from rpent.episode.context import Context
from rpent.errors import BadInput
from rpent.geometry import pose as poses
from rpent.geometry.pose import Pose, pitch_of, turned, with_yaw, wrapped, yaw_of
from rpent.geometry.vectors import UP, Array, length, unit, vector
from rpent.tool import tool
from skills.motion.arm import Arm, Motion
from skills.motion.limits import check_target
from skills.motion.servo import Servo
from skills.tools.outcome import observed

Steps = Annotated[Count, between(1, 1000)]
Tolerance = Annotated[Number, between(0.0005, 0.1)]
TurnTolerance = Annotated[Number, between(0.002, 1)]
Lead = Annotated[Number, between(0.001, 0.2)]
TurnStep = Annotated[Number, between(0.002, 1)]
Scale = Annotated[Number, between(0.005, 1)]
Force = Annotated[Number, between(8, 200)]

# RPent divides a position error by `action_scale`, and its controller multiplies by this.
_RPENT_SCALE = 0.05
# The hand turns by about a fifth of its setpoint's lead in one step.
_TURN_LEAD_PER_STEP = 5.0
_X_AXIS = vector([1, 0, 0])


@tool("moves")
@observed
def move_to(
    context: Context,
    xyz: Xyz,
    arm: str | None = None,
    gripper: Grip = 0,
    target_yaw: Angle | None = None,
    tol: Tolerance = 0.012,
    step_clip: Lead = 0.025,
    max_steps: Steps = 80,
    max_force: Force | None = None,
    yaw_step_clip: TurnStep = 0.1,
    action_scale: Scale = _RPENT_SCALE,
) -> dict[str, Any]:
    """Move the fingertips in a straight line, keeping the orientation and the grip.

    It does not avoid obstacles: it pushes them until it stalls or meets the force limit.
    `stop_reason` is reached, stalled, force_limit, max_steps, task_solved or stopped.

    Args:
        xyz: The target [x, y, z] in metres, in the world frame.
        target_yaw: Also turn to this heading, in radians. At 0 the fingers open along y.
        tol: How near counts as reached, in metres.
        step_clip: How far the setpoint leads the hand, in metres. Less is slower and gentler.
        max_steps: The most control steps to use.
        max_force: Stop at this force in newtons; 15 stops at a touch. Default: the arm's limit.
        yaw_step_clip: About how many radians to turn in a step.
        action_scale: RPent's divisor of step_clip. Leave it.
    """
    hand = Arm(context, arm)
    rotation = _oriented(hand.pose.rotation, target_yaw, None)
    lead = step_clip * _RPENT_SCALE / action_scale
    servo = Servo(tol, 0.05, lead, _TURN_LEAD_PER_STEP * yaw_step_clip, max_steps, max_force)
    motion = _go(hand, Pose(vector(xyz), rotation), servo, gripper)
    return arrival(hand, motion) | {"target_xyz": xyz, "max_steps": max_steps}


@tool("moves")
@observed
def move_pose(
    context: Context,
    xyz: Xyz,
    arm: str | None = None,
    approach: Direction | None = None,
    finger_axis: Direction | None = None,
    quat: Quaternion | None = None,
    target_pitch: Angle | None = None,
    target_yaw: Angle | None = None,
    gripper: Grip = 0,
    tol: Tolerance = 0.012,
    ori_tol: TurnTolerance = 0.05,
    step_clip: Lead = 0.02,
    max_steps: Steps = 150,
    max_force: Force | None = None,
    pitch_step: TurnStep = 0.08,
    yaw_step: TurnStep = 0.08,
    action_scale: Scale = _RPENT_SCALE,
) -> dict[str, Any]:
    """Move the fingertips in a straight line while turning the hand to any orientation.

    Give the orientation in one way: approach and finger_axis, or quat, or target_pitch and
    target_yaw. What you leave out stays as it is. It stops for the same reasons as move_to.

    Args:
        xyz: The target [x, y, z] in metres, in the world frame.
        approach: The direction in which the fingers point; [0, 0, -1] is straight down.
        finger_axis: The direction along which the fingers open, of either sign.
        quat: The hand's orientation [x, y, z, w], as the state reports it.
        target_pitch: The tilt about world x in radians: 0 points down, 1.57 along +y.
        target_yaw: The heading in radians. At 0 the fingers open along y.
        tol: How near counts as reached, in metres.
        ori_tol: The same for the orientation, in radians.
        step_clip: How far the setpoint leads the hand, in metres. Less is slower and gentler.
        max_steps: The most control steps to use.
        max_force: Stop at this force in newtons; 15 stops at a touch. Default: the arm's limit.
        pitch_step: About how many radians to turn in a step. The lesser of the two is used.
        yaw_step: See pitch_step.
        action_scale: RPent's divisor of step_clip. Leave it.
    """
    hand = Arm(context, arm)
    ways = [(approach, finger_axis), (quat,), (target_pitch, target_yaw)]
    if sum(any(value is not None for value in way) for way in ways) > 1:
        raise BadInput(
            "move_pose: give approach and finger_axis, or quat, or target_pitch and target_yaw, "
            "not a mix."
        )
    if quat is not None:
        rotation = Pose.from_quat(xyz, quat).rotation
    elif approach or finger_axis:
        rotation = along_axes(hand.pose.rotation, approach, finger_axis)
    else:
        rotation = _oriented(hand.pose.rotation, target_yaw, target_pitch)
    lead = step_clip * _RPENT_SCALE / action_scale
    turn_lead = _TURN_LEAD_PER_STEP * min(pitch_step, yaw_step)
    servo = Servo(tol, ori_tol, lead, turn_lead, max_steps, max_force)
    motion = _go(hand, Pose(vector(xyz), rotation), servo, gripper)
    return arrival(hand, motion) | {
        "final_angle_rad": motion.angle,
        "final_pitch": pitch_of(hand.pose.rotation),
        "final_yaw": yaw_of(hand.pose.rotation),
    }


@tool("moves")
@observed
def rotate_wrist(
    context: Context,
    arm: str | None = None,
    target_yaw: Angle | None = None,
    delta_yaw: Angle | None = None,
    gripper: Grip = 0,
    max_steps: Steps = 40,
    tol: TurnTolerance = 0.02,
    step_clip: TurnStep = 0.1,
) -> dict[str, Any]:
    """Turn the hand about the vertical, the short way round, keeping the fingertips in place.

    Args:
        target_yaw: The heading to turn to, in radians. At 0 the fingers open along y.
        delta_yaw: Or the angle to turn by, anticlockwise from above, up to 3.14 either way.
        max_steps: The most control steps to use.
        tol: How near counts as reached, in radians.
        step_clip: About how many radians to turn in a step.
    """
    servo = Servo(0.005, tol, 0.05, _TURN_LEAD_PER_STEP * step_clip, max_steps)
    return _rotate(Arm(context, arm), "yaw", target_yaw, delta_yaw, servo, gripper)


@tool("moves")
@observed
def rotate_pitch(
    context: Context,
    arm: str | None = None,
    target_pitch: Angle | None = None,
    delta_pitch: Angle | None = None,
    gripper: Grip = 0,
    max_steps: Steps = 40,
    tol: TurnTolerance = 0.02,
    step_clip: TurnStep = 0.1,
) -> dict[str, Any]:
    """Tilt the hand about world x, keeping the fingertips in place.

    Args:
        target_pitch: The tilt to reach, in radians: 0 points down, 1.57 along +y.
        delta_pitch: Or the angle to tilt by, up to 3.14 either way.
        max_steps: The most control steps to use.
        tol: How near counts as reached, in radians.
        step_clip: About how many radians to turn in a step.
    """
    servo = Servo(0.005, tol, 0.05, _TURN_LEAD_PER_STEP * step_clip, max_steps)
    return _rotate(Arm(context, arm), "pitch", target_pitch, delta_pitch, servo, gripper)


def _go(hand: Arm, goal: Pose, servo: Servo, gripper: int) -> Motion:
    check_target(hand.info, goal.position)
    return hand.move(goal, servo, hand.opening_for(gripper))


def move_by(hand: Arm, goal: Pose, servo: Servo | None = None, gripper: int = 0) -> dict[str, Any]:
    """Every robot's relative moves. By default they are slow and exact.

    An overshoot would count against a guard's cap on a call's travel. A compliant arm needs a lead
    to move at all, and comes less near.
    """
    start, (give_m, give_rad) = hand.pose, hand.info.give
    distance, angle = start.apart_from(goal)
    leads = max(0.005, distance / 4) + give_m, max(0.04, angle / 4) + give_rad
    servo = servo or Servo(0.001 + give_m / 4, 0.005 + give_rad / 2, *leads, max_steps=200)
    motion = hand.move(goal, servo, hand.opening_for(gripper))
    moved = {"moved_xyz": hand.pose.position - start.position, "final_angle_rad": motion.angle}
    return arrival(hand, motion) | {"arm": hand.name} | moved


def arrival(hand: Arm, motion: Motion) -> dict[str, Any]:
    """The result of a move."""
    where = {"final_eef_pos": hand.pose.position, "final_dist_m": motion.distance}
    return motion.report() | where | {"holding": hand.felt_holding}


def _rotate(
    hand: Arm, name: str, target: float | None, delta: float | None, servo: Servo, gripper: int
) -> dict[str, Any]:
    if (target is None) == (delta is None):
        raise BadInput(f"Give either target_{name} or delta_{name}, in radians.")
    if delta is not None and abs(delta) > np.pi + 0.002:
        raise BadInput(f"delta_{name}={delta:g} is over half a turn. Give -3.14 to 3.14 radians.")
    measure, axis = (yaw_of, UP) if name == "yaw" else (pitch_of, _X_AXIS)
    start = hand.pose
    before = measure(start.rotation)
    after = wrapped(before + (delta or 0.0) if target is None else target)
    goal = Pose(start.position, turned(start.rotation, axis * wrapped(after - before)))
    motion = hand.move(goal, servo, hand.opening_for(gripper))
    final = measure(hand.pose.rotation)
    angles = {f"start_{name}": before, f"target_{name}": after, f"final_{name}": final}
    return motion.report() | angles | {"final_err": wrapped(after - final)}


def _oriented(rotation: Array, yaw: float | None, pitch: float | None) -> Array:
    if yaw is not None and pitch is not None:
        return poses.from_yaw_pitch(yaw, pitch)
    if yaw is not None:
        return with_yaw(rotation, yaw)
    if pitch is not None:
        return turned(rotation, _X_AXIS * wrapped(pitch - pitch_of(rotation)))
    return rotation


def along_axes(now: Array, approach: list[float] | None, fingers: list[float] | None) -> Array:
    """The hand's rotation nearest to `now` that has the given axes."""
    rotation = now if approach is None else poses.pointed(now, vector(approach))
    if fingers is None:
        return rotation
    if length(np.cross(rotation[:, 2], unit(vector(fingers)))) < 0.2:
        raise BadInput(f"finger_axis {fingers} runs along the approach. Give one across it.")
    return poses.nearer_twin(poses.from_axes(rotation[:, 2], vector(fingers)), rotation)
