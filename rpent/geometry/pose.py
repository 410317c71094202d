"""Poses of a hand. Its z axis is the approach direction, and its fingers open along its y axis."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from rpent.geometry.vectors import UP, Array, capped, length, unit, vector

DOWN: Array = np.diag([1.0, -1.0, -1.0])
"""The hand pointing straight down, at yaw 0."""


@dataclass(frozen=True, eq=False)
class Pose:
    """A position (3,) and a rotation matrix (3, 3) whose columns are the frame's axes."""

    position: Array
    rotation: Array

    @classmethod
    def from_quat(cls, position: ArrayLike, quat: ArrayLike) -> Pose:
        return cls(vector(position), Rotation.from_quat(vector(quat)).as_matrix())

    @classmethod
    def from_xyz_quat(cls, values: ArrayLike) -> Pose:
        """The inverse of `xyz_quat`."""
        return cls.from_quat(*np.split(vector(values), [3]))

    @property
    def quat(self) -> Array:
        """xyzw, with a `stable_sign`."""
        return stable_sign(vector(Rotation.from_matrix(self.rotation).as_quat()))

    @property
    def xyz_quat(self) -> list[float]:
        """The position and then `quat`, as results give a pose."""
        return [*self.position.tolist(), *self.quat.tolist()]

    @classmethod
    def from_matrix(cls, matrix: Array) -> Pose:
        return cls(matrix[:3, 3], matrix[:3, :3])

    @property
    def matrix(self) -> Array:
        """(4, 4)"""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.rotation, self.position
        return matrix

    @property
    def inverse(self) -> Pose:
        return Pose(-self.position @ self.rotation, self.rotation.T)

    def at(self, position: ArrayLike) -> Pose:
        return Pose(vector(position), self.rotation)

    def moved(self, offset: ArrayLike) -> Pose:
        return Pose(self.position + vector(offset), self.rotation)

    def carrying(self, child: Pose) -> Pose:
        """The world pose of `child`, which is given in this frame."""
        return Pose(self.to_world(child.position), self.rotation @ child.rotation)

    def apart_from(self, other: Pose) -> tuple[float, float]:
        """The distance and the angle between the two."""
        turn = turn_between(self.rotation, other.rotation)
        return length(other.position - self.position), length(turn)

    def step_toward(self, goal: Pose, metres: float, radians: float) -> Pose:
        """The pose one step along the straight line to `goal`, within these two limits."""
        turn = capped(turn_between(self.rotation, goal.rotation), radians)
        return Pose(
            self.position + capped(goal.position - self.position, metres),
            turned(self.rotation, turn),
        )

    def to_world(self, points: Array) -> Array:
        """Convert points (..., 3) from this frame to the world frame."""
        return points @ self.rotation.T + self.position

    def to_local(self, points: Array) -> Array:
        """Convert points (..., 3) from the world frame to this frame."""
        return (points - self.position) @ self.rotation


def stable_sign(quat: Array) -> Array:
    """The same rotation with its largest component positive, which is stable near a half turn."""
    return quat if quat[np.abs(quat).argmax()] > 0 else -quat


def turned(rotation: Array, turn: ArrayLike) -> Array:
    """`rotation` after a turn given as a rotation vector in the world frame."""
    way = vector(turn)
    if (angle := length(way)) < 1e-12:
        return vector(rotation)
    x, y, z = (way / angle).tolist()
    cross = vector([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return vector(
        rotation + (math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross) @ rotation
    )


def turn_between(start: Array, end: Array) -> Array:
    """The shortest world-frame rotation vector that takes `start` to `end`."""
    step = end @ start.T
    sine = 0.5 * vector([step[2, 1] - step[1, 2], step[0, 2] - step[2, 0], step[1, 0] - step[0, 1]])
    cosine = 0.5 * (step[0, 0] + step[1, 1] + step[2, 2] - 1.0)
    if cosine < -0.9:
        return vector(Rotation.from_matrix(step).as_rotvec())
    # Away from a half turn the closed form is exact, and ten times cheaper on every tick.
    size = length(sine)
    return sine * (math.atan2(size, cosine) / size) if size > 1e-12 else sine


def wrapped(angle: float) -> float:
    """The same angle in [-pi, pi]."""
    return math.remainder(angle, math.tau)


def yaw_of(rotation: Array) -> float:
    """The heading of the hand's x axis."""
    return math.atan2(rotation[1, 0], rotation[0, 0])


def pitch_of(rotation: Array) -> float:
    """The tilt about world x: 0 points down, and pi/2 points along +y."""
    return math.atan2(rotation[1, 2], -rotation[2, 2])


def with_yaw(rotation: Array, yaw: float) -> Array:
    """`rotation`, turned the short way about the vertical until it has this heading."""
    return turned(rotation, UP * wrapped(yaw - yaw_of(rotation)))


def from_yaw_pitch(yaw: float, pitch: float = 0.0) -> Array:
    """The rotation that has this `yaw_of` and `pitch_of`, and does not lean along x."""
    cosine = math.cos(pitch)
    spin = math.atan2(math.sin(yaw) * math.copysign(1.0, cosine), math.cos(yaw) * abs(cosine))
    return turned(turned(DOWN, [0.0, 0.0, spin]), [pitch, 0.0, 0.0])


def from_axes(approach: Array, finger_axis: Array) -> Array:
    """The rotation that approaches along `approach`, its fingers nearest to `finger_axis`."""
    z = unit(approach)
    y = unit(finger_axis - (finger_axis @ z) * z)
    return np.column_stack([np.cross(y, z), y, z])


def nearer_twin(rotation: Array, reference: Array) -> Array:
    """`rotation` or the equivalent grasp a half turn from it, whichever is nearer `reference`."""
    twin = rotation * [-1.0, -1.0, 1.0]
    return rotation if np.sum(rotation * reference) >= np.sum(twin * reference) else twin


def pointed(rotation: Array, approach: Array) -> Array:
    """`rotation` after the smallest turn that makes it approach along `approach`."""
    turn, _ = Rotation.align_vectors(unit(approach)[None], rotation[None, :, 2])
    return vector(turn.as_matrix() @ rotation)
