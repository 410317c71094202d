"""The geometry of arms that share a table: poses, joints, and the gap between the arms."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations

import mink
import mujoco
import numpy as np
from scipy.optimize import nnls

from robots._shared.arms.body import body_of
from robots._shared.arms.fr3 import FR3
from robots._shared.arms.model import ArmModel
from robots._shared.arms.robotiq import robotiq_shape
from robots._shared.drivers.rig import Reading
from robots._shared.simulation.mujoco_body import box_around, geom_outline, link_boxes
from robots._shared.simulation.mujoco_pose import pose_of, wxyz
from rpent.body import FINGERS, HAND, ArmBody
from rpent.errors import BadInput
from rpent.geometry.hull import Hull
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, capped, length, vector

FAR_M = 0.25
"""Gaps beyond this are not measured."""
BASE = "base"
"""The name of an arm's part that does not move."""

_DAMPING = 1e-4
# While the hand travels, the elbow drifts towards its rest posture at this rate.
_RELAX_RAD_PER_M = 2.0
# The penalty weight that makes each convex combination in `hull_distance` sum to 1.
_SUM_WEIGHT = 100.0
_HAND_LENGTHS_M = (0.05, 0.35)
_TOUCHING_M = 1e-6


def hull_distance(one: Array, other: Array) -> float:
    """The distance between the convex hulls of two sets of points (N, 3); 0 if they overlap.

    It solves for the nearest two convex combinations. MuJoCo 3.3's own `mj_geomDistance` gives 0
    for some meshes that are far apart.
    """
    middle, count = one.mean(axis=0), len(one)
    system = np.zeros((5, count + len(other)))
    system[:3] = np.concatenate([one - middle, middle - other]).T
    system[3, :count] = system[4, count:] = _SUM_WEIGHT
    return float(nnls(system, vector([0, 0, 0, _SUM_WEIGHT, _SUM_WEIGHT]))[1])


def near_pairs(
    ones: Mapping[str, Array], others: Mapping[str, Array], within: float
) -> Iterator[tuple[str, str, float]]:
    """The names of two convex shapes that are nearer than `within`, and their distance.

    Where they overlap it is negative, by the shortest way out along one of the world's axes.
    """
    first, second = (
        vector([(corners.min(axis=0), corners.max(axis=0)) for corners in shapes.values()])
        for shapes in (ones, others)
    )
    apart = np.maximum(first[:, None, 0] - second[:, 1], second[:, 0] - first[:, None, 1]).max(-1)
    for row, column in np.argwhere(apart < within).tolist():
        one, other = list(ones)[row], list(others)[column]
        if (distance := hull_distance(ones[one], others[other])) < within:
            yield one, other, distance if distance > _TOUCHING_M else min(0, apart[row, column])


