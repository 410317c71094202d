"""Tools that move things which stay attached or slide: drawers, knobs, doors and plates."""

import math
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from rpent.arguments import Angle, Direction, Grip, Number, Xyz, between
from rpent.episode.context import Context
from rpent.geometry.pose import Pose, turned
from rpent.geometry.vectors import UP, length, unit, vector
from rpent.tool import tool
from skills.motion.arm import Arm
from skills.motion.limits import check_target
from skills.motion.servo import Servo
from skills.tools.motion import Force, Lead, arrival
from skills.tools.outcome import observed

# An arc is followed in legs no longer than these.
_LEG_RAD, _LEG_M = 0.15, 0.025


@tool("moves")
@observed
def push(
    context: Context,
    direction: Direction,
    distance: Annotated[Number, between(0.001, 0.6)],
    arm: str | None = None,
    gripper: Grip = 0,
    max_force: Force = 70,
    step_clip: Lead = 0.04,
) -> dict[str, Any]:
    """Push or pull along a line from where the hand is, for a distance or until it is blocked.

    For a drawer, a `stop_reason` of stalled or force_limit after most of the way means that it is
    at its end. `moved_m` is how far the hand went.

    Args:
        direction: Which way, as a vector of any length.
        distance: How far at most, in metres.
        max_force: Stop at this force in newtons; 15 stops at a touch.
        step_clip: How far the setpoint leads the hand, in metres. Less is slower and gentler.
    """
    hand, way = Arm(context, arm), unit(vector(direction))
    start = hand.pose
    goal = start.moved(distance * way)
    check_target(hand.info, goal.position, "The end of the push at")
    servo = Servo(min(0.005, distance / 2), 0.2, step_clip, max_steps=600, max_force=max_force)
    motion = hand.move(goal, servo, hand.opening_for(gripper))
    return arrival(hand, motion) | {"moved_m": (hand.pose.position - start.position) @ way}


@tool("moves")
@observed
def move_arc(
    context: Context,
    angle: Angle,
    arm: str | None = None,
    pivot: Xyz | None = None,
    axis: Direction | None = None,
    turn_hand: bool = True,
    max_force: Force = 70,
) -> dict[str, Any]:
    """Swing the hand about an axis, to turn a knob or to open or close a door.

    `turned_rad` is how far it got.

    Args:
        angle: In radians, anticlockwise as seen from the tip of the axis.
        pivot: A point on the axis, like a door's hinge, in metres. Default: the fingertips.
        axis: The axis's direction. Default: straight up.
        turn_hand: Turn the hand with the arc, as when holding a handle. Off when just pushing.
        max_force: Stop at this force in newtons.
    """
    hand = Arm(context, arm)
    start, about = hand.pose, UP if axis is None else unit(vector(axis))
    centre = start.position if pivot is None else vector(pivot)
    spoke = start.position - centre
    radius = length(np.cross(about, spoke))
    count = max(1, math.ceil(abs(angle) * max(1 / _LEG_RAD, radius / _LEG_M)))
    poses = []
    for turn in np.linspace(0, angle, count + 1)[1:]:
        swing = turned(np.eye(3), about * turn)
        poses.append(
            Pose(centre + swing @ spoke, swing @ start.rotation if turn_hand else start.rotation)
        )
        check_target(hand.info, poses[-1].position, "The arc's point")

    last = Servo(0.008, 0.06, max_force=max_force)
    passing = replace(last, tolerance=0.016, turn_tolerance=_LEG_RAD)
    done, peak, held = 0, 0.0, hand.holding
    for pose in poses:
        motion = hand.move(pose, last if pose is poses[-1] else passing)
        peak = max(peak, motion.peak_force or 0.0)
        if held and not hand.holding and motion.stop_reason in ("reached", "stalled"):
            motion = replace(motion, stop_reason="dropped", blocked=None)
        if motion.stop_reason != "reached":
            break
        done += 1
    distance = length(poses[-1].position - hand.pose.position)
    motion = replace(motion, distance=distance, reached=done == count)
    if motion.peak_force is not None:
        motion = replace(motion, peak_force=peak)
    return arrival(hand, motion) | {"turned_rad": angle * done / count}
