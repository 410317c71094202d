"""Sets a load down: find how it fits, carry it there, let go, withdraw, and see where it lies."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from rpent.errors import Refused
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import UP, Array, length, vector
from skills.manipulation.delivery import Delivery, DeliveryPlanner
from skills.manipulation.destination import Destination
from skills.manipulation.holding import measure_load
from skills.manipulation.inspecting import look_from_above, wrist_camera
from skills.manipulation.sites import Site, container_at
from skills.manipulation.withdrawal import came_along, way_out
from skills.motion.arm import Arm
from skills.motion.collision import Blocked, least
from skills.motion.load import UNKNOWN, Load
from skills.motion.planner import TIGHT_M, Planner, run
from skills.motion.route import attempt, leg
from skills.motion.servo import Servo
from skills.perception.scene.registration import register
from skills.perception.scene.senses import look

_SET_DOWN = Servo(
    tolerance=0.002, turn_tolerance=0.1, lead=0.012, max_steps=40, touches=1, brakes=False
)
# It is lowered this far past where it should rest, so that it touches.
_PAST_M = 0.004
_SOFT_M, _LEVER_M = 0.02, 0.1
_BRUSHING_M = 0.025
_SHORT_M, _PLACED_WITHIN_M = 0.03, 0.03


class Place:
    """One call. `rotation` fixes the hand's, and `entry` its last straight move."""

    def __init__(
        self,
        arm: Arm,
        destination: Destination,
        rotation: Array | None = None,
        entry: Array | None = None,
    ) -> None:
        self._arm, self._destination, self._scene = arm, destination, destination.scene
        self._rotation, self._entry = rotation, entry
        self._load: Load = arm.hand.load or UNKNOWN
        self._report: dict[str, Any] = {"placed": False}

    def run(self) -> dict[str, Any]:
        """Raises `Refused`, having moved nothing, if it can tell that it will fail."""
        outcome = attempt(self._legs)
        if outcome["stop_reason"] == "task_solved":
            self._report["placed"] = None
        arm = self._arm
        return outcome | self._report | {"released": bool(arm.hand.opening), "holding": arm.holding}

    def _legs(self) -> dict[str, Any]:
        arm = self._arm
        site = self._destination.inspected(arm)
        self._report["target_xyz"] = site.wish
        if site.entrance is not None or self._destination.relation:
            self._report["relation"] = self._destination.relation or "in"
        plan = self._plan(site)
        if (
            isinstance(plan, Blocked)
            and site.entrance is None
            and self._rotation is None
            and wrist_camera(arm)
        ):
            thing = site.thing or site.beside
            if look_from_above(
                arm, np.append(site.wish[:2], thing.top if thing else site.wish[2]), 0.3
            ):
                plan = self._plan(site := self._destination.site())
        if isinstance(plan, Blocked):
            if not arm.context.moved:
                raise Refused(f"The load cannot be set down there. {plan} Nothing moved.")
            return {"stop_reason": "blocked", "blocked_by": plan.report()}
        plan = self._after_swinging(plan, site)
        self._report["target_xyz"] = (
            np.append(plan.rest.to_world(self._middle)[:2], site.wish[2])
            if not self._destination.spot
            else site.wish
        )
        *carry, inward = plan.route.legs
        run(arm, replace(plan.route, legs=carry))
        # On its way down to a spot that the caller chose, the load stays on whatever it meets.
        by_touch = self._destination.spot and self._entry is None
        servo = replace(inward.servo, touches=1.5) if by_touch else inward.servo
        leg(arm, inward.phase, inward.goal, servo, within=np.inf if by_touch else _SHORT_M)
        if not self._still_held():
            return {"stop_reason": "dropped"}
        plan = self._lower(plan, site)
        lay = arm.pose.carrying(self._load.place)
        self._let_go(plan, lay)
        placed = self._check(plan, site, lay)
        self._report["placed"] = placed
        return {"stop_reason": "misplaced" if placed is False else "reached"}

    def _after_swinging(self, plan: Delivery, site: Site) -> Delivery:
        """A load that is held far from its middle droops on the way, so it is measured again."""
        arm, legs = self._arm, plan.route.legs
        lever = length((arm.pose.rotation @ self._load.foot)[:2])
        if lever < _LEVER_M or self._load.shape is None or len(legs) < 3:
            return plan
        run(arm, replace(plan.route, legs=legs[:-2]))
        measure_load(arm)
        if (load := arm.hand.load) is not None and load is not self._load:
            self._load = replace(load, sag=self._load.sag or load.sag)
            arm.hand.load = self._load
            if isinstance(again := self._plan(site), Delivery):
                return again
        return replace(plan, route=replace(plan.route, legs=legs[-2:]))

    def _still_held(self) -> bool:
        return self._arm.holding

    @property
    def _middle(self) -> Array:
        return vector([0, 0, self._load.known_shape.hull.high[2] / 2])

    def _plan(self, site: Site) -> Delivery | Blocked:
        planner = DeliveryPlanner(self._arm, self._load, site, self._rotation)
        if self._entry is not None:
            return planner.exact(self._entry)
        if not self._destination.spot:
            return planner.fitted()
        if isinstance(exact := planner.exact(), Delivery):
            return exact
        if (container := container_at(self._scene, site)) is not None:
            nearby = DeliveryPlanner(self._arm, self._load, container, self._rotation).fitted()
            if isinstance(nearby, Delivery):
                return self._brushing(planner, container, nearby)
        # The load may brush what it is put on or in. Failing that, and a better fit, anything.
        ways: list[Callable[[], Delivery | Blocked]] = [
            planner.fitted,
            partial(planner.exact, avoided=np.zeros((0, 3))),
        ]
        if site.thing is not None:
            ways.insert(0, partial(planner.exact, avoided=self._scene.obstacles(site.thing)))
        return next((found for way in ways if isinstance(found := way(), Delivery)), exact)

    def _brushing(self, planner: DeliveryPlanner, container: Site, nearby: Delivery) -> Delivery:
        """A soft arm keeps to the caller's spot if the load would only brush the container."""
        shift = length((nearby.rest.position - self._report["target_xyz"])[:2])
        if shift > _BRUSHING_M or self._arm.info.push_lead is not None or container.thing is None:
            return nearby
        brushing = planner.exact(avoided=self._scene.obstacles(container.thing))
        return brushing if isinstance(brushing, Delivery) else nearby

    def _lower(self, plan: Delivery, site: Site) -> Delivery:
        """Go down until the load touches, or the hand has no more room. Says where it will rest."""
        arm, planner = self._arm, Planner.now(self._arm)
        unseen = site.hollow is not None and not site.hollow.floor_seen
        # What seems to hold a load above a container's floor, like a lining, may give way.
        above = self._floor(plan) - site.wish[2] if site.boxed and site.entrance is None else 0.0
        deeper = np.arange(above + _PAST_M, _SOFT_M, -0.01).tolist() if above > _SOFT_M else []
        goal = plan.release
        for past in (*deeper, 0.015 if unseen else _PAST_M, _PAST_M / 2):
            lower = plan.release.moved(-past * UP)
            hand = planner.around.of_hand(planner.shapes, lower.matrix[None], arm.state.opening)
            if least(hand)[0] > TIGHT_M:
                goal = lower
                break
        touched = not leg(arm, "set down", goal, _SET_DOWN, within=np.inf).reached
        if not deeper:
            return plan
        sunk = max(0.0, plan.release.position[2] - arm.pose.position[2])
        # A hand that had no room to go lower has learnt nothing of what holds the load.
        resting = touched or sunk < _SOFT_M / 2
        return replace(plan, rest=plan.rest.moved(-(sunk if resting else above) * UP))

    def _let_go(self, plan: Delivery, lay: Pose) -> None:
        arm, shape = self._arm, self._load.known_shape
        way = way_out(arm, lay.to_world(shape.points), plan.door.position - arm.pose.position)
        arm.context.caller.status = "release"
        lowest = lay.to_world(shape.hull.vertices)[:, 2].min()
        self._report["drop_m"] = max(0.0, float(lowest - self._floor(plan)))
        arm.grip(way.opening)
        arm.hand.let_go = None
        self._scene.leave(shape.id, shape.points, plan.rest)
        for each in way.legs:
            leg(arm, each.phase, each.goal, each.servo, within=np.inf)

    def _floor(self, plan: Delivery) -> float:
        """Where the load's lowest point will rest."""
        return float(plan.rest.to_world(self._load.known_shape.hull.vertices)[:, 2].min())

    def _check(self, plan: Delivery, site: Site, lay: Pose) -> bool | None:
        """Whether the load is seen where it was sent. None if no camera can see that place."""
        arm, shape = self._arm, self._load.known_shape
        arm.grip(None, steps=4)
        expected = plan.rest.to_world(shape.points)
        known = {each.id for each in self._scene.things}
        views = look(arm.context)
        judged = sum(np.count_nonzero(view.compare(expected)) for view in views)
        if judged < 0.25 * len(expected) and wrist_camera(arm):
            views += look(arm.context, [str(arm.info.camera)])
        if came_along(arm, expected):
            return False
        thing = (
            self._scene.thing(shape.id)
            if shape.id
            else self._scene.thing_at(plan.rest.to_world(self._middle), 0.05)
        )
        if thing is None and site.boxed:
            # It may have slid to another part of the container, and be hidden there.
            new = [each for each in self._scene.things if each.id not in known]
            thing = min(new, key=lambda each: length(each.position - lay.position), default=None)
        if thing is None:
            gone = np.any([view.compare(expected)[0] for view in views], axis=0)
            return False if gone.mean() > 0.3 and not site.boxed else None
        found, miss = register(KDTree(shape.points), thing.cloud.xyz, plan.rest, 0.05)
        middle = (
            found.to_world(self._middle)
            if miss < 0.008
            else np.append(thing.footprint[0], (thing.top + thing.bottom) / 2)
        )
        # A partial view fits a tilted shape nearly as well, so a tilt has to fit closely.
        fits = miss < (0.008 if found.rotation[:, 2] @ plan.rest.rotation[:, 2] > 0.995 else 0.002)
        if fits:
            self._report["rests_at"] = middle
            self._scene.leave(shape.id, shape.points, found)
        fell = float(lay.to_world(self._middle)[2] - middle[2])
        if fell > self._report["drop_m"] + (0.02 if fits else 0.06):
            self._report["drop_m"] = fell
        wanted = plan.rest.to_world(self._middle)
        if site.boxed and site.hollow is not None:
            down = middle[2] < wanted[2] + _PLACED_WITHIN_M
            return bool(down and site.hollow.holds(np.append(middle[:2], site.wish[2]), 0.01))
        upright = miss > 0.008 or found.rotation[:, 2] @ plan.rest.rotation[:, 2] > 0.7
        sent = site.wish if self._destination.spot else plan.rest.position
        return bool(
            length((middle - wanted)[:2]) < _PLACED_WITHIN_M
            and abs(middle[2] - wanted[2]) < _PLACED_WITHIN_M
            and upright
            and abs(sent[2] - plan.rest.position[2]) < 0.06
        )
