"""Takes hold of an object and sets it down, with no depth and no feeling in the fingers."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rpent.errors import Refused
from rpent.geometry.camera import Frame
from rpent.geometry.pose import Pose, from_yaw_pitch, wrapped
from rpent.geometry.rays import meet_boxes, rays
from rpent.geometry.vectors import UP, Array, length, vector
from skills.manipulation.transfer import CLOSE_ENOUGH_M
from skills.motion.arm import Arm
from skills.motion.limits import check_target
from skills.motion.load import Load
from skills.motion.route import TRAVEL, above, attempt, leg, load_extent, travel
from skills.motion.servo import Servo
from skills.perception.colour.estimate import ObjectEstimate
from skills.perception.colour.regions import Colour
from skills.perception.colour.solid import Solid

_CLOSE_IN = Servo(tolerance=0.002, turn_tolerance=0.1, lead=0.012)
_BURST_STEPS = 5
_LIFT = replace(TRAVEL, tolerance=0.008)
_NOTHING_KNOWN = np.zeros((0, 3))
_DEPTH_M, _ABOVE_SUPPORT_M, _SPARE_M = 0.025, 0.012, 0.035
# Sides that differ by less than this are as good as each other to close on.
_SQUARE_WITHIN_M = 0.008
_INNER_GRID = vector(list(itertools.product(np.linspace(-0.75, 0.75, 7), repeat=3)))
_ENOUGH_POINTS = 15


@dataclass(frozen=True, eq=False)
class Carried:
    """What a hand has closed on."""

    colour: Colour
    points: Array
    """(N, 3) inside the object, in the hand's frame."""
    stood: Array
    """(15,): a box around where it was."""

    def seen_in(self, frame: Frame, hand: Pose) -> bool | None:
        """Whether it has come along with the hand, or None if this frame cannot tell.

        Only those pixels count that would show it now, and would not if it had stayed behind.
        """
        pixels, depths = frame.project(hand.to_world(self.points))
        pixels = np.rint(pixels[depths > 0]).astype(int)
        pixels = pixels[((pixels >= 0) & (pixels < frame.size)).all(axis=1)]
        pixels = pixels[~meet_boxes(frame.origin, rays(frame, pixels), self.stood[None])]
        # Empty fingers close over these pixels, and may have the object's colour.
        clear = pixels[~meet_boxes(frame.origin, rays(frame, pixels), frame.body)]
        pixels = clear if len(clear) >= _ENOUGH_POINTS else pixels
        if len(pixels) < _ENOUGH_POINTS:
            return None
        return bool(self.colour.matches(frame.rgb[*pixels.T]).mean() > 0.5)


def plan_grasp(
    arm: Arm, solid: Solid, yaw: float | None, depth: float | None
) -> tuple[Pose, float]:
    """The pose from above that closes across the object, and its width between the fingers."""
    if yaw is None:
        square = solid.sides[0] - solid.sides[1] < _SQUARE_WITHIN_M
        fits_both = square and solid.sides[0] < arm.info.max_opening - _SQUARE_WITHIN_M
        turn = math.remainder(solid.heading - arm.info.home_yaw, math.pi / (1 + fits_both))
        yaw = wrapped(arm.info.home_yaw + turn * (not solid.round))
    askew = 0.0 if solid.round else yaw - solid.heading
    width = float(solid.sides @ np.abs([math.sin(askew), math.cos(askew)]))
    if width > arm.info.max_opening:
        raise Refused(
            f"The object is about {width:.3f} m across, and the fingers open "
            f"{arm.info.max_opening:g} m. Take it by an edge with move_pose and set_gripper."
        )
    z = max(solid.top - (depth or _DEPTH_M), solid.bottom + min(_ABOVE_SUPPORT_M, solid.height / 2))
    pose = Pose(vector([*solid.centre, max(z, arm.info.low[2])]), from_yaw_pitch(yaw))
    check_target(arm.info, pose.position, "The grasp at")
    return pose, width


