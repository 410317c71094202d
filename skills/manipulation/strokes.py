"""Moves a part that stays attached: takes hold or makes contact, and follows the part's path."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rpent.body import FINGERS
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import UP, Mask, length, vector
from skills.manipulation.grasps import STANDOFF_M
from skills.manipulation.picking import CLOSE_IN, LIFT
from skills.motion.arm import Arm
from skills.motion.collision import Blocked, least, nearest_part
from skills.motion.planner import TIGHT_M, TOUCHING, Leg, Planner, Route, named, run
from skills.motion.route import FellShort, leg
from skills.motion.servo import Servo
from skills.motion.world import surroundings_of
from skills.perception.scene.senses import senses_of

_FOLLOW = Servo(tolerance=0.014, turn_tolerance=0.2, lead=0.022, max_force=55, brakes=False)
# No camera sees a part's end stop. With this lead a stiff arm meets it below its force limit.
_STIFF_LEAD_M = 0.005
_ROUTES = 10
# A hook comes in over its bar, and is lowered until it rests on it.
_HOOK_OVER_M, _HOOK_OVERLAP_M = 0.008, 0.004
_FEEL = replace(CLOSE_IN, lead=0.012)


@dataclass(frozen=True, eq=False)
class Stroke:
    """One way to move a part. The hand starts at the first pose, and the part follows the rest."""

    technique: str
    """pinch, hook or push."""
    poses: Sequence[Pose]
    opening: float
    """Of the fingers, on the way in."""
    cost: float


@dataclass(frozen=True, eq=False)
class Checked:
    """A stroke with the way to its start, and how many of its poses the arm can take."""

    stroke: Stroke
    there: Route
    count: int


@dataclass(frozen=True)
class Followed:
    """How a stroke ended: at the part's "stop", at its own "end", "slipped" or "missed"."""

    ending: str
    start: Pose
    end: Pose
    """Of the hand, when it last had the part."""


def choose(arm: Arm, strokes: Sequence[Stroke], moving: Mask, enough: int) -> Checked | Blocked:
    """The cheapest of those that get farthest. `moving` marks the obstacles that are the part.

    Poses beyond the first `enough` are a bonus, for a part whose end is not known.
    """
    obstacles = senses_of(arm.context).scene.obstacles()
    still, planner = surroundings_of(arm.context, arm.name, obstacles[~moving]), Planner.now(arm)
    starts, gaps = (
        vector([s.poses[0].matrix for s in strokes]),
        vector([s.opening for s in strokes]),
    )
    parts = planner.around.of_hand(planner.shapes, starts, gaps, within=0.01)
    # A hook rests on its bar.
    hooks = vector([stroke.technique == "hook" for stroke in strokes])
    parts[FINGERS].distances[:] += _HOOK_OVERLAP_M * hooks
    room = least(parts)
    if not (clear := np.flatnonzero(room > 0)).size:
        return named(arm, nearest_part(parts, int(np.argmin([s.cost for s in strokes]))))
    usable: list[int] = clear[planner.screen(starts[clear])[0]].tolist()
    usable = sorted(usable, key=lambda n: strokes[n].cost - 2 * room[n])[:60]
    ranked = []
    if usable:
        hands = np.concatenate([vector([pose.matrix for pose in strokes[n].poses]) for n in usable])
        sizes = [len(strokes[n].poses) for n in usable]
        following = Planner(arm, still, 0.0)
        fit, strain = following.screen(hands)
        fit &= (
            least(
                still.of_hand(
                    planner.shapes, hands, np.repeat(gaps[usable], sizes) * 0.4, within=0.01
                )
            )
            > 0
        )
        for n, (first, last) in zip(
            usable, itertools.pairwise(np.cumsum([0, *sizes])), strict=True
        ):
            count = int(np.minimum.accumulate(fit[first:last]).sum())
            short = max(0, min(enough, last - first) - count) / enough
            cost = (
                strokes[n].cost
                - 2 * room[n]
                + 0.4 * short
                + 0.03 * strain[first : first + max(1, min(count, enough))].max()
            )
            ranked += [(cost, count, strokes[n])] * (count > 1)
    blocked = Blocked("arm", reason="No way to move it has room and is within the arm's reach.")
    best = None
    for _, count, stroke in sorted(ranked, key=lambda each: each[0])[:_ROUTES]:
        start = stroke.poses[0]
        planner.opening = stroke.opening
        inward = [Leg("approach", start, CLOSE_IN, TIGHT_M)]
        if stroke.technique == "hook":
            start = start.moved(_HOOK_OVER_M * UP)
            inward = [Leg("approach", pose, _FEEL, TOUCHING) for pose in (start, stroke.poses[0])]
        there = planner.route(start.moved(-STANDOFF_M * start.rotation[:, 2]), inward)
        if isinstance(there, Blocked):
            blocked = there
            continue
        following = Planner(arm, still, 0.4 * stroke.opening)
        legs = [Leg("follow", pose, _FOLLOW, 0.0) for pose in stroke.poses[1:count]]
        made = (
            len(legs)
            if isinstance(following.follow(legs, replace(there, run_up=None)), Route)
            else following.failed_leg
        )
        if made + 1 >= min(count, enough):
            return Checked(stroke, there, made + 1)
        if made and (best is None or made + 1 > best.count):
            best = Checked(stroke, there, made + 1)
    return best or blocked


