"""How far an arm, its hand and its load are from what is around them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from rpent.body import FINGERS, HAND, ArmBody, Gripper
from rpent.geometry.hull import Hull
from rpent.geometry.vectors import Array, Floats, in_box, vector

LOAD = "load"
FAR_M = 0.03
"""Clearances beyond this are not measured."""

_CHUNK = 24


class Shapes:
    """The convex shapes of one arm. Without a body it has only the hand's."""

    def __init__(self, body: ArmBody | None, gripper: Gripper) -> None:
        self.body = body
        corners = dict(body.links) if body else {HAND: gripper.palm}
        self.palm = Hull(corners.pop(HAND))
        self.links = {name: Hull(points) for name, points in corners.items()}
        self.finger = Hull(body.finger if body else gripper.finger)

    def fingers(self, hands: Array, openings: Array | float) -> Array:
        """(2, N, 4, 4): the frames of both fingers for the hand's frames (N, 4, 4)."""
        frames = np.stack([hands, hands * [-1, -1, 1, 1]])
        frames[..., 3] += frames[..., 1] * np.reshape(openings, (-1, 1)) / 2
        return frames

    @cached_property
    def hand_points(self) -> Array:
        """(N, 3): the palm's surface, and the wrist's above it."""
        wrist = self.palm.surface(0.03) * [1, 0.45, 1] + [
            0,
            0,
            self.palm.low[2] - self.palm.high[2],
        ]
        return np.concatenate([self.palm.surface(0.014), wrist[::3] * [1.4, 1, 1]])


@dataclass(frozen=True, eq=False)
class Clearance:
    """One part's, at each of N postures."""

    distances: Array
    points: Array
    """(N, 3): the nearest of the surroundings."""


@dataclass(frozen=True, eq=False)
class Blocked:
    """What keeps a motion from being made."""

    part: str
    """A link, the hand, the fingers or the load; or a joint, like "joint 4"."""
    xyz: Array | None = None
    """Where that part would meet something."""
    reason: str = ""
    """A safety layer's refusal."""
    id: int | None = None
    """The thing in the way."""

    def report(self) -> dict[str, Any]:
        fields = {"part": self.part, "xyz": self.xyz, "id": self.id, "reason": self.reason or None}
        return {name: value for name, value in fields.items() if value is not None}

    def __str__(self) -> str:
        if self.reason:
            return self.reason
        if self.xyz is None:
            return f"The arm cannot get there: {self.part} is at the end of its range."
        what = "something" if self.id is None else f"thing {self.id}"
        return f"The {self.part} would hit {what} at {self.xyz.round(3).tolist()}."


class Surroundings:
    """Points, and a work surface that nothing may pass through."""

    def __init__(self, points: Array, table_z: Callable[[Array], Array]) -> None:
        self.points, self.table_z = points, table_z
        self._tree = KDTree(points, balanced_tree=False, compact_nodes=False)
        self._single = points.astype(np.float32)

    def clearance(
        self, hull: Hull, frames: Array, within: float = FAR_M, *, table: bool = True
    ) -> Clearance:
        """Of a shape in each of the frames (N, 4, 4). It is negative where the two overlap."""
        rotations, origins = frames[:, :3, :3], frames[:, :3, 3]
        corners = hull.vertices @ rotations.transpose(0, 2, 1) + origins[:, None]
        heights = corners[..., 2] - self.table_z(corners)
        distances = (
            np.minimum(heights.min(axis=1), within) if table else np.full(len(frames), within)
        )
        nearest = corners[np.arange(len(frames)), heights.argmin(axis=1)]
        centres = rotations @ hull.centre + origins
        gaps = self._tree.query(centres, distance_upper_bound=hull.radius + within)[0]
        close = np.flatnonzero(np.isfinite(gaps))
        if not len(close):
            return Clearance(distances, nearest)
        lows, highs = corners.min(axis=1) - within, corners.max(axis=1) + within
        around = _between(self._single, lows[close].min(axis=0), highs[close].max(axis=0))
        for first in range(0, len(close), _CHUNK):
            some = close[first : first + _CHUNK]
            if len(points := _between(around, lows[some].min(axis=0), highs[some].max(axis=0))):
                turns = rotations[some].astype(np.float32)
                local = points @ turns - origins[some, None].astype(np.float32) @ turns
                found = hull.distances(local, within)
                least = found.min(axis=1)
                nearer = least < distances[some]
                distances[some[nearer]] = least[nearer]
                nearest[some[nearer]] = points[found.argmin(axis=1)[nearer]]
        return Clearance(distances, nearest)

    def above_table(self, hull: Hull, frames: Array) -> Array:
        corners = hull.vertices @ frames[:, :3, :3].transpose(0, 2, 1) + frames[:, None, :3, 3]
        return vector((corners[..., 2] - self.table_z(corners)).min(axis=1))

    def of_hand(
        self,
        shapes: Shapes,
        hands: Array,
        openings: Array | float,
        load: Hull | None = None,
        within: float = FAR_M,
    ) -> dict[str, Clearance]:
        """For the hand's frames (N, 4, 4)."""
        one, other = (
            self.clearance(shapes.finger, side, within) for side in shapes.fingers(hands, openings)
        )
        nearer = one.distances < other.distances
        points = np.where(nearer[:, None], one.points, other.points)
        found = {
            FINGERS: Clearance(np.minimum(one.distances, other.distances), points),
            HAND: self.clearance(shapes.palm, hands, within),
        }
        return found | ({LOAD: self.clearance(load, hands, within)} if load else {})

    def of_links(
        self, shapes: Shapes, frames: Array, within: float = FAR_M
    ) -> dict[str, Clearance]:
        """For `ArmBody.frames`. The first two links stay where the arm is mounted."""
        links = list(enumerate(shapes.links.items()))[2:]
        return {
            name: self.clearance(hull, frames[:, index], within) for index, (name, hull) in links
        }


def least(clearances: Mapping[str, Clearance]) -> Array:
    """(N,): the clearance of the nearest part."""
    return vector(np.min([each.distances for each in clearances.values()], axis=0))


def nearest_part(clearances: Mapping[str, Clearance], index: int = 0) -> Blocked:
    part = min(clearances, key=lambda name: clearances[name].distances[index])
    return Blocked(part, vector(clearances[part].points[index]))


def _between(points: Floats, low: Array, high: Array) -> Floats:
    return points.compress(in_box(points, low, high), axis=0)
