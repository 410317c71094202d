"""The geometry of FR3 arms that share a table: poses, joints, and the gap between the arms."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations

import mink
import mujoco
import numpy as np
from scipy.optimize import nnls

from robots._shared import fr3
from robots._shared.mujoco_body import link_boxes, mesh_vertices
from robots._shared.mujoco_pose import pose_of, wxyz
from robots._shared.rig import Reading
from rpent.errors import BadInput
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, capped, length, vector

FAR_M = 0.25
"""Gaps beyond this are not measured."""

_ITERATIONS, _SOLVED_M, _SOLVED_RAD = 5, 1e-4, 5e-4
# While the hand travels, the elbow drifts towards its rest posture at this rate.
_RELAX_RAD_PER_M = 2.0
# How firmly the weights of a mean are held to a sum of 1.
_SUM_WEIGHT = 100.0
_HAND_LENGTHS_M = (0.05, 0.35)


def hull_distance(one: Array, other: Array) -> float:
    """The distance between the convex hulls of two sets of points (N, 3); 0 if they overlap.

    It finds the nearest two weighted means. MuJoCo 3.3's own `mj_geomDistance` gives 0 for some
    meshes that are far apart.
    """
    middle, count = one.mean(axis=0), len(one)
    system = np.zeros((5, count + len(other)))
    system[:3] = np.concatenate([one - middle, middle - other]).T
    system[3, :count] = system[4, count:] = _SUM_WEIGHT
    return float(nnls(system, vector([0, 0, 0, _SUM_WEIGHT, _SUM_WEIGHT]))[1])


class Kinematics:
    """Everything is in the world frame. It keeps no state from call to call."""

    def __init__(self, bases: Mapping[str, Pose], rest: Mapping[str, Array]) -> None:
        self.bases, self.rest = bases, rest
        model = self._model = fr3.with_arms(mujoco.MjSpec(), bases).compile()
        self._body = mink.Configuration(model)
        self._data = self._body.data
        self._joints = {arm: [model.joint(f"{arm}/{j}").id for j in fr3.JOINTS] for arm in bases}
        self._hulls = [[model.geom(f"{arm}/{n}_hull").id for n in fr3.LINKS] for arm in bases]
        self._reach = {arm: mink.FrameTask(f"{arm}/{fr3.TCP}", "site", 1.0, 0.3) for arm in bases}
        self._posture = mink.PostureTask(model, cost=0.004)
        self._limits = [mink.ConfigurationLimit(model, min_distance_from_limits=0.02)]
        self.joint_ranges: Array = model.jnt_range[next(iter(self._joints.values()))]
        """(7, 2)"""

    def fit_hand(self, arm: str, reading: Reading) -> None:
        """Put the fingertips where a real arm says they are: its gripper may be of any length."""
        self._place({arm: reading.joints})
        flange = pose_of(self._data.body(f"{arm}/hand"))
        tips = Pose(
            flange.to_local(reading.pose.position), flange.rotation.T @ reading.pose.rotation
        )
        shortest, longest = _HAND_LENGTHS_M
        if tips.position[2] < shortest or length(tips.position) > longest:
            raise BadInput(
                f"The {arm} arm has its end effector at {tips.position.round(3).tolist()} from "
                f"its flange. In Desk, set it between the fingertips, {shortest:g} to "
                f"{longest:g} m out."
            )
        site = self._model.site(f"{arm}/{fr3.TCP}")
        site.pos, site.quat, site.sameframe = tips.position, wxyz(tips), 0

    def body(self, readings: Mapping[str, Reading]) -> Array:
        """A `Frame.body` for arms that stand like this."""
        for arm, reading in readings.items():
            fingers = self._joints[arm][-1] + 1
            self._data.qpos[fingers : fingers + 2] = reading.opening / 2
        self._place({arm: reading.joints for arm, reading in readings.items()})
        boxes = [link_boxes(self._model, self._data, f"{arm}/{fr3.LINKS[0]}") for arm in readings]
        return np.concatenate(boxes)

    def pose(self, arm: str, joints: Array) -> Pose:
        self._place({arm: joints})
        return self._tcp(arm)

    def jacobian(self, arm: str, joints: Array) -> Array:
        """(6, 7): the hand's linear, then angular velocity for each joint's."""
        self._place({arm: joints})
        whole = np.zeros((6, self._model.nv))
        site = self._model.site(f"{arm}/{fr3.TCP}").id
        mujoco.mj_jacSite(self._model, self._data, whole[:3], whole[3:], site)
        return whole[:, self._joints[arm]]

    def solve(self, arm: str, goal: Pose, start: Array) -> Array:
        """The joints near `start` that come closest to `goal` within the joint limits."""
        low, high = self.joint_ranges.T
        self._place({**self.rest, arm: np.clip(start, low, high)})
        travel = length(goal.position - self._tcp(arm).position)
        posture = self._data.qpos.copy()
        posture[self._joints[arm]] += capped(self.rest[arm] - start, _RELAX_RAD_PER_M * travel)
        self._posture.set_target(posture)
        self._reach[arm].set_target(mink.SE3(vector([*wxyz(goal), *goal.position])))
        for _ in range(_ITERATIONS):
            distance, angle = self._tcp(arm).apart_from(goal)
            if distance < _SOLVED_M and angle < _SOLVED_RAD:
                break
            tasks = [self._reach[arm], self._posture]
            step = mink.solve_ik(self._body, tasks, 1.0, "daqp", 1e-4, limits=self._limits)
            self._body.integrate_inplace(step, 1.0)
        return vector(self._data.qpos[self._joints[arm]])

    def gap(self, joints: Mapping[str, Array]) -> float:
        """The least distance between two arms' links and palms. Fingers may meet."""
        self._place(joints)
        centres, radii, least = self._data.geom_xpos, self._model.geom_rbound, FAR_M
        for ones, others in combinations(self._hulls, 2):
            apart = np.linalg.norm(centres[ones][:, None] - centres[others], axis=2)
            bounds = apart - radii[ones][:, None] - radii[others]
            for one, other in zip(
                *np.unravel_index(bounds.argsort(None), bounds.shape), strict=True
            ):
                if bounds[one, other] >= least:
                    break
                corners = self._corners(ones[one]), self._corners(others[other])
                least = min(least, hull_distance(*corners))
        return least

    def _corners(self, geom: int) -> Array:
        return pose_of(self._data.geom(geom)).to_world(mesh_vertices(self._model, geom))

    def _place(self, joints: Mapping[str, Array]) -> None:
        for arm, values in joints.items():
            self._data.qpos[self._joints[arm]] = values
        self._body.update()

    def _tcp(self, arm: str) -> Pose:
        return pose_of(self._data.site(f"{arm}/{fr3.TCP}"))
