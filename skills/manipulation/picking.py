"""Takes hold of a thing: look, rank grasps, check them, run the best, and look again."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rpent.errors import Refused
from rpent.geometry.pose import Pose, wrapped, yaw_of
from rpent.geometry.vectors import UP, Array, length, unit
from skills.manipulation import holding
from skills.manipulation.delivery import way_in
from skills.manipulation.destination import Destination
from skills.manipulation.grasps import STANDOFF_M, Grasps, rank_grasps, spread_out
from skills.manipulation.inspecting import look_from_above, wrist_camera
from skills.manipulation.pinches import HANDLE_BEYOND_M, WIDE_RIM_M, Pinches, pinches_of
from skills.manipulation.placements import Fitting
from skills.manipulation.sites import Site
from skills.motion.arm import Arm
from skills.motion.collision import Blocked, Surroundings
from skills.motion.load import Load
from skills.motion.planner import PASS, TIGHT_M, Leg, Planner, Route, named, run
from skills.motion.route import FellShort, attempt
from skills.motion.servo import Servo
from skills.motion.world import surroundings_of
from skills.perception.scene.model import Scene
from skills.perception.scene.senses import look
from skills.perception.scene.target import Target
from skills.perception.scene.thing import LARGEST_LOAD_M, Thing

CLOSE_IN = Servo(
    tolerance=0.003, turn_tolerance=0.05, lead=0.03, touches=2, brakes=False, end_speed=0.08
)
LIFT = replace(PASS, tolerance=0.012, turn_tolerance=0.15, touches=4, brakes=False)
TRIES = 3

_ROUTES = 6
# Fingers this nearly shut have lost a thing that was measured to be far thicker.
_SLIVER_M = 0.003
# The second is the trace of a rotation by 0.4 rad.
_ALIKE_M, _ALIKE_TRACE = 0.025, 1 + 2 * math.cos(0.4)
# A grasp is poor if it costs this much more than the firmest pinch.
_POOR = 0.05
# Fingertips that are to end this near the surface go the last of the way slowly.
_GENTLY_M, _GENTLE_LEAD_M = 0.022, 0.012
# Where the side that was asked for has no room, one this near to it is taken.
_OFF_SIDE_RAD, _COST_OFF_SIDE = 0.7, 0.3
_TOO_WIDE = Blocked("fingers", reason="No side, rim or handle of it fits the gripper.")


@dataclass(frozen=True)
class GraspOptions:
    """What a caller has fixed of a grasp. With any of the first three, it tilts only for room."""

    yaw: float | None = None
    side: float | None = None
    depth: float | None = None
    lift: float = 0.08


@dataclass(frozen=True, eq=False)
class Plan:
    """A grasp with the way there and the way out."""

    pose: Pose
    width: float
    opening: float
    there: Route
    out: Route


class Pick:
    """One call, with its looks and its tries."""

    tries = TRIES

    def __init__(
        self,
        arm: Arm,
        scene: Scene,
        target: Target,
        options: GraspOptions,
        destination: Destination | None = None,
    ) -> None:
        self._arm, self._scene, self._target = arm, scene, target
        self._options, self._destination = options, destination
        self._missed: list[Array] = []
        self._found: tuple[tuple[Thing, int], Pinches] | None = None
        self._report: dict[str, Any] = {}

    def run(self) -> dict[str, Any]:
        """Raises `Refused`, having moved nothing, if it can tell that it will fail."""
        arm, thing = self._arm, self._thing
        if not len(self._pinches()) or thing.footprint[1][0] > LARGEST_LOAD_M:
            long, short = thing.footprint[1]
            how = "" if self._options.yaw is None else " at that yaw"
            raise Refused(
                f"Thing {thing.id} is {long:.3f} by {short:.3f} m, with no side, rim or handle "
                f"that fits the {arm.info.max_opening:g} m gripper{how}. Check it with view_scene."
            )
        return (
            attempt(self._tries)
            | self._report
            | {"holding": arm.holding, "opening": arm.state.opening}
        )

    @property
    def _thing(self) -> Thing:
        self._target = self._target.again(self._scene)
        assert self._target.thing is not None
        return self._target.thing

    def _tries(self) -> dict[str, Any]:
        arm, site = self._arm, None
        if self._destination is not None:
            site = self._destination.inspected(arm)
        outcome: dict[str, Any] = {}
        for number in range(1, self.tries + 1):
            self._report["tries"] = number
            self._look_closer(always=number > 1)
            site = self._destination.site() if self._destination and site else None
            plan = self._plan(site)
            if isinstance(plan, Blocked):
                if not arm.context.moved:
                    raise Refused(
                        f"No grasp of thing {self._thing.id} has room. {plan} Nothing moved."
                    )
                return outcome or {"stop_reason": "blocked", "blocked_by": plan.report()}
            outcome = self._take(plan)
            # Real arms make no move that their operator could not foresee from the call.
            if (
                outcome["stop_reason"] == "reached"
                or arm.holding
                or not arm.context.episode.options.simulated()
            ):
                break
            self._back_off(plan)
            if self._scene.thing(self._thing.id) is None:
                break
        return outcome

    def _look_closer(self, *, always: bool) -> None:
        arm, thing = self._arm, self._thing
        known = thing.rim is not None and thing.cloud.error < 0.0005 and not thing.cut_off
        if (always or not known) and wrist_camera(arm) is not None:
            heading = (
                float(self._pinches().headings[0]) + math.pi / 2 if len(self._pinches()) else 0.0
            )
            yaw = arm.info.home_yaw + math.remainder(heading - arm.info.home_yaw, math.pi)
            look_from_above(
                arm, np.append(thing.footprint[0], thing.top), float(thing.footprint[1][0]), yaw
            )

    def _pinches(self) -> Pinches:
        thing, info, options = self._thing, self._arm.info, self._options
        key = thing, len(self._missed)
        if self._found is None or self._found[0] != key:
            found = pinches_of(thing, info.gripper, info.max_opening, options.depth)
            if options.yaw is not None:
                askew = np.abs(np.cos(found.headings - options.yaw))
                found = found[
                    askew < max(0.14, askew.min(initial=1) + 0.01) * (askew.min(initial=1) < 0.2)
                ]
            if options.side is not None and thing.rim is not None and len(found):
                offsets = found.points[:, :2] - thing.centre
                misses = np.abs([wrapped(math.atan2(y, x) - options.side) for x, y in offsets])
                misses += np.abs(np.sin(found.headings - options.side)) / 2
                found.costs[:] += _COST_OFF_SIDE * misses
                found = found[misses < max(_OFF_SIDE_RAD, misses.min() + 0.05)]
            for point in self._missed:
                found.costs[np.linalg.norm(found.points - point, axis=1) < 0.015] += 0.03
            self._found = key, found[np.argsort(found.costs)]
        return self._found[1]

    def _plan(self, site: Site | None) -> Plan | Blocked:
        arm = self._arm
        others = surroundings_of(arm.context, arm.name, self._scene.obstacles(without=self._thing))
        reasons: list[Blocked] = []
        failed: list[Array] = []
        for grasps, suited in self._choices(
            site, Planner(arm, others, arm.info.max_opening), reasons
        ):
            fresh = (n for n, hand in enumerate(grasps.hands) if not _like_any(hand, failed))
            for index in itertools.islice(fresh, _ROUTES):
                if isinstance(found := self._route(grasps, index, others), Plan):
                    self._report |= {"suits_destination": suited} if site else {}
                    return found
                reasons.append(found)
                failed.append(grasps.hands[index])
        return named(arm, reasons[0]) if reasons else _TOO_WIDE

    def _choices(
        self, site: Site | None, planner: Planner, reasons: list[Blocked]
    ) -> Iterator[tuple[Grasps, bool]]:
        """Sets of grasps in the order to try them, and whether each suits the destination."""
        options, pinches = self._options, self._pinches()
        own = Surroundings(self._thing.solid, planner.around.table_z)
        from_above = any(each is not None for each in (options.yaw, options.side, options.depth))
        poor, unsuited = [], []
        # A pan that hangs from its rim sweeps things over, so its handle is worth a tilt.
        pan = (rim := self._thing.rim) is not None and rim.radius > WIDE_RIM_M
        slack = 0.0 if pan and len(pinches) and self._is_handle(pinches.points[0]) else _POOR
        for tilted in (False, True) if len(pinches) else ():
            grasps = rank_grasps(planner, pinches, own, tilted=tilted, yaw=options.yaw)
            if isinstance(grasps, Blocked):
                reasons.append(grasps)
                continue
            suited, extra = self._suiting(grasps, site, planner) if site else (grasps, slack)
            unsuited += [(grasps, False)] * bool(site)
            # A tilted hand is tried only where one from above does poorly.
            if (
                tilted
                or from_above
                or (len(suited) and suited.costs[0] < pinches.costs[0] + extra + _POOR)
            ):
                yield suited, True
            else:
                poor.append((suited, True))
        yield from (*poor, *unsuited)

    def _is_handle(self, point: Array) -> bool:
        rim = (thing := self._thing).rim
        return rim is not None and length(point[:2] - thing.centre) > rim.radius + HANDLE_BEYOND_M

    def _suiting(self, grasps: Grasps, site: Site, planner: Planner) -> tuple[Grasps, float]:
        """Those with which the thing can be set down there, and its cheapest placement's cost."""
        shape, stood = holding.shape_of(self._thing)
        fitting = Fitting(shape, site, planner.around)
        placements = fitting.placements()
        axes, places = grasps.hands[:, :3, 1:3].reshape(-1, 6), grasps.hands[:, :3, 3]
        fine = np.column_stack([np.round(axes * 2.5), np.round(places / 0.035)])
        coarse = np.column_stack([np.round(axes * 1.4), np.round(places / 0.06)])
        grasps = grasps[spread_out(fine, coarse, 110 if site.entrance is None else 300)]
        grips = stood.inverse.matrix @ grasps.hands
        _, grip, hands, costs = fitting.with_hands(
            placements, grips, grasps.widths, grasps.costs, planner.shapes
        )
        totals = np.full(len(grasps), np.inf)
        for first in range(0, min(len(hands), 900), 150):
            some = slice(first, first + 150)
            fit, strain = planner.screen(hands[some])
            fit[fit] = planner.screen(way_in(hands[some][fit], site, shape))[0]
            np.minimum.at(totals, grip[some][fit], (costs[some] + 0.04 * strain)[fit])
            if np.isfinite(totals).sum() >= 4:
                break
        order = np.argsort(totals)[: np.isfinite(totals).sum()]
        return replace(grasps, costs=totals)[order], float(placements.costs.min(initial=np.inf))

    def _route(self, grasps: Grasps, index: int, others: Surroundings) -> Plan | Blocked:
        arm, pose, opening = self._arm, grasps.pose(index), float(grasps.openings[index])
        shape, stood = holding.shape_of(self._thing)
        door = pose.moved(-STANDOFF_M * pose.rotation[:, 2])
        planner = Planner.now(arm, opening)
        to_door = planner.route(door)
        if isinstance(to_door, Blocked):
            return to_door
        inward = [Leg("descend", pose, CLOSE_IN, TIGHT_M)]
        if pose.position[2] - self._thing.bottom < arm.info.gripper.tip_beyond + _GENTLY_M:
            near = pose.moved(-_GENTLY_M * pose.rotation[:, 2])
            gently = replace(
                CLOSE_IN, lead=min(CLOSE_IN.lead, max(_GENTLE_LEAD_M, 2 * arm.info.give[0]))
            )
            inward = [
                Leg("descend", near, replace(CLOSE_IN, tolerance=0.006), TIGHT_M),
                Leg("descend", pose, gently, TIGHT_M),
            ]
        there = Planner(arm, others, opening).follow(inward, to_door)
        if isinstance(there, Blocked):
            return there
        load = Load.of(shape, pose.inverse.carrying(stood))
        carrying, lift = (
            Planner(arm, others, float(grasps.widths[index]), load.hull),
            self._options.lift,
        )
        up = pose.moved(min(lift, arm.info.high[2] - pose.position[2]) * UP)
        exits = [[up], [pose.moved(lift * unit(0.7 * UP - pose.rotation[:, 2]))]]
        exits += [
            [
                pose.moved(0.012 * UP),
                pose.moved(0.012 * UP - 0.16 * unit(pose.rotation[:, 2] * [1, 1, 1e-6])),
            ]
        ]
        exits += [[pose.moved(0.02 * UP)]]
        for poses in exits:
            legs = [Leg("lift", each, LIFT, TIGHT_M) for each in poses]
            out = carrying.follow(legs, replace(there, run_up=None))
            if isinstance(out, Route):
                legs = [*to_door.legs, *there.legs]
                return Plan(
                    pose, float(grasps.widths[index]), opening, replace(there, legs=legs), out
                )
            blocked = out
        return blocked

    def _take(self, plan: Plan) -> dict[str, Any]:
        arm, thing = self._arm, self._thing
        offset = plan.pose.position[:2] - thing.centre
        on_rim = thing.rim is not None and plan.width < thing.rim.radius
        handle = self._is_handle(plan.pose.position)
        self._report |= {
            "id": thing.id,
            "grasp": "handle" if handle else "rim" if on_rim else "across",
            "grasp_xyz": plan.pose.position,
            "grasp_yaw": yaw_of(plan.pose.rotation),
            "grasp_approach": plan.pose.rotation[:, 2],
            "grasp_side": math.atan2(offset[1], offset[0]) if on_rim else None,
            "object_xyz": thing.position,
        }
        self._missed.append(plan.pose.position)
        try:
            if (
                arm.state.opening < plan.opening - 0.02
                and sum(each.phase == "travel" for each in plan.there.legs) < 2
            ):
                arm.grip(plan.opening)
            run(arm, plan.there, plan.opening)
        except FellShort as short:
            return short.report
        arm.context.caller.status = "close"
        arm.grip(0.0)
        if not arm.holding:
            return {"stop_reason": "empty_grasp"}
        self._note_load(thing, plan)
        start = arm.pose.position
        try:
            run(arm, plan.out)
        except FellShort as short:
            return short.report if arm.holding else {"stop_reason": "dropped"}
        if not arm.holding:
            return {"stop_reason": "dropped"}
        if not self._has_risen(thing, 0.0 if on_rim else plan.width):
            arm.grip(plan.opening)
            return {"stop_reason": "empty_grasp"}
        return {"stop_reason": "reached", "lifted_m": float(arm.pose.position[2] - start[2])}

    def _note_load(self, thing: Thing, plan: Plan) -> None:
        arm = self._arm
        holding.take(arm, self._scene, thing, -float(arm.pose.to_local(plan.pose.position)[1]))

    def _has_risen(self, thing: Thing, width: float) -> bool:
        """Look whether the thing has come up with the hand, and if so how it hangs."""
        arm = self._arm
        if arm.state.opening < min(_SLIVER_M, width / 5) or holding.left_behind(arm, thing):
            return False
        holding.measure_load(arm)
        return True

    def _back_off(self, plan: Plan) -> None:
        arm = self._arm
        arm.grip(plan.opening)
        away = arm.pose.moved(-2 * STANDOFF_M * arm.pose.rotation[:, 2])
        arm.move(away.at(np.clip(away.position, arm.info.low, arm.info.high)), LIFT)
        if arm.hand.let_go is not None:
            self._scene.lose(self._thing.id)
            arm.hand.let_go = None
        look(arm.context)
        self._target = replace(self._target, exact=False)


def _like_any(hand: Array, others: list[Array]) -> bool:
    """Whether a hand's frame (4, 4) is so near to one of the others that it would fail as well."""
    return any(
        length((hand - other)[:3, 3]) < _ALIKE_M and (hand * other)[:3, :3].sum() > _ALIKE_TRACE
        for other in others
    )
