"""A LIBERO task's goals: what they name, and how far each is from being met."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from robots._shared.diagnosis.causes import Goal
from robots._shared.diagnosis.things import Thing, find_things, let_ride
from rpent.geometry.vectors import Array, length

_PART_CHECKS = {"open": "is_open", "close": "is_close", "turnon": "turn_on", "turnoff": "turn_off"}
_HINGE = 3
# The slack in LIBERO's own predicates, in metres.
_ON_OBJECT_RADIUS, _BELOW_BOX, _BELOW_TOP, _ABOVE_TOP = 0.03, 0.01, 0.005, 0.10


class TaskGoals:
    """A task's goals and things. Create it once the scene has settled: motion counts from then."""

    def __init__(self, env: Any) -> None:
        """`env` is LIBERO's `ControlEnv`."""
        self._task = task = env.env
        self.model, self.data = env.sim.model._model, env.sim.data._data
        self.predicates: list[list[str]] = task.parsed_problem["goal_state"]
        self.things: Mapping[int, Thing] = find_things(self.model, self.data, task.obj_body_id)
        self.named = {
            body
            for kind, *names in self.predicates
            for name in names
            for body in self._bodies(name, inside=kind != "on")
        }
        """The bodies of the things that a goal names, or that must move for it to be met."""
        let_ride(self.model, self.data, self.things, self.named)

    def met(self) -> list[bool]:
        return [bool(self._task._eval_predicate(predicate)) for predicate in self.predicates]

    def measured(self, met_at: Sequence[int | None]) -> list[Goal]:
        return list(map(self._goal, self.predicates, self.met(), met_at))

    def _bodies(self, name: str, *, inside: bool) -> list[int]:
        """A region on a drawer names that drawer. One inside a fixture also names its door."""
        site, owner = self._task.object_sites_dict.get(name), name
        if site is not None:
            owner = site.parent_name
            body = int(self.model.body_weldid[self.model.site(name).bodyid[0]])
            if body in self.things:
                return [body]
        root = self._task.obj_body_id.get(owner)
        parts = [body for body in self.things if self.model.body_rootid[body] == root]
        return [body for body in parts if inside or self.things[body].loose]

    def _goal(self, predicate: Sequence[str], met: bool, met_at: int | None) -> Goal:
        (kind, name, *target), text = predicate, " ".join(predicate)
        if kind not in _PART_CHECKS:
            gap = self._distance(kind, name, target[0]) if target and not met else 0.0
            return Goal(text, name, met, 0.0 if met else round(gap, 4) or None, met_at=met_at)
        site = self._task.object_sites_dict.get(name)
        owner = self._task.get_object(site.parent_name if site else name)
        accepts = getattr(owner, _PART_CHECKS[kind])
        gaps = {joint: self._travel(joint, accepts) for joint in (site or owner).joints}
        # One open joint opens a thing, and all must be shut to close it.
        pick = min if kind in ("open", "turnon") else max
        joint = self.model.joint(pick(gaps, key=gaps.__getitem__))
        unit = "rad" if joint.type[0] == _HINGE else "m"
        off = 0.0 if met else round(gaps[joint.name], 4) or None
        return Goal(text, self.things[int(joint.bodyid[0])].name, met, off, unit, True, met_at)

    def _travel(self, joint: str, accepts: Any) -> float:
        """To the nearest position of the joint that passes LIBERO's check."""
        now, (low, high) = float(self.data.joint(joint).qpos[0]), self.model.joint(joint).range
        places = np.linspace(low - 0.01, high + 0.01, 2001).tolist()
        nearest = sorted([now, *places], key=lambda place: abs(place - now))
        return next((abs(place - now) for place in nearest if accepts(place)), 0.0)

    def _distance(self, kind: str, name: str, target: str) -> float:
        """From the object's origin to the nearest place at which the predicate accepts it."""
        offset = self._position(name) - self._position(target)
        if (site := self._task.object_sites_dict.get(target)) is None:
            aside = max(0.0, length(offset[:2]) - _ON_OBJECT_RADIUS)
            return float(np.hypot(aside, min(0.0, offset[2])))
        axes, size = self.data.site(target).xmat.reshape(3, 3), np.asarray(site.size, float)
        if kind == "in":
            high = np.abs(axes @ size)
            low = -high - [0, 0, _BELOW_BOX]
        else:
            offset = axes @ offset
            low = np.array([-size[0], -size[1], size[2] - _BELOW_TOP])
            high = size + np.array([0, 0, _ABOVE_TOP])
        return length(offset - np.clip(offset, low, high))

    def _position(self, name: str) -> Array:
        return np.array(self._task.object_states_dict[name].get_geom_state()["pos"])
