"""What a hand holds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rpent.geometry.hull import Hull, box_corners
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, vector


@dataclass(frozen=True, eq=False)
class Shape:
    """A thing as it stood, with the origin in the middle of its underside and z up."""

    points: Array
    """(N, 3), with its hidden sides filled in."""
    hollow: bool = False
    id: int = 0
    """In the scene, or 0."""

    @cached_property
    def hull(self) -> Hull:
        return Hull(self.points)


@dataclass(frozen=True, eq=False)
class Load:
    """A held object, in the hand's frame."""

    foot: Array
    """The middle of the object's underside."""
    radius: float
    """How far the object extends from its upright axis."""
    height: float = 0.0
    """0 if it is not known."""
    shape: Shape | None = None
    axes: Array | None = None
    """(3, 3): those of `shape`."""
    sag: Pose | None = None
    """Where `shape` was at the grasp, if it has swung in the fingers since."""

    @classmethod
    def of(cls, shape: Shape, place: Pose, sag: Pose | None = None) -> Load:
        """`place` is the shape's frame in the hand's."""
        radius = float(np.linalg.norm(shape.hull.vertices[:, :2], axis=1).max())
        return cls(place.position, radius, float(shape.hull.high[2]), shape, place.rotation, sag)

    @cached_property
    def place(self) -> Pose:
        """The shape's frame. One that was not measured hangs along the approach."""
        return Pose(self.foot, np.diag([1.0, -1.0, -1.0]) if self.axes is None else self.axes)

    @cached_property
    def known_shape(self) -> Shape:
        """The measured shape, or else an upright prism of its size."""
        if self.shape is not None:
            return self.shape
        turns = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        ring = self.radius * np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])
        return Shape(np.concatenate([ring, ring + vector([0, 0, self.height or self.foot[2]])]))

    @cached_property
    def hull(self) -> Hull:
        return Hull(self.place.to_world(self.known_shape.hull.vertices))


UNKNOWN = Load.of(
    Shape(box_corners([-0.03, -0.03, 0], [0.03, 0.03, 0.06])),
    Pose(vector([0, 0, 0.04]), np.diag([1.0, -1.0, -1.0])),
)
"""Assumed of a load that nothing has measured."""