class Kinematics:
    """Forward and inverse kinematics of named arms in the world frame. Calls are independent."""

    def __init__(
        self, bases: Mapping[str, Pose], rest: Mapping[str, Array], arm_model: ArmModel = FR3
    ) -> None:
        self.bases, self.rest, self.arm_model = bases, rest, arm_model
        model = self._model = arm_model.build(bases).compile()
        self._body = mink.Configuration(model)
        self._data = self._body.data
        self._joints = {a: [model.joint(f"{a}/{j}").id for j in arm_model.joints] for a in bases}
        self.grippers = dict.fromkeys(bases, arm_model.gripper)
        self._bodies: dict[str, ArmBody] = {}
        self._feet = {arm: self._foot(arm) for arm in bases}
        self._sites, ik = {arm: f"{arm}/{arm_model.tcp}" for arm in bases}, arm_model.ik
        self._reach = {
            arm: mink.FrameTask(site, "site", 1.0, ik.orientation_cost)
            for arm, site in self._sites.items()
        }
        self._posture = mink.PostureTask(model, cost=ik.posture_cost)
        self._limits = [mink.ConfigurationLimit(model, min_distance_from_limits=ik.limit_margin)]
        self.ranges: dict[str, Array] = {a: model.jnt_range[j] for a, j in self._joints.items()}
        """(joints, 2) for each arm."""
        self.joint_ranges = next(iter(self.ranges.values()))
        """Those of the first arm."""

    def fit_hand(self, arm: str, reading: Reading, robotiq_stroke: float | None = None) -> None:
        """Move the tool point to where a real arm reports it, as its gripper's length may vary.

        With a stroke, a Robotiq's shape replaces that of the model's own gripper.
        """
        self._place({arm: reading.joints})
        flange = pose_of(self._data.body(f"{arm}/{self.arm_model.links[-1]}"))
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
        site = self._model.site(self._sites[arm])
        site.pos, site.quat, site.sameframe = tips.position, wxyz(tips), 0
        self._bodies.pop(arm, None)
        if robotiq_stroke is not None:
            self.grippers[arm], finger = robotiq_shape(robotiq_stroke, length(tips.position))
            body = self.arm_body(arm)
            links = {**body.links, HAND: self.grippers[arm].palm}
            self._bodies[arm] = replace(body, links=links, finger=finger)

    def arm_body(self, arm: str) -> ArmBody:
        if arm not in self._bodies:
            self._place({arm: self.rest[arm]})
            hand, margin = self._tcp(arm), self.arm_model.ik.limit_margin
            body = body_of(self._model, self._data, self._joints[arm], hand, self.rest[arm])
            self._bodies[arm] = replace(body, limits=body.limits + vector([margin, -margin]))
        return self._bodies[arm]

    def shapes(self, arm: str, joints: Array, opening: float) -> dict[str, Array]:
        """The corners (N, 3) of the base, each link, the hand and the fingers."""
        return {BASE: self._feet[arm]} | self.arm_body(arm).shapes(joints, opening)

    def body(self, readings: Mapping[str, Reading]) -> Array:
        """The link boxes, as in `Frame.body`, of arms in these postures."""
        for arm, reading in readings.items():
            self._set_fingers(arm, reading.opening)
        self._place({arm: reading.joints for arm, reading in readings.items()})
        return self._link_boxes()

    def pose(self, arm: str, joints: Array) -> Pose:
        self._place({arm: joints})
        return self._tcp(arm)

    def jacobian(self, arm: str, joints: Array) -> Array:
        """(6, 7): maps joint velocities to the hand's linear and then angular velocity."""
        self._place({arm: joints})
        whole = np.zeros((6, self._model.nv))
        site = self._model.site(self._sites[arm]).id
        mujoco.mj_jacSite(self._model, self._data, whole[:3], whole[3:], site)
        return whole[:, self._joints[arm]]

    def solve(self, arm: str, goal: Pose, start: Array) -> Array:
        """The joints near `start` that come closest to `goal` within the joint limits."""
        low, high = self.ranges[arm].T
        self._place({**self.rest, arm: np.clip(start, low, high)})
        travel = length(goal.position - self._tcp(arm).position)
        posture = self._data.qpos.copy()
        posture[self._joints[arm]] += capped(self.rest[arm] - start, _RELAX_RAD_PER_M * travel)
        self._posture.set_target(posture)
        self._reach[arm].set_target(mink.SE3(vector([*wxyz(goal), *goal.position])))
        ik = self.arm_model.ik
        tasks = [self._reach[arm], *[self._posture] * bool(ik.posture_cost)]
        for _ in range(ik.iterations):
            distance, angle = self._tcp(arm).apart_from(goal)
            if distance < ik.solved_within[0] and angle < ik.solved_within[1]:
                break
            step = mink.solve_ik(self._body, tasks, 1.0, "daqp", _DAMPING, limits=self._limits)
            self._body.integrate_inplace(step, 1.0)
            if np.abs(step).max() < ik.settled_within:
                break
        return vector(np.clip(self._data.qpos[self._joints[arm]], low, high))

    def gap(self, joints: Mapping[str, Array]) -> float:
        """The least distance between two arms' links and palms. Fingers may meet."""
        arms = [self.shapes(arm, values, 0.0) for arm, values in joints.items()]
        pairs = (pair for two in combinations(arms, 2) for pair in near_pairs(*two, FAR_M))
        return min((max(gap, 0.0) for *parts, gap in pairs if FINGERS not in parts), default=FAR_M)

    def _set_fingers(self, arm: str, opening: float) -> None:
        first = self._joints[arm][-1] + 1
        self._data.qpos[first : first + 2] = opening / 2

    def _link_boxes(self) -> Array:
        return np.concatenate([self._boxes_of(arm) for arm in self.bases])

    def _boxes_of(self, arm: str) -> Array:
        boxes = link_boxes(self._model, self._data, f"{arm}/{self.arm_model.links[0]}")
        if self.grippers[arm] is self.arm_model.gripper:
            return boxes
        # The last three boxes are those of the model's own palm and fingers.
        body, hand = self.arm_body(arm), self._tcp(arm)
        finger = body.finger + vector([0, self._data.qpos[self._joints[arm][-1] + 1], 0])
        parts = (body.links[HAND], finger, finger * [-1, -1, 1])
        return np.concatenate([boxes[:-3], [box_around(part, hand) for part in parts]])

    def _foot(self, arm: str) -> Array:
        base = self._model.body(f"{arm}/{self.arm_model.links[0]}").id
        geoms = np.flatnonzero(self._model.geom_bodyid == base).tolist()
        corners = np.concatenate([geom_outline(self._model, geom) for geom in geoms])
        return pose_of(self._data.body(base)).to_world(Hull(corners).vertices)

    def _place(self, joints: Mapping[str, Array]) -> None:
        for arm, values in joints.items():
            self._data.qpos[self._joints[arm]] = values
        self._body.update()

    def _tcp(self, arm: str) -> Pose:
        return pose_of(self._data.site(self._sites[arm]))
