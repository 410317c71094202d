"""Opens and shuts drawers and doors."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from rpent.errors import Refused
from rpent.geometry.pose import Pose, from_yaw_pitch, turn_between, turned
from rpent.geometry.vectors import UP, length, unit, vector
from skills.manipulation import strokes
from skills.manipulation.contacts import hooks, pinches, pushes
from skills.manipulation.inspecting import look_from_side, wrist_camera
from skills.manipulation.joints import carried, moved, on_panel, part_of, swung
from skills.manipulation.strokes import Stroke
from skills.motion.arm import Arm
from skills.motion.collision import Blocked
from skills.motion.planner import PASS, Planner, Route, run
from skills.motion.route import attempt
from skills.perception.scene.fronts import facings, is_flush
from skills.perception.scene.model import Scene
from skills.perception.scene.part import Front
from skills.perception.scene.senses import look
from skills.perception.scene.target import Target

_STEP_M = 0.025
# A drawer that stops before the first of these is jammed, and not open.
_LEAST_PULL_M, _USUAL_PULL_M, _LONGEST_PULL_M = 0.05, 0.15, 0.45
# A part is pushed this far past where it should end, so that it meets its stop.
_PAST_M = 0.025
_WIDE_OPEN_RAD, _HINGE_ERROR_M = 1.6, 0.06
# A hook is led this far below its path, so that it stays behind the bar.
_HOOK_PRESS_M = 0.006
_STROKES = 5
_NEARLY_SHUT_RAD = 0.4


class MovePart:
    """One call that opens or shuts a drawer or a door."""

    def __init__(self, arm: Arm, scene: Scene, target: Target, *, opening: bool) -> None:
        self._arm, self._scene, self._target, self._opening = arm, scene, target, opening
        self._report: dict[str, Any] = {}

    def run(self) -> dict[str, Any]:
        """Raises `Refused`, having moved nothing, if it can tell that it will fail."""
        return attempt(self._strokes) | self._report

    def _strokes(self) -> dict[str, Any]:
        arm, began, front = self._arm, self._arm.pose, self._find()
        first, key = front, "moved_m" if front.kind == "drawer" else "turned_rad"
        assert self._target.thing is not None
        self._report = {"id": self._target.thing.id, "part": front.id, "kind": front.kind, key: 0.0}
        if not self._opening and not front.is_open:
            return {"stop_reason": "reached", "open": False}
        inside = (t for t in self._scene.things if t.base and t.base.id == self._report["id"])
        if contents := [
            t.id for t in inside if part_of(front, np.append(t.centre, t.bottom + 0.01)[None])[0]
        ]:
            self._report["contents"] = contents
        used: list[Stroke] = []
        done = looked = False
        for _ in range(_STROKES):
            options, enough = self._options(front, used)
            chosen = strokes.choose(arm, options, part_of(front, self._scene.obstacles()), enough)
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
            self._scene.forget(part_of(front, self._scene.space.cloud.xyz))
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
        ahead = part_of(front, cloud.xyz - _STEP_M * front.outward) & (cloud.owners > 0)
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
            list(pushes(front, -sign * front.outward, gripper.finger_half_depth))
            if not self._opening or (front.kind == "door" and front.opened > 0.35)
            else []
        )
        if self._opening and front.bar is not None and not contacts:
            contacts += [*pinches(front), *hooks(front)]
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
                        turned(start.rotation, share * turn_between(np.eye(3), motion.rotation)),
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
        guess = carried(front, followed, sign)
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
                moved(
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
            if guess.opened < _NEARLY_SHUT_RAD and is_flush(door, self._target.thing):
                return swung(front, -front.opened)
            turn = math.atan2(
                np.cross(front.outward, door.outward)[2], front.outward @ door.outward
            )
            found = swung(front, way * turn)
            if length((found.position - door.position)[:2]) < _HINGE_ERROR_M:
                return found
        points = self._scene.space.cloud.xyz
        angles = np.arange(-0.1, 2.4, 0.04) - front.opened
        turned_fronts = [swung(front, angle) for angle in angles]
        counts = [
            (on_panel(each, points)).sum() * (1 if each.opened > 0.15 else 0.15)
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
