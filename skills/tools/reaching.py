"""Tools that bring the hand to any pose without running into the scene."""

from typing import Annotated, Any

import numpy as np

from rpent.arguments import Count, Direction, Number, Xyz, between
from rpent.episode.context import Context
from rpent.errors import Refused
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, vector
from rpent.tool import tool
from skills.manipulation import transfer
from skills.motion import route
from skills.motion.arm import Arm, Motion
from skills.motion.clearance import hand_fit, roomiest_opening
from skills.motion.limits import check_target
from skills.perception.blob import Blob
from skills.perception.survey import Survey, survey
from skills.tools.gripper import check_width
from skills.tools.motion import along_axes, arrival

Standoff = Annotated[Number, between(0, 0.3)]

# A few stray points at a depth edge are not an obstacle.
_STRAY_POINTS = 3
# Anything larger is furniture, which a grasp does not carry away.
_MAX_LOAD_M = 0.35


@tool("moves")
def reach(
    context: Context,
    xyz: Xyz,
    arm: str | None = None,
    approach: Direction | None = None,
    finger_axis: Direction | None = None,
    standoff: Standoff = 0.0,
    width: Number | None = None,
    camera: str | None = None,
    step: Count = -1,
) -> dict[str, Any]:
    """Go to a pose over the top of the scene: rise, travel and turn, then come down.

    The path clears what the depth image shows, with room for a held object. The way down is
    straight, and stops at a firm contact.

    Args:
        xyz: Where the fingertips go, in metres.
        approach: The direction in which the fingers point; [0, 0, -1] is down. Default: as now.
        finger_axis: The direction along which the fingers open. Default: nearest to now.
        standoff: Come down this many metres short of xyz, then go in along the approach.
        width: Set the fingers to this gap on the way, in metres; 0 makes a fist for pushing.
    """
    hand = Arm(context, arm)
    goal = _goal(hand, xyz, approach, finger_axis, standoff)
    check_width(hand, width)
    obstacles = route.without_load(hand, survey(context, context.frame(camera, step)).obstacles)
    outcome = route.attempt(
        lambda: arrival(hand, _come_to(hand, goal, standoff, obstacles, width, np.inf))
    )
    return outcome | {"holding": hand.holding}


@tool("moves")
def grasp(
    context: Context,
    xyz: Xyz,
    arm: str | None = None,
    approach: Direction | None = None,
    finger_axis: Direction | None = None,
    standoff: Standoff = 0.05,
    width: Number | None = None,
    lift: Annotated[Number, between(0, 0.4)] = 0.0,
    camera: str | None = None,
    step: Count = -1,
) -> dict[str, Any]:
    """Take hold at a pose of your choice: a handle, a knob, a plate's edge, a bottle's side.

    It travels as reach does, goes in along the approach, and closes.

    Args:
        xyz: The point that should end up between the fingertips, in metres.
        approach: The direction in which the fingers point; [0, 0, -1] is down. Default: as now.
        finger_axis: The direction along which the fingers close: across the handle.
        standoff: The length of the last straight move, in metres.
        width: The gap of the fingers on the way in, in metres. Default: the one with most room.
        lift: How far to lift afterwards, in metres.
    """
    hand = Arm(context, arm)
    hand.require_empty()
    goal = _goal(hand, xyz, approach, finger_axis, standoff)
    check_width(hand, width)
    scene = survey(context, context.frame(camera, step))
    gap = width or roomiest_opening(
        goal, scene.obstacles, hand.info.max_opening, standoff, hand.info.gripper
    )

    def legs() -> dict[str, Any]:
        _come_to(hand, goal, standoff, scene.obstacles, gap, transfer.CLOSE_ENOUGH_M)
        return transfer.close_and_lift(hand, _thing_at(scene, goal.position), lift, centred=False)

    outcome = route.attempt(legs)
    return outcome | {"holding": hand.holding, "opening": hand.state.opening, "width": gap}


@tool()
def check_pose(
    context: Context,
    xyz: Xyz,
    arm: str | None = None,
    approach: Direction | None = None,
    finger_axis: Direction | None = None,
    standoff: Standoff = 0.05,
    width: Number | None = None,
    camera: str | None = None,
    step: Count = -1,
) -> dict[str, Any]:
    """Tell, without moving, whether a pose is in reach and the hand has room there.

    It counts the depth points in the way of the palm and the fingers, and those between the
    fingers. It does not check the rest of the arm, its joint limits, or what the camera misses.

    Args:
        xyz: Where the fingertips would go, in metres.
        approach: The direction in which the fingers would point. Default: as now.
        finger_axis: The direction along which they would open. Default: nearest to now.
        standoff: Also check this many metres of the way in.
        width: The gap of the fingers, in metres. Default: the one with most room.
    """
    hand = Arm(context, arm)
    check_width(hand, width)
    goal = Pose(vector(xyz), along_axes(hand.pose.rotation, approach, finger_axis))
    try:
        check_target(hand.info, goal.position)
    except Refused as refusal:
        return {"reachable": False, "reason": str(refusal)}
    frame = context.frame(camera, step)
    seen = frame.points[frame.valid]
    seen = seen[np.abs(seen - goal.position).max(axis=1) < 0.17 + standoff]
    points = route.without_load(hand, seen[~frame.on_robot(seen)])
    if width is None:
        width = roomiest_opening(goal, points, hand.info.max_opening, standoff, hand.info.gripper)
    fit = hand_fit(goal, width, points, standoff, hand.info.gripper)
    return {
        "reachable": True,
        "clear": max(fit.palm, fit.fingers) <= _STRAY_POINTS,
        "width": width,
        "points_at_palm": fit.palm,
        "points_at_fingers": fit.fingers,
        "points_between_fingers": fit.between,
    }


def _goal(
    hand: Arm,
    xyz: list[float],
    approach: list[float] | None,
    fingers: list[float] | None,
    standoff: float,
) -> Pose:
    goal = Pose(vector(xyz), along_axes(hand.pose.rotation, approach, fingers))
    check_target(hand.info, goal.position)
    check_target(hand.info, goal.position - standoff * goal.rotation[:, 2], "The standoff point")
    return goal


def _come_to(
    hand: Arm, goal: Pose, standoff: float, obstacles: Array, opening: float | None, within: float
) -> Motion:
    door = goal.moved(-standoff * goal.rotation[:, 2])
    route.travel(hand, door, obstacles, opening)
    if standoff:
        route.leg(hand, "descend", door, route.ARRIVE, within=0.03)
    return route.leg(hand, "approach", goal, transfer.CLOSE_IN, within=within)


def _thing_at(scene: Survey, xyz: Array) -> Blob | None:
    things = [blob for blob in scene.blobs if blob.footprint[1][0] < _MAX_LOAD_M]
    gaps = [float(np.linalg.norm(blob.points - xyz, axis=1).min()) for blob in things]
    return things[int(np.argmin(gaps))] if gaps and min(gaps) < 0.04 else None