def pick(
    arm: Arm,
    seen: ObjectEstimate,
    yaw: float | None,
    depth: float | None,
    lift: float,
    clearance: float,
) -> dict[str, Any]:
    """Travel, take a closer look, descend, close, lift, and look whether the object came too."""
    pose, _ = plan_grasp(arm, seen.solid, yaw, depth)
    report: dict[str, Any] = {"holding": False}

    def legs() -> dict[str, Any]:
        travel(arm, pose, _NOTHING_KNOWN, arm.info.max_opening, seen.solid.top + clearance)
        closer = seen.with_view(arm.context.look(arm.info.camera))
        solid = closer.solid
        goal, width = plan_grasp(arm, solid, yaw, depth)
        report.update(
            grasp_xyz=goal.position, object_xyz=solid.position, n_views=len(closer.outlines)
        )
        opening = min(arm.info.max_opening, width + _SPARE_M)
        travel(arm, goal, _NOTHING_KNOWN, floor=solid.top + min(clearance, 0.025))
        leg(arm, "descend", goal, _CLOSE_IN, opening, within=CLOSE_ENOUGH_M)
        report["holding"] = None
        arm.context.caller.status = "close"
        arm.grip(0.0)
        _note_load(arm, closer)
        leg(arm, "lift", above(arm, lift), _LIFT, within=np.inf)
        report["holding"] = held = _still_carried(arm)
        missed = held is False
        return {"reached": not missed, "stop_reason": "empty_grasp" if missed else "reached"}

    return attempt(legs) | report


def place(arm: Arm, spot: Array, rotation: Array, clearance: float) -> dict[str, Any]:
    """Carry the load across, lower its foot to `spot`, let go and rise."""
    foot = np.zeros(3) if arm.hand.load is None else rotation @ arm.hand.load.foot
    goal = Pose(spot - foot + 0.003 * UP, rotation)
    goal.position[2] = max(goal.position[2], arm.info.low[2])
    check_target(arm.info, goal.position, "The hand's place at")
    hang = 0.01 if arm.hand.load is None else load_extent(arm, rotation)[0]

    def legs() -> dict[str, Any]:
        travel(arm, goal, _NOTHING_KNOWN, floor=spot[2] + hang + clearance)
        if _still_carried(arm) is False:
            return {"reached": False, "stop_reason": "dropped"}
        _lower(arm, goal)
        gap = max(0.0, float(arm.pose.position[2] + foot[2] - spot[2]))
        arm.context.caller.status = "release"
        arm.grip(arm.info.max_opening)
        leg(arm, "retreat", above(arm, 0.06), TRAVEL, within=np.inf)
        return {"reached": True, "stop_reason": "reached", "drop_m": gap}

    return attempt(legs) | {"released": bool(arm.hand.opening)}


def _lower(arm: Arm, goal: Pose) -> None:
    """With no sense of force, a load has touched down when the hand slows."""
    burst, fastest = replace(_CLOSE_IN, max_steps=_BURST_STEPS), 0.0
    while True:
        before = length(goal.position - arm.pose.position)
        motion = leg(arm, "descend", goal, burst, within=np.inf)
        gained = before - motion.distance
        if motion.reached or gained < max(_CLOSE_IN.tolerance / 2, fastest / 4):
            return
        fastest = max(fastest, gained)


def _note_load(arm: Arm, seen: ObjectEstimate) -> None:
    """Closing has centred the object between the fingers."""
    solid, box = seen.solid, seen.solid.box
    foot = arm.pose.to_local(vector([*solid.centre, solid.bottom]))
    inside = arm.pose.to_local(box[:3] + _INNER_GRID * box[3:6] @ box[6:].reshape(3, 3).T)
    load = arm.hand.load = Load(foot * [1, 0, 1], math.hypot(*solid.sides) / 2, solid.height)
    carried = seen.colour and Carried(seen.colour, inside - foot * [0, 1, 0], box)
    arm.context.episode.scratch[f"carried/{arm.name}"] = load, carried


def _still_carried(arm: Arm) -> bool | None:
    """Look at the hand, and forget a load that is not in it. None if the image cannot tell."""
    load, carried = arm.context.episode.scratch.get(f"carried/{arm.name}", (None, None))
    if carried is None or load is not arm.hand.load:
        return None
    seen: bool | None = carried.seen_in(arm.context.look(arm.info.camera), arm.pose)
    if seen is False:
        arm.hand.load = None
    return seen
