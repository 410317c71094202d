"""Tools that bring the hand to any pose without running into the scene."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from rpent.arguments import Count, Direction, Number, Xyz, between
from rpent.episode.context import Context
from rpent.errors import Refused
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import vector
from rpent.tool import tool
from skills.manipulation import holding
from skills.motion.arm import Arm, Motion
from skills.motion.clearance import hand_fit
from skills.motion.collision import Blocked
from skills.motion.limits import check_target
from skills.motion.planner import Planner, Route, run
from skills.motion.reaching import nearest_clear, roomiest_gap, way_to
from skills.motion.route import TRAVEL, above, attempt, leg, without_load
from skills.perception.pixels import require_depth
from skills.perception.scene.senses import look, scene_of, senses_of
from skills.tools.gripper import check_width
from skills.tools.motion import along_axes, arrival
from skills.tools.outcome import observed

Standoff = Annotated[Number, between(0, 0.3)]

# An approach that ends this near its goal still grasps.
_CLOSE_ENOUGH_M = 0.015


@tool("moves")
@observed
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
    """Go to a pose by a path that keeps the whole arm and its load clear of the scene.

    It refuses if there is none. The last move is straight, and stops at a firm contact.

    Args:
        xyz: Where the fingertips go, in metres.
        approach: The direction in which the fingers point; [0, 0, -1] is down. Default: as now.
        finger_axis: The direction along which the fingers open. Default: nearest to now.
        standoff: Stop this many metres short of xyz, then go in along the approach.
        width: Set the fingers to this gap on the way, in metres; 0 makes a fist for pushing.
    """
    hand = Arm(context, arm)
    goal = _goal(hand, xyz, approach, finger_axis, standoff)
    check_width(hand, width)
    _look_with(context, camera, step)
    route = _route(Planner.now(hand, width), goal, standoff)
    outcome = attempt(lambda: arrival(hand, _come_to(hand, route, width, np.inf)))
    return outcome | {"holding": hand.holding}


@tool("moves")
@observed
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
    _look_with(context, camera, step)
    gap = width or roomiest_gap(Planner.now(hand), goal, standoff)
    route = _route(Planner.now(hand, gap), goal, standoff)

    def legs() -> dict[str, Any]:
        _come_to(hand, route, gap, _CLOSE_ENOUGH_M)
        context.caller.status = "close"
        hand.grip(0.0)
        if not hand.holding:
            return {"stop_reason": "empty_grasp"}
        holding.take_nearest(hand, senses_of(context).scene)
        if lift:
            leg(hand, "lift", above(hand, lift), replace(TRAVEL, tolerance=0.015), within=0.03)
            holding.measure_load(hand)
        return {"stop_reason": "reached" if hand.holding else "dropped"}

    return attempt(legs) | {"holding": hand.holding, "opening": hand.state.opening, "width": gap}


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
    """Tell, without moving, whether the whole arm and its load can get to a pose.

    `reachable` is about the arm's limits, and `clear` also about everything that the cameras have
    seen. If it is not clear, `blocked_by` says why, and `nearest` is a pose that is.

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
        return {"reachable": False, "clear": False, "reason": str(refusal)}
    senses = senses_of(context)
    if senses.in_motion:
        raise Refused("The robot is moving. Call check_pose when the motion has ended.")
    with senses.lock:
        _look_with(context, camera, step)
        if width is None:
            free = roomiest_gap(Planner.now(hand), goal, standoff)
            width = hand.state.opening if hand.holding else free
        planner = Planner.now(hand, width)
        found = way_to(planner, goal, standoff, may_touch=False)
        result: dict[str, Any] = {"reachable": True, "clear": True, "width": width}
        if isinstance(found, Blocked):
            result |= {"reachable": found.xyz is not None, "clear": False, "reason": str(found)}
            result["blocked_by"] = found.report()
            pose = nearest_clear(planner, goal, standoff)
            result["nearest"] = pose and {
                "xyz": pose.position,
                "approach": pose.rotation[:, 2],
                "finger_axis": pose.rotation[:, 1],
            }
    frame = context.frame(camera, step)
    seen = frame.points[frame.valid]
    seen = seen[np.abs(seen - goal.position).max(axis=1) < 0.17 + standoff]
    points = without_load(hand, seen[~frame.on_robot(seen)])
    fit = hand_fit(goal, width, points, standoff, hand.info.gripper)
    return result | {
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


def _look_with(context: Context, camera: str | None, step: int) -> None:
    """The scene model has the earlier steps already. It gains the named camera's present view."""
    require_depth(context.frame(camera, step))
    scene_of(context)
    if camera is not None:
        look(context, [camera])


def _route(planner: Planner, goal: Pose, standoff: float) -> Route:
    found = way_to(planner, goal, standoff, may_touch=True)
    if isinstance(found, Blocked):
        raise Refused(f"{found} Nothing moved. check_pose offers the nearest pose that works.")
    return found


def _come_to(hand: Arm, route: Route, opening: float | None, within: float) -> Motion:
    *before, last = route.legs
    run(hand, replace(route, legs=before), opening)
    return leg(hand, "approach", last.goal, last.servo, opening, within=within)