def make(arm: Arm, checked: Checked, servo: Servo = _FOLLOW) -> Followed:
    """Run a stroke, let go and withdraw. Raises `FellShort` if the hand cannot get to its start."""
    stroke, pinching = checked.stroke, checked.stroke.technique == "pinch"
    if abs(arm.state.opening - stroke.opening) > 0.02 and len(checked.there.legs) < 3:
        arm.grip(stroke.opening)
    try:
        run(arm, checked.there, stroke.opening)
    except FellShort as short:
        # Real arms make no move that their operator could not foresee from the call.
        if short.report["phase"] != "approach" or not arm.context.episode.options.simulated():
            raise
        _withdraw(arm, stroke)
        return Followed("missed", arm.pose, arm.pose)
    if stroke.technique == "hook":
        servo = replace(servo, max_force=None)
    if arm.info.push_lead is not None:
        servo = replace(servo, lead=min(servo.lead, _STIFF_LEAD_M))
    if pinching:
        arm.context.caller.status = "close"
        arm.grip(0.0)
    start = end = arm.pose
    ending, poses = (
        "end" if arm.holding or not pinching else "slipped",
        stroke.poses[1 : checked.count],
    )
    if stroke.technique == "hook":
        poses = [pose.moved((start.position - stroke.poses[0].position) * UP) for pose in poses]
    for pose in poses if ending == "end" else ():
        if length(pose.position - stroke.poses[0].position) < 1e-6:
            # A knob's own axis holds the hand in place.
            pose = pose.at([*arm.pose.position[:2], pose.position[2]])
        last = replace(servo, tolerance=0.004, turn_tolerance=0.05)
        motion = leg(
            arm, stroke.technique, pose, last if pose is poses[-1] else servo, within=np.inf
        )
        if pinching and not arm.holding:
            ending = "slipped"
            break
        end = arm.pose
        if not motion.reached:
            jammed = motion.blocked is not None and motion.blocked.part.startswith("joint")
            ending = "end" if jammed else "stop"
            break
    arm.hand.obstruction = None
    _withdraw(arm, stroke)
    return Followed(ending, start, end)


def _withdraw(arm: Arm, stroke: Stroke) -> None:
    if stroke.technique == "pinch":
        arm.grip(stroke.opening)
    here = arm.pose
    back = -here.rotation[:, 2]
    # A hook or a fist first leaves the part alone, or it would drag it along.
    before = min(stroke.poses, key=lambda pose: pose.apart_from(here)[0])
    index = max(1, stroke.poses.index(before))
    along = stroke.poses[index].position - stroke.poses[index - 1].position
    ease = -0.006 * along / max(length(along), 1e-9) * (stroke.technique != "pinch")
    poses = [here.moved(ease + 0.035 * back), here.moved(ease + 0.06 * back + 0.03 * UP)]
    for pose in poses:
        pose = pose.at(np.clip(pose.position, arm.info.low, arm.info.high))
        leg(arm, "withdraw", pose, replace(LIFT, touches=2, brakes=True), within=np.inf)
