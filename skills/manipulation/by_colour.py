"""Gives the shared pick and place their measurements, with no depth and no sense of touch."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rpent.errors import Refused
from rpent.geometry.camera import Frame
from rpent.geometry.hull import Hull
from rpent.geometry.pose import Pose, from_yaw_pitch, wrapped, yaw_of
from rpent.geometry.rays import meet_boxes, rays
from rpent.geometry.vectors import UP, Array, length, vector
from skills.manipulation.delivery import Delivery
from skills.manipulation.destination import Destination
from skills.manipulation.picking import GraspOptions, Pick, Plan
from skills.manipulation.placing import Place
from skills.manipulation.sites import Site
from skills.motion.arm import Arm
from skills.motion.limits import check_target
from skills.motion.load import Load
from skills.motion.route import attempt, leg, load_extent, travel
from skills.motion.servo import Servo
from skills.perception.colour.estimate import ObjectEstimate
from skills.perception.colour.regions import Colour
from skills.perception.colour.solid import CIRCLE, SQUARE, Solid
from skills.perception.scene.model import Scene
from skills.perception.scene.senses import senses_of
from skills.perception.scene.target import Target
from skills.perception.scene.thing import Thing

_BURST = Servo(tolerance=0.002, turn_tolerance=0.1, lead=0.012, max_steps=5)
_FINGERTIPS = Load(np.zeros(3), 0.005, 0.005)
_NOT_SENSED = ("id", "opening")
_NOTHING_KNOWN = np.zeros((0, 3))
_DEPTH_M, _ABOVE_SUPPORT_M = 0.025, 0.012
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


class _Pick(Pick):
    """The shared pick, which looks by colour."""

    # A miss may have moved the object, and only the caller can point it out again.
    tries = 1

    def __init__(
        self, arm: Arm, seen: ObjectEstimate, options: GraspOptions, clearance: float
    ) -> None:
        scene = _scene_of(arm, seen.solid)
        super().__init__(arm, scene, Target(seen.solid.position, scene.things[0]), options)
        self._seen, self._clearance, self._asked = seen, clearance, options
        self._hover = plan_grasp(arm, seen.solid, options.yaw, options.depth)[0]
        self.held: bool | None = False

    def _look_closer(self, *, always: bool) -> None:
        arm, asked = self._arm, self._asked
        height = self._seen.solid.top + self._clearance
        travel(arm, self._hover, _NOTHING_KNOWN, arm.info.max_opening, height)
        self._seen = self._seen.with_view(arm.context.look(arm.info.camera))
        self._report["n_views"], solid = len(self._seen.outlines), self._seen.solid
        self._scene = _scene_of(arm, solid)
        self._target = Target(solid.position, self._scene.things[0])
        pose = plan_grasp(arm, solid, asked.yaw, asked.depth)[0]
        depth = float(solid.top - pose.position[2])
        self._options = replace(asked, yaw=yaw_of(pose.rotation), depth=depth)

    def _note_load(self, thing: Thing, plan: Plan) -> None:
        super()._note_load(thing, plan)
        arm, seen, box, self.held = self._arm, self._seen, self._seen.solid.box, None
        inside = arm.pose.to_local(box[:3] + _INNER_GRID * box[3:6] @ box[6:].reshape(3, 3).T)
        # Closing has centred the object between the fingers.
        centred = inside - inside.mean(axis=0) * [0, 1, 0]
        carried = seen.colour and Carried(seen.colour, centred, box)
        arm.context.episode.scratch[f"carried/{arm.name}"] = arm.hand.load, carried

    def _has_risen(self, thing: Thing, width: float) -> bool:
        self.held = _still_carried(self._arm)
        return self.held is not False


class _Place(Place):
    """The shared place, for a hand that feels neither its load nor a touch."""

    def __init__(self, arm: Arm, spot: Array, rotation: Array) -> None:
        scene = senses_of(arm.context).scene = Scene()
        super().__init__(arm, Destination(scene, Target(spot), None, UP, spot=True), rotation)
        self._spot, self._load = spot, arm.hand.load or _FINGERTIPS

    def _still_held(self) -> bool:
        return _still_carried(self._arm) is not False

    def _lower(self, plan: Delivery, site: Site) -> Delivery:
        """A load has touched down when the hand slows."""
        arm, goal, fastest = self._arm, plan.release, 0.0
        while True:
            before = length(goal.position - arm.pose.position)
            motion = leg(arm, "set down", goal, _BURST, within=np.inf)
            gained = before - motion.distance
            if motion.reached or gained < max(_BURST.tolerance / 2, fastest / 4):
                return plan
            fastest = max(fastest, gained)

    def _floor(self, plan: Delivery) -> float:
        return float(self._spot[2])

    def _check(self, plan: Delivery, site: Site, lay: Pose) -> bool | None:
        return None


def pick(
    arm: Arm,
    seen: ObjectEstimate,
    yaw: float | None,
    depth: float | None,
    lift: float,
    clearance: float,
) -> dict[str, Any]:
    """Take a closer look from `clearance` above the object, and pick it from above."""
    picking = _Pick(arm, seen, GraspOptions(yaw, None, depth, lift), clearance)
    result = {key: value for key, value in picking.run().items() if key not in _NOT_SENSED}
    return result | {"reached": result["stop_reason"] == "reached", "holding": picking.held}


def place(arm: Arm, spot: Array, rotation: Array, clearance: float) -> dict[str, Any]:
    """Carry the load across at `clearance` above `spot`, and set its foot down there."""
    foot = np.zeros(3) if arm.hand.load is None else rotation @ arm.hand.load.foot
    goal = Pose(spot - foot + 0.003 * UP, rotation)
    goal.position[2] = max(goal.position[2], arm.info.low[2])
    check_target(arm.info, goal.position, "The hand's place at")
    hang = 0.01 if arm.hand.load is None else load_extent(arm, rotation)[0]

    def legs() -> dict[str, Any]:
        travel(arm, goal, _NOTHING_KNOWN, floor=spot[2] + hang + clearance)
        result = _Place(arm, spot, rotation).run()
        return result | {"reached": result["stop_reason"] == "reached"}

    return attempt(legs) | {"released": bool(arm.hand.opening), "holding": arm.felt_holding}


def _scene_of(arm: Arm, solid: Solid) -> Scene:
    """Make a solid the whole scene. Nothing would tell when an earlier one had moved."""
    box = solid.box
    outline = CIRCLE if solid.round else SQUARE
    corners = vector([[*xy, z] for xy in outline for z in (-1, 1)]) * box[3:6]
    points = Hull(box[:3] + corners @ box[6:].reshape(3, 3).T).surface(0.002)
    scene = senses_of(arm.context).scene = Scene.of_one(points)
    return scene


def _still_carried(arm: Arm) -> bool | None:
    """Look at the hand, and forget a load that is not in it. None if the image cannot tell."""
    load, carried = arm.context.episode.scratch.get(f"carried/{arm.name}", (None, None))
    if carried is None or load is not arm.hand.load:
        return None
    seen: bool | None = carried.seen_in(arm.context.look(arm.info.camera), arm.pose)
    if seen is False:
        arm.hand.load = None
    return seen
