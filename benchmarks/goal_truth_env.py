"""The LIBERO env process with an oracle that points at each goal, and a judge of what happened.

Only benchmarks and tests start it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import ndimage

from robots._shared.diagnosis.things import touching
from robots._shared.simulation.graphics import select_backend
from robots.libero.clean import CleanJudge
from robots.libero.env_server import LiberoEnv
from rpent.rpc.program import Backend, run_service, service_parser

_SIDES = {"front": "in_front_of", "back": "behind", "left": "left_of", "right": "right_of"}


class Oracle:
    """Chooses only the tool, the pixel and the relation."""

    def __init__(self, env: LiberoEnv) -> None:
        self._env = env

    def begin(self) -> list[list[str]]:
        """The goals that do not hold yet, in an order that can be carried out."""
        scene = self._env.robot.scene
        self._task, self._model, self._data = scene.env.env, scene.model, scene.data
        self._judge = CleanJudge(scene.env, scene.step)
        self._touched: set[tuple[str, str]] = set()
        if not isinstance(scene.step, functools.partial):
            scene.step = functools.partial(self._step, scene.step)
        goals = [list(goal) for goal in self._judge.goals.predicates]
        filled = [goal[2] for goal in goals if goal[0] == "in"]
        for region in dict.fromkeys(filled):
            site = self._task.object_sites_dict[region]
            if site.joints and not self._task._eval_predicate(["open", region]):
                goals.append(["open", region])
        moved = [goal[1] for goal in goals if len(goal) == 3]

        def rank(goal: list[str]) -> int:
            if goal[0] == "close":
                return 5 if any(region.startswith(goal[1]) for region in filled) else 0
            return 2 + (goal[2] in moved) if len(goal) == 3 else 1

        ordered = sorted({tuple(goal): goal for goal in goals}.values(), key=rank)
        return [goal for goal in ordered if goal[0] == "close" or not self.holds(goal)]

    def holds(self, goal: list[str]) -> bool:
        return bool(self._task._eval_predicate(goal))

    def aim(self, goal: list[str]) -> dict[str, Any]:
        """A pixel of the scene camera now for each thing that a goal names, and the relation."""
        frame = self._env.robot.capture(["agentview"])["agentview"]
        kind, name, *target = goal
        if not target:
            return {"point": self._pixel(frame, self._moving_part(name))}
        found = {"point": self._pixel(frame, self._whole(name))}
        site = self._task.object_sites_dict.get(target[0])
        if site is None:
            return found | {"to": self._pixel(frame, self._whole(target[0])), "relation": "on"}
        centre = self._data.site(target[0]).xpos
        if site.parent_name not in self._task.obj_body_id:
            return found | self._beside(frame, target[0], name)
        size = np.abs(self._data.site(target[0]).xmat.reshape(3, 3) @ site.size)
        shelf_floor = "shelf" in target[0] and "bottom" in target[0]
        near = centre - [0, 0, size[2] * (kind == "in")]
        pixel = self._pixel(frame, self._whole(site.parent_name), near, size)
        return found | {"to": pixel, "relation": "under" if shelf_floor else kind}

    def state(self) -> dict[str, Any]:
        """Where each thing is, which both fingers touch, and what was touched since last asked."""
        things, model = self._judge.goals.things, self._model
        fingers = [model.body(f"gripper0_{side}finger").id for side in ("left", "right")]
        pairs = {(a, b) for a, b, _ in touching(model, self._data)}
        held = [t.name for b, t in things.items() if all((f, b) in pairs for f in fingers)]
        places = {t.name: [*t.position, t.tilt_rad()] for t in things.values() if t.loose}
        touched, self._touched = sorted(self._touched), set()
        return {"held": held, "places": places, "touched": touched}

    def _step(self, step: Callable[[Any], bool], action: Any) -> bool:
        solved, model = step(action), self._model
        robot = model.body_rootid[model.body("robot0_link0").id]
        for own, other, _ in touching(model, self._data):
            if model.body_rootid[own] == robot != model.body_rootid[other]:
                self._touched.add((model.body(own).name, model.body(other).name))
        return solved

    def riders(self, name: str) -> list[str]:
        """The loose things that lie in a drawer, and so move with it."""
        if name not in self._task.object_sites_dict:
            return []
        loose = (t.name for t in self._judge.goals.things.values() if t.loose)
        return [each for each in loose if self.holds(["in", each, name])]

    def verdict(self) -> dict[str, Any]:
        verdict = self._judge.verdict()
        return {"clean": verdict.clean, "reasons": verdict.reasons}

    def _beside(self, frame: Any, region: str, moved: str) -> dict[str, Any]:
        centre = self._data.site(region).xpos
        words = set(region.split("_"))
        bodies = {n: b for n, b in self._task.obj_body_id.items() if n != moved}

        def fit(name: str) -> float:
            return len(words & set(name.split("_"))) - np.linalg.norm(
                self._data.xpos[bodies[name]] - centre
            )

        reference = max(bodies, key=fit)
        side = next((_SIDES[word] for word in words if word in _SIDES), None)
        if side is None:
            return {"to": np.rint(frame.project(centre)[0]).astype(int).tolist(), "relation": "on"}
        return {"to": self._pixel(frame, self._whole(reference)), "relation": side}

    def _whole(self, name: str) -> Any:
        return self._model.body_rootid[self._model.geom_bodyid] == self._task.obj_body_id[name]

    def _moving_part(self, name: str) -> Any:
        owner = self._task.object_sites_dict.get(name) or self._task.get_object(name)
        bodies = [self._model.joint(joint).bodyid[0] for joint in owner.joints]
        return np.isin(self._model.body_weldid[self._model.geom_bodyid], bodies)

    def _pixel(
        self, frame: Any, geoms: Any, near: Any = None, size: Any = None
    ) -> list[int] | None:
        """A pixel of some geoms: the nearest to a point, or else the farthest from their edge."""
        groups = self._model.geom_group.copy()
        self._model.geom_group[geoms] = 0
        mask = self._env.robot.capture(["agentview"])["agentview"].depth != frame.depth
        self._model.geom_group[:] = groups
        if not mask.any():
            return None
        inside = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
        if near is None:
            return [int(at) for at in np.unravel_index(inside.argmax(), mask.shape)]
        offsets = np.abs(frame.points - near)
        outside = np.maximum(offsets - size * [0.8, 0.8, 2], 0).sum(axis=2)
        costs = np.where(
            inside >= min(2, inside.max()), 5 * outside + np.linalg.norm(offsets, axis=2), np.inf
        )
        return [int(at) for at in np.unravel_index(costs.argmin(), mask.shape)]


def _load() -> Backend:
    select_backend()
    env = LiberoEnv()
    oracle = Oracle(env)
    names = ("begin", "holds", "aim", "state", "riders", "verdict")
    truth = {f"truth.{name}": getattr(oracle, name) for name in names}
    return Backend(env.methods() | truth, close=env.close)


if __name__ == "__main__":
    run_service(service_parser(__doc__).parse_args(), _load)
