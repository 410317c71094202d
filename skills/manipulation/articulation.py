"""Opens and shuts drawers and doors, and turns knobs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from rpent.errors import Refused
from rpent.geometry.pose import Pose, from_axes, from_yaw_pitch, turn_between, turned
from rpent.geometry.vectors import UP, Array, Mask, distance_to_segment, length, unit, vector
from skills.manipulation import strokes
from skills.manipulation.inspecting import look_from_above, look_from_side, wrist_camera
from skills.manipulation.strokes import Stroke
from skills.motion.arm import Arm
from skills.motion.collision import Blocked
from skills.motion.planner import PASS, Planner, Route, run
from skills.motion.route import attempt
from skills.motion.servo import Servo
from skills.perception.scene.fronts import facings
from skills.perception.scene.knobs import ridge_of
from skills.perception.scene.model import Scene
from skills.perception.scene.part import Front, Knob
from skills.perception.scene.senses import look
from skills.perception.scene.target import Target

_STEP_M = 0.025
# A drawer that stops before the first of these is jammed, and not open.
_LEAST_PULL_M, _USUAL_PULL_M, _LONGEST_PULL_M = 0.05, 0.15, 0.45
# A part is pushed this far past where it should end, so that it meets its stop.
_PAST_M = 0.025
_WIDE_OPEN_RAD = 1.6
# A panel's far side is not seen, and may be this much farther off.
_CLEAR_OF_PANEL_M = 0.015
# A hook is led this far below its path, so that it stays behind the bar.
_HOOK_PRESS_M = 0.006
_STROKES = 5
_KNOB_STEP_RAD, _KNOB_ON_RAD, _KNOB_RANGE_RAD = 0.2, 1.2, 3.2
# A knob resists with a torque, which the wrist feels as a large force.
_TWIST = Servo(tolerance=0.01, turn_tolerance=0.12, lead=0.02, brakes=False)


class MovePart:
    """One call that opens or shuts a drawer or a door."""

    def __init__(self, arm: Arm, scene: Scene, target: Target, *, opening: bool) -> None:
        self._arm, self._scene, self._target, self._opening = arm, scene, target, opening
        self._report: dict[str, Any] = {}

    def run(self) -> dict[str, Any]:
        """Raises `Refused`, having moved nothing, if it can tell that it will fail."""
        return attempt(self._strokes) | self._report

    def _strokes(self) -> dict[str, Any]:
        arm, front = self._arm, self._find()
        first, key = front, "moved_m" if front.kind == "drawer" else "turned_rad"
        assert self._target.thing is not None
        self._report = {"id": self._target.thing.id, "part": front.id, "kind": front.kind, key: 0.0}
        if not self._opening and not front.is_open:
            return {"stop_reason": "reached", "open": False}
        done, used, began, looked = False, [], arm.pose, False
        for _ in range(_STROKES):
            options, enough = self._options(front, used)
            chosen = strokes.choose(arm, options, _part_of(front, self._scene.obstacles()), enough)
            if isinstance(chosen, Blocked) and not looked and not self._well_seen(front):
                looked = True
                if look_from_side(arm, front.position, 0.25, front.outward):
                    front = self._meant() or front
                    continue
            if isinstance(chosen, Blocked):
                if not arm.context.moved:
                    raise Refused(f"The {front.kind} cannot be moved. {chosen} Nothing moved.")
                return {
                    "stop_reason": "blocked",
                    "blocked_by": chosen.report(),
                    "open": front.is_open,
                }
            self._scene.forget(_part_of(front, self._scene.space.cloud.xyz))
            self._scene.changes.append(front.id)
            self._report["technique"] = chosen.stroke.technique
            followed = strokes.make(arm, chosen)
            before, front = front, self._seen_again(front, followed)
            gained = abs(front.opened - before.opened)
            self._report |= {key: abs(front.opened - first.opened), "open": front.is_open}
            if gained < 0.01:
                used.append(chosen.stroke)
            if followed.ending == "missed":
                continue
            if front.kind == "door" and self._opening:
                done = front.opened > _WIDE_OPEN_RAD - 0.2 or (
                    followed.ending == "stop" and front.opened > 1.3
                )
            elif self._opening:
                # A bar slips out of the fingers when the drawer meets its stop.
                far = followed.ending == "stop" and front.opened > 0.6 * _USUAL_PULL_M
                stuck = gained < 0.01 and front.opened > _LEAST_PULL_M
                done = far or stuck or front.opened > _USUAL_PULL_M
            else:
                done = not front.is_open and (followed.ending == "stop" or gained < 0.003)
            if (
                self._opening
                and front.opened < _USUAL_PULL_M
                and (blocked := self._in_the_way(front))
            ):
                return {"stop_reason": "blocked", "blocked_by": blocked.report()}
            if done:
                break
        if done and self._opening:
            _stand_clear(arm, began)
        return {"stop_reason": "reached" if done else "stalled"}

    def _well_seen(self, front: Front) -> bool:
        """Whether the cameras have seen the space around a handle to be free."""
        across = np.cross(UP, front.outward)
        around = [aside * across + up * UP for aside in (-0.03, 0, 0.03) for up in (-0.025, 0.025)]
        return bool(self._scene.space.free(front.position + vector(around)).all())

    def _in_the_way(self, front: Front) -> Blocked | None:
        """Another thing that a drawer has come up against."""
        cloud, thing = self._scene.space.cloud, self._target.thing
        ahead = _part_of(front, cloud.xyz - _STEP_M * front.outward) & (cloud.owners > 0)
        others = cloud[ahead & (cloud.owners != (thing.id if thing else 0))]
        if front.kind != "drawer" or len(others) < 10:
            return None
        return Blocked(
            front.kind, others.xyz.mean(axis=0), id=int(np.bincount(others.owners).argmax())
        )

    def _find(self) -> Front:
        """The drawer or door that is meant, after a closer look if no view shows it well."""
        arm, front = self._arm, self._meant()
        thing = self._target.thing
        assert thing is not None
        if wrist_camera(arm) is not None and thing.rim is None and thing.footprint[1][0] > 0.15:
            if front is not None and thing.cloud.error > 0.0005 and front.bar is not None:
                look_from_side(arm, front.position, 0.22, front.outward)
                front = self._meant() or front
            middle = np.append(thing.footprint[0], thing.bottom + thing.height / 2)
            sides = sorted(
                list(facings(thing))[:4],
                key=lambda side: (
                    -side @ unit(arm.pose.position - middle)
                    + 2 * (thing.cloud.normals @ side > 0.9).mean()
                ),
            )
            for side in sides[:2]:
                if front is None:
                    look_from_side(arm, middle + 0.3 * thing.footprint[1][1] * side, 0.32, side)
                    front = self._meant()
        if front is None:
            fronts = [
                f"{p.kind} {p.id}"
                for p in self._scene.parts(self._target.again(self._scene).thing or thing)
                if isinstance(p, Front)
            ]
            hint = (
                f"Give the id of one of these: {', '.join(fronts)}."
                if fronts
                else "It shows no handle."
            )
            raise Refused(
                f"It is not clear which drawer or door of thing {thing.id} is meant. {hint}"
            )
        return front

    def _meant(self) -> Front | None:
        target = self._target = self._target.again(self._scene)
        assert target.thing is not None
        fronts = [part for part in self._scene.parts(target.thing) if isinstance(part, Front)]
        if isinstance(target.part, Front):
            return target.part
        doors = [front for front in fronts if front.kind == "door"]
        if not target.exact:
            fitting = [front for front in fronts if front.is_open != self._opening] or fronts
            return fitting[0] if len(fitting) == 1 else None
        level = [
            f for f in fronts if f.kind == "drawer" and abs(f.position[2] - target.xyz[2]) < 0.045
        ]
        return min(
            level or doors,
            key=lambda front: (
                length((front.position - target.xyz) * [1, 1, 5])
                - 0.1 * (front.is_open and not self._opening)
            ),
            default=None,
        )

    def _options(self, front: Front, failed: list[Stroke]) -> tuple[list[Stroke], int]:
        """The strokes to choose from, and how many of their poses would finish the job."""
        gripper, sign = self._arm.info.gripper, 1 if self._opening else -1
        if front.kind == "drawer":
            travel = _LONGEST_PULL_M - front.opened if self._opening else front.opened + _PAST_M
            count = math.ceil(travel / _STEP_M)
            motions = [
                Pose(sign * s * front.outward, np.eye(3)) for s in np.linspace(0, travel, count + 1)
            ]
            enough = (
                max(3, math.ceil((_USUAL_PULL_M + _PAST_M - front.opened) / _STEP_M) + 1)
                if self._opening
                else count
            )
        else:
            assert front.hinge is not None
            spoke = (front.position - front.hinge) * [1, 1, 0]
            axis = UP * np.sign(np.cross(spoke, front.outward)[2])
            travel = _WIDE_OPEN_RAD - front.opened if self._opening else front.opened + 0.25
            count = enough = max(2, math.ceil(travel / 0.13))
            turns = (
                turned(np.eye(3), sign * angle * axis)
                for angle in np.linspace(0, travel, count + 1)
            )
            motions = [Pose(front.hinge - turn @ front.hinge, turn) for turn in turns]
        contacts = (
            list(_pushes(front, -sign * front.outward, gripper.finger_half_depth))
            if not self._opening or (front.kind == "door" and front.opened > 0.35)
            else []
        )
        if self._opening and front.bar is not None and not contacts:
            contacts += [*_pinches(front), *_hooks(front)]
        found = []
        for (technique, pose, opening, cost), twin in itertools.product(contacts, (1, -1)):
            start = Pose(pose.position, pose.rotation * [twin, twin, 1])
            # A hand need not turn as far as a door does.
            for share in (1.0, 0.5, 0.0) if front.kind == "door" else (0.0,):
                if technique == "pinch" and front.kind == "door" and not share:
                    continue
                poses = [
                    Pose(
                        motion.to_world(start.position),
                        turned(start.rotation, share * _turn_of(motion, motions)),
                    )
                    for motion in motions
                ]
                if technique == "hook":
                    poses[1:] = [pose.moved(-_HOOK_PRESS_M * UP) for pose in poses[1:]]
                extra = sum(
                    0.015 + 0.05 * (start.apart_from(each.poses[0])[1] < 0.3)
                    for each in failed
                    if each.technique == technique
                ) + (
                    0.02 * (1 - share)
                    if technique == "pinch" and front.kind == "door"
                    else 0.004 * share
                )
                found.append(Stroke(technique, poses, opening, cost + extra))
        if not found:
            raise Refused(f"The {front.kind} shows no handle to pull.")
        return found, enough

    def _seen_again(self, front: Front, followed: strokes.Followed) -> Front:
        """Where the part is now: as it is seen, or else where the hand left it."""
        arm, sign = self._arm, 1 if self._opening else -1
        cameras = [
            *arm.context.info.cameras[:1],
            *[str(arm.info.camera)] * (wrist_camera(arm) is not None),
        ]
        look(arm.context, None if arm.context.info.guarded else cameras)
        guess = _carried(front, followed, sign)
        self._target = Target(guess.position, self._target.thing, exact=False).again(self._scene)
        assert self._target.thing is not None
        seen = [
            p
            for p in self._scene.parts(self._target.thing)
            if isinstance(p, Front) and p.kind == front.kind
        ]
        if front.kind == "drawer":
            seen = [
                p
                for p in seen
                if abs(p.position[2] - front.position[2]) < 0.025
                and p.outward @ front.outward > 0.9
            ]
            return (
                _moved(
                    front,
                    Pose(
                        (seen[0].position - front.position) @ front.outward * front.outward,
                        np.eye(3),
                    ),
                )
                if seen
                else guess
            )
        assert front.hinge is not None
        way = np.sign(np.cross(front.position - front.hinge, front.outward)[2])
        for door in (each for each in seen if each.bar is not None):
            turn = math.atan2(
                np.cross(front.outward, door.outward)[2], front.outward @ door.outward
            )
            if abs((found := _swung(front, way * turn)).opened - guess.opened) < 0.5:
                return found
        points = self._scene.space.cloud.xyz
        angles = np.arange(-0.1, 2.4, 0.04) - front.opened
        turned_fronts = [_swung(front, angle) for angle in angles]
        counts = [
            (_on_panel(each, points)).sum() * (1 if each.opened > 0.15 else 0.15)
            for each in turned_fronts
        ]
        best = turned_fronts[int(np.argmax(counts))]
        return best if max(counts) > 60 and best.opened > 0.15 else guess


def _stand_clear(arm: Arm, began: Pose) -> None:
    """Leave what has been opened in view: go back up to where the hand came from, if it can."""
    rest = Pose(began.position, from_yaw_pitch(arm.info.home_yaw))
    over = rest.at([*arm.pose.position[:2], began.position[2]])
    for pose in (rest, over):
        if isinstance(route := Planner.now(arm).route(pose, servo=PASS), Route):
            run(arm, route)
            return


def _turn_of(motion: Pose, motions: list[Pose]) -> Array:
    return turn_between(np.eye(3), motion.rotation)


def _moved(front: Front, motion: Pose) -> Front:
    """A front after it has slid or swung."""
    position = motion.to_world(front.position)
    opened = front.opened + float((position - front.position) @ front.outward)
    if front.hinge is not None:
        spoke = front.position - front.hinge
        opened = front.opened + float(
            turn_between(np.eye(3), motion.rotation)[2] * np.sign(np.cross(spoke, front.outward)[2])
        )
    is_open = opened > (0.015 if front.hinge is None else 0.08)
    outward, face = motion.rotation @ front.outward, motion.to_world(front.face)
    bar = None if front.bar is None else motion.rotation @ front.bar
    return Front(
        front.kind,
        position,
        outward,
        face,
        is_open,
        bar,
        front.stands_off,
        front.hinge,
        opened,
        id=front.id,
    )


def _swung(front: Front, angle: float) -> Front:
    assert front.hinge is not None
    turn = turned(
        np.eye(3), UP * angle * np.sign(np.cross(front.position - front.hinge, front.outward)[2])
    )
    return _moved(front, Pose(front.hinge - turn @ front.hinge, turn))


def _carried(front: Front, followed: strokes.Followed, sign: int) -> Front:
    start, end = followed.start.position, followed.end.position
    if front.hinge is None:
        travel = max(-front.opened, float((end - start) @ front.outward))
        return _moved(front, Pose(travel * front.outward, np.eye(3)))
    one, other = (unit((each - front.hinge) * [1, 1, 0]) for each in (start, end))
    return _swung(front, max(-front.opened, sign * math.acos(np.clip(one @ other, -1, 1))))


def _on_panel(front: Front, points: Array) -> Mask:
    """Which points are on the outer half of a door."""
    assert front.hinge is not None
    tip = front.face[np.linalg.norm((front.face - front.hinge)[:, :2], axis=1).argmax()]
    near = distance_to_segment(points[:, :2], (front.hinge[:2] + tip[:2]) / 2, tip[:2]) < 0.012
    return near & (points[:, 2] > front.face[:, 2].min())


def _part_of(front: Front, points: Array) -> Mask:
    """Which points move with a front: its handle, and what of it stands out from the carcass."""
    axes = np.column_stack([front.outward, np.cross(UP, front.outward), UP])
    local, face = (points - front.position) @ axes, (front.face - front.position) @ axes
    behind = front.opened - 0.006 if front.kind == "drawer" else 0.035 if front.is_open else -0.006
    low = [-front.stands_off - behind, face[:, 1].min() - 0.012, face[:, 2].min() - 0.012]
    high = [
        0.03 if front.bar is not None else 0.08,
        face[:, 1].max() + 0.012,
        face[:, 2].max() + 0.012,
    ]
    if front.kind == "drawer" and not front.is_open:
        low[2], high[2] = -0.025, 0.025
    return np.asarray(((local > low) & (local < high)).all(axis=1))


Contact = tuple[str, Pose, float, float]
"""A technique, the hand's pose, the fingers' opening on the way in, and a cost."""


def _pinches(front: Front) -> Iterator[Contact]:
    assert front.bar is not None
    upright = abs(unit(front.bar)[2]) > 0.7
    for pitch, turn, opening in itertools.product(
        (0.15, 0.4, 0.65, 0.9), (0, 0.45, -0.45), (0.05, 0.04, 0.03)
    ):
        ahead = turned(np.eye(3), turn * UP) @ -front.outward
        approach = math.cos(pitch) * ahead - math.sin(pitch) * UP
        rotation = from_axes(approach, np.cross(approach, front.bar))
        rise = max(0.0, length(front.bar) / 2 - 0.03) * upright
        cost = 0.03 * abs(pitch - 0.3) + 0.025 * abs(turn) + 0.5 * (0.05 - opening)
        yield "pinch", Pose(front.position + rise * UP + 0.003 * approach, rotation), opening, cost


def _hooks(front: Front) -> Iterator[Contact]:
    """Shut fingers reach down behind a level bar."""
    assert front.bar is not None
    if abs(unit(front.bar)[2]) < 0.7:
        for pitch, back, up in itertools.product(
            (0.7, 0.8, 0.9, 1.15, 1.4), (0.008, 0.011, 0.015, 0.019), (0.0, 0.005, 0.009, 0.013)
        ):
            rotation = from_axes(-math.cos(pitch) * front.outward - math.sin(pitch) * UP, front.bar)
            yield (
                "hook",
                Pose(front.position - back * front.outward + up * UP, rotation),
                0.0,
                0.05 + 4 * up,
            )


def _pushes(front: Front, side: Array, finger: float) -> Iterator[Contact]:
    """A fist on the `side` of a panel: high on it, or on its handle."""
    across = np.cross(UP, front.outward)
    face, lateral = front.face, front.face @ across
    depth, top = float(np.quantile(face @ side, 0.9)), float(face[:, 2].max())
    spots = [(float(front.position @ across), 0.0)]
    if front.hinge is not None:
        hinge = float(front.hinge @ across)
        tip = float(lateral[np.abs(lateral - hinge).argmax()])
        spots = [
            (hinge + share * (tip - hinge), cost)
            for share, cost in ((0.6, 0.0), (0.45, 0.015), (0.9, 0.01))
        ]
    places = [
        ((depth + finger + _CLEAR_OF_PANEL_M) * side + at * across + (top - below) * UP, cost)
        for at, cost in spots
        for below in (0.02, 0.045)
    ]
    if front.bar is not None and front.kind == "drawer":
        places = [
            (front.position + (finger + 0.008) * side + up * UP, 0.0) for up in (0.0, -0.006)
        ] + places
    for (place, cost), pitch in itertools.product(places, (0.5, 0.8, 1.1, math.pi / 2)):
        approach = -math.cos(pitch) * side - math.sin(pitch) * UP
        yield (
            "push",
            Pose(place, from_axes(approach, across)),
            0.0,
            cost + 0.01 * (math.pi / 2 - pitch),
        )


def turn_knob(
    arm: Arm, scene: Scene, target: Target, angle: float | None, *, on: bool = True
) -> dict[str, Any]:
    """Turn by `angle`, anticlockwise from above. Else on is that way, and off back to the stop."""
    thing = target.thing
    assert thing is not None
    wanted = angle if angle is not None else _KNOB_ON_RAD if on else -_KNOB_RANGE_RAD
    report: dict[str, Any] = {"id": thing.id, "turned_rad": 0.0}

    def find() -> Knob:
        now = target.again(scene)
        assert now.thing is not None
        knobs = [part for part in scene.parts(now.thing) if isinstance(part, Knob)]
        if knobs:
            return min(knobs, key=lambda knob: length(knob.position - target.xyz))
        points = now.thing.cloud.xyz
        points = points[np.linalg.norm((points - target.xyz)[:, :2], axis=1) < 0.05]
        if not target.exact or np.ptp(points[:, 2]) < 0.012:
            raise Refused(f"Thing {thing.id} shows no knob. Give a pixel on the knob itself.")
        return ridge_of(points, float(points[:, 2].min()))

    def twists() -> dict[str, Any]:
        knob = find()
        if look_from_above(arm, knob.position, 0.1):
            knob = find()
        for _ in range(_STROKES):
            left = wanted - report["turned_rad"]
            options = list(_twists(knob, knob.heading + report["turned_rad"], left, arm))
            near = np.linalg.norm((scene.obstacles() - knob.position)[:, :2], axis=1) < 0.06
            chosen = strokes.choose(arm, options, near, min(len(options[0].poses), 12))
            if isinstance(chosen, Blocked):
                if not arm.context.moved:
                    raise Refused(f"The knob cannot be turned. {chosen} Nothing moved.")
                return {"stop_reason": "blocked", "blocked_by": chosen.report()}
            followed = strokes.make(arm, chosen, _TWIST)
            report["turned_rad"] += float(
                turn_between(followed.start.rotation, followed.end.rotation)[2]
            )
            if followed.ending == "slipped":
                return {"stop_reason": "dropped"}
            if followed.ending == "missed":
                knob = find()
                continue
            if abs(wanted - report["turned_rad"]) < 0.1 or followed.ending == "stop":
                break
        enough = abs(wanted - report["turned_rad"]) < 0.1 or (
            angle is None and followed.ending == "stop"
        )
        return {"stop_reason": "reached" if enough else "stalled"}

    return attempt(twists) | report


def _twists(knob: Knob, heading: float, angle: float, arm: Arm) -> Iterator[Stroke]:
    depth = min(arm.info.gripper.palm_behind - 0.004, knob.height / 2.5)
    turns = np.linspace(0, angle, math.ceil(abs(angle) / _KNOB_STEP_RAD) + 1)
    for twin, opening in itertools.product((1, -1), (0.06, 0.04)):
        rotation = from_axes(-UP, twin * vector([-math.sin(heading), math.cos(heading), 0]))
        poses = [Pose(knob.position - depth * UP, turned(rotation, turn * UP)) for turn in turns]
        yield Stroke("pinch", poses, opening, 0.06 - opening)
