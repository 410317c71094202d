"""With shut fingers, slide a round object of any size across the table to a random point."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import mujoco
import numpy as np

from robots._shared.arms import fr3
from robots.dual_franka.rl.env import PRIVILEGED, ArmEnv, Outcome
from robots.dual_franka.rl.model import ARM, CONTROL_PERIOD_S, arm_spec
from rpent.geometry.clusters import Indices
from rpent.geometry.fits import directions
from rpent.geometry.vectors import Array
from rpent.rl.description import Action, EnvDescription, Goal, Term
from rpent.rl.terms import Situation, norms

_FINGERTIPS_M = 0.018
_RADII_M, _HEIGHTS_M, _MASSES_KG = (0.04, 0.09), (0.02, 0.05), (0.05, 0.2)
_GOAL = Goal(
    low=(0.36, -0.38, _FINGERTIPS_M),
    high=(0.7, 0.38, _FINGERTIPS_M),
    tolerance_m=0.02,
    object_radius_m=_RADII_M,
)
_STEP_M, _DISTANCES_M = 0.02, (0.06, 0.25)
# From the fingertips' middle to the object's side: at the start, and when they touch.
_START_GAPS_M, _TOUCH_M = (0.03, 0.06), 0.012
_CAMERA_NOISE_M = 0.002
_OBJECTS = 16
_FINGER_BIT, _TABLE_BIT = 1, 2
_SEEN = [
    Term(name="push_hand_position", shape=(2,), scale=15),
    Term(name="push_hand_velocity", shape=(2,), scale=7),
    Term(name="push_distance", shape=(1,), scale=8),
    Term(name="object_radius", shape=(1,), scale=10),
]


class Push(ArmEnv):
    """The `push` task. The policy sees the object with a camera's noise, the critic exactly."""

    description = EnvDescription(
        task="push",
        robot="dual_franka",
        summary="Slide a round object, such as a plate or a bowl, across the table to a point.",
        control_period_s=CONTROL_PERIOD_S,
        max_steps=80,
        observations={"policy": _SEEN, "critic": [*_SEEN, *PRIVILEGED]},
        action=Action(kind="push_step", size=2, scale=_STEP_M),
        goal=_GOAL,
    )

    def _models(self) -> list[Any]:
        """A model for each env. The objects are the same in every run, so that results compare."""
        low, high = np.transpose([_RADII_M, _HEIGHTS_M, _MASSES_KG])
        objects = np.random.default_rng(0).uniform(low, high, (min(_OBJECTS, self.num_envs), 3))
        self._sizes = np.resize(objects, (self.num_envs, 3))
        spec = _table_with_object()
        models = [_compiled(spec, *each) for each in objects]
        return [models[index % len(models)] for index in range(self.num_envs)]

    def _draw(self, envs: Indices) -> Array:
        """Sample starts, with the hand on any side of the object, the wrong one included."""
        count, uniform = len(envs), self._random.uniform
        low, high = _GOAL.low[:2], _GOAL.high[:2]
        targets = uniform(_GOAL.low, _GOAL.high, (count, 3))
        centres, redo = np.zeros((count, 2)), np.ones(count, dtype=bool)
        while redo.any():
            ways = uniform(*_DISTANCES_M, (count, 1)) * directions(uniform(0, 2 * np.pi, count))
            centres[redo] = (targets[:, :2] + ways)[redo]
            redo[:] = ((centres < low) | (centres > high)).any(axis=1)
        away = self._sizes[envs, :1] + uniform(*_START_GAPS_M, (count, 1))
        hands = centres + away * directions(uniform(0, 2 * np.pi, count))
        joints = self.chain.solve(np.column_stack([hands, targets[:, 2]]))
        return np.column_stack([targets, joints, centres, np.tile([0, 1, 0, 0, 0], (count, 1))])

    def _truth(self) -> Situation:
        centres = self.physics.qpos[:, 7:9].copy()
        return replace(super()._truth(), object_centre=centres, object_radius=self._sizes[:, :1])

    def _sensed(self, truth: Situation) -> Situation:
        noise = self._random.normal(0, _CAMERA_NOISE_M, (self.num_envs, 2))
        return replace(truth, object_centre=truth.object_centre + noise)

    def _judge(self, before: Situation, after: Situation) -> Outcome:
        """Reward progress, charge a little for each step, and end with a bonus on arrival."""
        error = norms(after.push)[:, 0]
        arrived = error < _GOAL.tolerance_m
        reward = 10 * (_way_left(before) - _way_left(after)) - 0.01 + 2 * arrived
        return Outcome(reward, error, terminated=arrived)


def _way_left(now: Situation) -> Array:
    """The distance left: the object's to its target, plus the hand's to get behind the object."""
    hand = now.to_push_frame(now.hand[:, :2] - now.object_centre)
    touch = now.object_radius[:, 0] + _TOUCH_M
    around = touch * np.abs(np.arctan2(hand[:, 1], -hand[:, 0]))
    distance = norms(now.push)[:, 0]
    way: Array = 2 * distance + around / 2 + np.abs(norms(hand)[:, 0] - touch) / 2
    return way


def _table_with_object() -> Any:
    """As on the twin, the object is a cylinder that stands on a box hidden inside it.

    The shut fingertips collide as one ball. At this time step their meshes, like the twin's stiff
    contacts, now and then fling the object away.
    """
    spec = arm_spec()
    body = spec.worldbody.add_body(name="object")
    body.add_freejoint()
    kinds = mujoco.mjtGeom
    side = body.add_geom(name="side", type=kinds.mjGEOM_CYLINDER, rgba=[0.2, 0.4, 0.85, 1])
    foot = body.add_geom(name="foot", type=kinds.mjGEOM_BOX, group=fr3.UNSEEN, mass=0)
    side.contype, side.conaffinity, foot.contype, foot.conaffinity = 0, _FINGER_BIT, 0, _TABLE_BIT
    spec.geom("table").contype = _TABLE_BIT
    tips = spec.body(f"{ARM}/hand").add_geom(size=[_TOUCH_M, 0, 0], mass=0, group=fr3.UNSEEN)
    tips.type, tips.pos = kinds.mjGEOM_SPHERE, spec.site(f"{ARM}/{fr3.TCP}").pos
    tips.contype, tips.conaffinity = _FINGER_BIT, 0
    spec.option.cone, spec.option.impratio = mujoco.mjtCone.mjCONE_PYRAMIDAL, 1
    return spec


def _compiled(spec: Any, radius: float, height: float, mass: float) -> Any:
    side, foot = spec.geom("side"), spec.geom("foot")
    side.size, foot.size = [radius, height / 2, 0], [0.7 * radius, 0.7 * radius, height / 2]
    side.pos = foot.pos = [0, 0, height / 2]
    side.mass = mass
    return spec.compile()
