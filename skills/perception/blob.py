"""An object as one camera sees it: points that touch each other and stand on a surface."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rpent.geometry.camera import Frame
from rpent.geometry.clusters import Indices
from rpent.geometry.fits import fit_rectangle
from rpent.geometry.vectors import Array, Mask, vector
from skills.perception.rim import Rim, round_rim, square_rim

_TOP_SLICE_M = 0.008


@dataclass(frozen=True, eq=False)
class Blob:
    """One object's pixels in a depth frame, and its measures in metres in the world frame."""

    frame: Frame
    indices: Indices
    """Its pixels, counted row by row."""
    support: float
    """The height of the surface that it stands on."""

    @cached_property
    def points(self) -> Array:
        return self.frame.points.reshape(-1, 3)[self.indices]

    @cached_property
    def pixels(self) -> Indices:
        """(N, 2) of [row, col]."""
        return np.column_stack(np.unravel_index(self.indices, self.frame.size))

    @cached_property
    def mask(self) -> Mask:
        """(H, W): its pixels."""
        mask = np.zeros(self.frame.size, bool)
        mask.flat[self.indices] = True
        return mask

    @cached_property
    def top(self) -> float:
        return float(np.quantile(self.points[:, 2], 0.995))

    @property
    def height(self) -> float:
        return self.top - self.support

    @cached_property
    def crown(self) -> Array:
        """The points (N, 2) of its top, which a camera above sees whole, unlike its sides."""
        thickness = min(_TOP_SLICE_M, 0.35 * self.height)
        return self.points[self.points[:, 2] >= self.top - thickness, :2]

    @cached_property
    def footprint(self) -> tuple[Array, Array, float]:
        """The centre, the long and short sides, and the heading of its outline from above."""
        return fit_rectangle(self.points[:: 1 + len(self.points) // 3000, :2])

    @cached_property
    def rim(self) -> Rim | None:
        """Its opening, if its top is a ring around a hollow."""
        sides = self.footprint[1]
        if sides[0] < 0.06 or sides[1] < 0.025 or sides[0] > 0.6:
            return None
        ring = round_rim(self.points)
        if ring and self.height < 0.02 and sides[1] < ring.radius:
            # A spoon's outline can pass for an arc.
            return None
        box = None if ring and ring.radius < 0.06 else square_rim(self.crown, self.top, sides)
        if ring and box:
            # A circle can pass through much of a square, but not through its corners.
            reach = np.linalg.norm(self.crown - ring.centre, axis=1)
            return ring if np.quantile(reach, 0.97) < ring.radius + 0.009 else box
        return ring or box

    @cached_property
    def centre(self) -> Array:
        """(2,): where its upright axis is."""
        return self.rim.centre if self.rim else fit_rectangle(self.crown)[0]

    @cached_property
    def radius(self) -> float:
        return float(np.linalg.norm(self.points[:, :2] - self.centre, axis=1).max())

    @property
    def position(self) -> Array:
        """(3,): the middle of its top."""
        return vector([*self.centre, self.top])

    @cached_property
    def pixel(self) -> list[int]:
        """One of its pixels, near the middle of them."""
        offsets = self.pixels - self.pixels.mean(axis=0)
        return [int(value) for value in self.pixels[np.argmin((offsets**2).sum(axis=1))]]

    @cached_property
    def hidden(self) -> float:
        """The share of its outline that meets the image's edge or something nearer."""
        depth = self.frame.depth
        assert depth is not None
        outline = cut = 0
        for shift in ([0, 2], [0, -2], [2, 0], [-2, 0]):
            beside = np.clip(self.pixels + shift, 0, np.array(self.frame.size) - 1)
            off_image = (beside != self.pixels + shift).any(axis=1)
            other = ~self.mask[*beside.T]
            nearer = depth[*beside.T] < depth[*self.pixels.T] - 0.02
            outline += int((off_image | other).sum())
            cut += int((off_image | (other & nearer)).sum())
        return cut / max(outline, 1)

    def report(self) -> dict[str, Any]:
        _, sides, heading = self.footprint
        report = {
            "world_xyz": self.position,
            "point": self.pixel,
            "z_top": self.top,
            "z_support": self.support,
            "size": [*sides, self.height],
            "heading": heading,
            "n_valid": len(self.indices),
        }
        return report | ({"rim_radius": self.rim.radius} if self.rim else {})
