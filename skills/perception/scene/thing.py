"""One thing of the scene, measured from every view so far."""

from __future__ import annotations

import colorsys
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from rpent.geometry.fits import fit_rectangle
from rpent.geometry.pose import turned
from rpent.geometry.vectors import UP, Array, unit, vector
from skills.perception.rim import Rim
from skills.perception.scene.cloud import Cloud, one_per_cell
from skills.perception.scene.occupancy import Occupancy
from skills.perception.scene.part import Part
from skills.perception.scene.rims import below_rim

LARGEST_LOAD_M = 0.4
"""Anything longer is furniture, which a grasp does not carry away."""
# The upper end of each hue, in degrees.
_HUES = {"red": 14, "orange": 42, "yellow": 70, "green": 165, "blue": 260, "purple": 330}


@dataclass(eq=False)
class Thing:
    """Lengths are in metres, in the world frame."""

    cloud: Cloud
    space: Occupancy
    rim: Rim | None = None
    id: int = 0
    bottom: float = 0.0
    """The height of what it stands on."""
    base: Thing | None = None
    """What it stands on or in, if not the work surface."""
    parts: list[Part] = field(default_factory=list)

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.cloud.xyz, balanced_tree=False)

    @cached_property
    def top(self) -> float:
        return float(np.quantile(self.cloud.xyz[:, 2], 0.995))

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @cached_property
    def footprint(self) -> tuple[Array, Array, float]:
        """The centre, the long and short sides, and the heading of its outline from above."""
        return fit_rectangle(self.plan)

    @cached_property
    def plan(self) -> Array:
        """(N, 2): the cells that it covers, seen from above."""
        return self.cloud.xyz[one_per_cell(self.cloud.xyz[:, :2], 0.004), :2]

    @cached_property
    def centre(self) -> Array:
        """(2,): where its upright axis is. A handle or a spout does not count."""
        if self.rim is not None:
            return self.rim.centre
        middle, sides, _ = self.footprint
        low = self.cloud.xyz[self.cloud.xyz[:, 2] < self.bottom + 0.3 * self.height, :2]
        if self.height < 0.5 * sides[1] or len(low) < 30:
            return middle
        foot, span, _ = fit_rectangle(low)
        if span[1] < 0.25 * span[0]:
            # One flat face says nothing of how deep the foot is.
            return middle
        # What overhangs the foot by far is a handle. The foot's hidden half is within that reach.
        return fit_rectangle(
            self.plan[np.linalg.norm(self.plan - foot, axis=1) < 0.62 * np.hypot(*span)]
        )[0]

    @property
    def position(self) -> Array:
        """(3,): the middle of its top."""
        return vector([*self.centre, self.top])

    @cached_property
    def cut_off(self) -> bool:
        """Whether it goes on where no camera has looked."""
        some = self.cloud.xyz[:: 1 + len(self.cloud) // 400]
        around = some[:, None] + 0.008 * vector([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])
        return bool((~self.space.covered(around.reshape(-1, 3))).sum() > 2)

    @cached_property
    def solid(self) -> Array:
        """(N, 3): its points, and those that its hidden sides are taken to have."""
        points = self.cloud.xyz
        if self.rim is None:
            foot = self.space.hidden_sides(points, self.bottom - 0.004)
            return np.concatenate([points, foot])
        axis = unit(vector([-self.rim.plane[0], -self.rim.plane[1], 1]))
        middle = vector([*self.centre, self.rim.height_at(self.centre)])
        body = points[below_rim(points, self.rim)[0] < self.rim.radius + 0.004][::3] - middle
        turns = [turned(np.eye(3), axis * angle) for angle in np.arange(1, 6) * np.pi / 3]
        foot = (
            body[body[:, 2] < body[:, 2].min() + 0.006] * [1, 1, 0] + (self.bottom - middle[2]) * UP
        )
        body = np.concatenate([body, foot])
        whole = np.concatenate([points, *(body @ turn.T + middle for turn in turns)])
        return whole[one_per_cell(whole, 0.004)]

    @cached_property
    def colour(self) -> str:
        """The names of up to three main colours."""
        names = [_colour_name(rgb) for rgb in self.cloud.rgb[:: 1 + len(self.cloud) // 200] / 255]
        found, counts = np.unique(names, return_counts=True)
        main = [found[i] for i in np.argsort(-counts)[:3] if counts[i] > 0.12 * len(names)]
        return " and ".join(main or found[[counts.argmax()]])

    def distance(self, xyz: Array) -> float:
        return float(self.tree.query(xyz)[0])


def _colour_name(rgb: Array) -> str:
    hue, saturation, value = colorsys.rgb_to_hsv(*rgb)
    if value < 0.13 or saturation < 0.25:
        return "black" if value < 0.25 else "grey" if value < 0.62 else "white"
    name = next((name for name, end in _HUES.items() if 360 * hue < end), "red")
    return "brown" if name == "orange" and (value < 0.45 or saturation < 0.55) else name
