"""Finds how a load fits a site, and which of those ways a hand that holds it can bring about."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import ndimage

from rpent.geometry.clusters import Indices
from rpent.geometry.fits import fit_rectangle
from rpent.geometry.hull import Hull
from rpent.geometry.pose import Pose, turned
from rpent.geometry.vectors import UP, Array, Mask, unit, vector
from skills.manipulation.sites import Site
from skills.motion.collision import Shapes, Surroundings, least
from skills.motion.load import Shape
from skills.perception.scene.cloud import one_per_cell
from skills.perception.scene.height_map import HeightMap

_CELL_M = 0.004
_YAWS = 24
_PLACES, _KEPT_PLACES = 90, 3
# The room that a load would like on each side, and the cost of having less.
_MARGINS = ((4, 0.0), (2, 0.012), (1, 0.025), (0, 0.05))
_COST_OF_LYING, _COST_OF_STICKING_OUT = 0.07, 0.2
_COST_PER_M_DROPPED = 1.5
_HIGHEST_DROP_M = 0.18
# What would lift the hand by more than this may only overhang it.
_OVERHUNG_M = 0.05
_HEADROOM_M, _LEAST_INSIDE_M = 0.003, 0.03


@dataclass(frozen=True, eq=False)
class Placements:
    """N frames in which a `Shape` would rest. Index it as an array for some of them."""

    frames: Array
    costs: Array

    def __len__(self) -> int:
        return len(self.costs)

    def __getitem__(self, which: Any) -> Placements:
        return Placements(*(getattr(self, each.name)[which] for each in fields(self)))


class Fitting:
    """A load's shape against the surroundings of a site."""

    def __init__(self, shape: Shape, site: Site, around: Surroundings) -> None:
        self.shape, self.site, self._around = shape, site, around
        reach = 0.2 + 2 * shape.hull.radius
        low, high = site.places.min(axis=0) - reach, site.places.max(axis=0) + reach
        points = around.points[
            ((around.points[:, :2] > low) & (around.points[:, :2] < high)).all(axis=1)
        ]
        floor, self._ceiling = float(site.wish[2]), math.inf
        if site.hollow is not None and site.entrance is not None:
            self._ceiling = floor + float(site.hollow.size[2]) - _HEADROOM_M
            points = points[points[:, 2] < self._ceiling - 0.01]
        table = float(around.table_z(site.wish))
        self._map = HeightMap(np.concatenate([points, [[*low, table], [*high, table]]]), _CELL_M)
        self._roomy = self._under_load = self._widened(self._map.heights, table)
        # A load can slip in under what overhangs its place, such as an open drawer or a handle.
        depth = 0.0 if site.hollow is None else float(site.hollow.size[2])
        low = points[points[:, 2] < floor + max(depth, shape.hull.high[2]) + 0.012]
        if len(low) < len(points) and site.entrance is None and site.normal[2] > 0.99:
            heights = np.full(self._map.heights.shape, -np.inf)
            np.maximum.at(heights, self._map.cells(low), low[:, 2])
            self._under_load = self._widened(heights, table)

    def _widened(self, heights: Array, table: float) -> dict[int, Array]:
        """The height map, with everything grown by each of the margins."""
        site, tops = self.site, np.maximum(ndimage.grey_closing(heights, (2, 2)), table)
        if site.normal[2] > 0.99:
            # Where the floor is hidden, it is taken to go on.
            inside = np.zeros(tops.shape, bool)
            inside[self._map.cells(site.places)] = True
            inside = ndimage.binary_closing(inside, np.ones((5, 5), bool))
            tops[inside & (tops < site.wish[2] - 0.004) & site.has_floor] = site.wish[2]
        return {cells: ndimage.maximum_filter(tops, 2 * cells + 1) for cells, _ in _MARGINS}

    def placements(self, rotations: list[tuple[Array, float]] | None = None) -> Placements:
        """The best first. `rotations` are the shape's to try, each with a cost."""
        site, frames, costs = self.site, [], []
        places = np.concatenate([site.wish[None, :2], self._spread()])
        away = site.pull * np.linalg.norm(places - site.wish[:2], axis=1)
        apart, kept = places, _KEPT_PLACES
        if site.entrance is not None:
            # Under a roof, what the hand needs is a choice of how far in to go.
            apart, kept = places @ site.entrance[:2, None], _KEPT_PLACES + 1
            away[apart[:, 0] < apart[0] - 0.01] = np.inf
            away[apart[:, 0] > max(apart.max() - _LEAST_INSIDE_M, apart[0, 0])] = np.inf
        for rotation, cost in rotations or self.rotations():
            hull = Hull(self.shape.hull.vertices @ rotation.T)
            middle = rotation @ vector([0, 0, self.shape.hull.high[2] / 2]) * [1, 1, 0]
            if site.hollow is not None and site.entrance is None and not self.shape.hollow:
                middle = hull.centre * [1, 1, 0]
            heights, tightness = self._rests(hull, places - middle[:2])
            rise = np.maximum(0, heights + hull.low[2] - self._floor(places, hull) - 0.008)
            top = heights + hull.high[2]
            total = cost + away + tightness + site.rise_cost * rise
            if site.closes and site.hollow is not None:
                total += _COST_OF_STICKING_OUT * (top > site.wish[2] + site.hollow.size[2] + 0.005)
            total[(top > self._ceiling) | (rise > self._highest_rise)] = np.inf
            for _ in range(kept):
                if np.isfinite(total[best := int(total.argmin())]):
                    frames.append(np.eye(4))
                    frames[-1][:3] = np.column_stack(
                        [rotation, [*places[best] - middle[:2], heights[best]]]
                    )
                    costs.append(total[best])
                    total[np.linalg.norm(apart - apart[best], axis=1) < 0.018] = np.inf
        found = Placements(vector(frames).reshape(-1, 4, 4), vector(costs))
        return found[np.argsort(found.costs)]

    def settled(self, pose: Pose) -> Pose:
        """Where the shape comes to rest if it is let go here: no higher, and maybe far lower."""
        hull = Hull(self.shape.hull.vertices @ pose.rotation.T)
        height = self._rests(hull, pose.position[None, :2])[0][0]
        return pose.at([*pose.position[:2], min(height, pose.position[2])])

    def with_hands(
        self, placements: Placements, grips: Array, widths: Array, costs: Array, shapes: Shapes
    ) -> tuple[Indices, Indices, Array, Array]:
        """Pair placements with grips (G, 4, 4), which are the hand in the shape's frame.

        Gives each pair's placement, its grip, the hand's frame when it lets go, and its cost, the
        best first. Where the hand has no room, it lets go higher up.
        """
        which, grip = np.indices((len(placements), len(grips))).reshape(2, -1)
        approaches = np.einsum("nab,nb->na", placements.frames[which, :3, :3], grips[grip, :3, 2])
        total = placements.costs[which] + costs[grip] + 0.01 * (1 + approaches[:, 2])
        if (entrance := self.site.entrance) is not None:
            total[(approaches @ entrance > 0.1) | (approaches[:, 2] >= 0.1)] = np.inf
            rest = np.flatnonzero(np.isfinite(total))
            hands = placements.frames[which[rest]] @ grips[grip[rest]]
            total[rest[~self._fit_the_mouth(shapes, hands, entrance)]] = np.inf
        order = np.argsort(np.where(approaches[:, 2] < 0.1, total, np.inf))[
            : 2500 if entrance is None else 500
        ]
        order = order[np.isfinite(total[order]) & (approaches[order, 2] < 0.1)]
        which, grip, total = which[order], grip[order], total[order]
        hands, gaps = placements.frames[which] @ grips[grip], widths[grip] + 0.012
        if entrance is not None:
            room = least(self._around.of_hand(shapes, hands, gaps))
            total = np.where(room > 0.002, total + 0.03 * np.maximum(0, 1 - room / 0.015), np.inf)
        elif len(hands):
            drops = self._drops(shapes, hands, gaps)
            overhung = np.flatnonzero(drops > _OVERHUNG_M)[:100]
            if len(overhung) and not (drops < 0.005).any():
                room = least(
                    self._around.of_hand(shapes, hands[overhung], gaps[overhung], None, 0.008)
                )
                drops[overhung[room > 0.004]] = 0
            hands[:, 2, 3] += drops
            total = np.where(drops < _HIGHEST_DROP_M, total + _COST_PER_M_DROPPED * drops, np.inf)
        order = np.argsort(total)[: np.isfinite(total).sum()]
        return which[order], grip[order], hands[order], total[order]

    def _fit_the_mouth(self, shapes: Shapes, hands: Array, entrance: Array) -> Mask:
        """Roughly, which of the hand's frames are either outside a shelf or within its space."""
        axes = np.column_stack([entrance, np.cross(UP, entrance), UP])
        floor = self.site.places @ axes[:2, :2]
        frames = axes.T @ hands[:, :3]
        points = (
            shapes.palm.vertices[::2] @ frames[..., :3].transpose(0, 2, 1) + frames[:, None, :, 3]
        )
        low, high = [floor[:, 1].min(), self.site.wish[2]], [floor[:, 1].max(), self._ceiling]
        within = ((points[..., 1:] > low) & (points[..., 1:] < high)).all(axis=2)
        return np.asarray((within | (points[..., 0] > floor[:, 0].max())).all(axis=1))

    @property
    def _highest_rise(self) -> float:
        """A load may lie on what a container holds, and on nothing else."""
        site = self.site
        if site.hollow is None:
            return 0.012 if site.pull < 2 else 0.03
        vessel = site.thing is not None and site.thing.rim is not None
        return float(site.hollow.size[2]) + 0.01 if vessel else 0.75 * float(site.hollow.size[2])

    def _floor(self, places: Array, hull: Hull) -> Array:
        normal, wish = self.site.normal, self.site.wish
        sunk = (
            (hull.vertices @ normal).min() / normal[2]
            - hull.low[2]
            - (hull.centre[:2] @ normal[:2]) / normal[2]
        )
        return vector(wish[2] - (places - wish[:2]) @ normal[:2] / normal[2] - sunk)

    def _spread(self) -> Array:
        places = self.site.places
        cell = max(0.006, math.sqrt(len(one_per_cell(places, 0.01)) / _PLACES) * 0.01)
        return places[one_per_cell(places, cell)]

    def rotations(self) -> Iterator[tuple[Array, float]]:
        """As it stood and, if it is solid, on each side, at every heading."""
        site, shape = self.site, self.shape
        _, sides, heading = fit_rectangle(shape.hull.vertices[:, :2])
        squared = turned(np.eye(3), -heading * UP)
        stances = [(squared, 0.0)]
        sloping = site.normal[2] < 0.99
        tall = shape.hull.high[2] > 1.2 * sides[1]
        if tall and not shape.hollow and (site.boxed or sloping):
            turns = [
                [0, math.pi / 2, 0],
                [math.pi / 2, 0, 0],
                [0, -math.pi / 2, 0],
                [-math.pi / 2, 0, 0],
            ]
            lying = [turned(squared, turn) for turn in turns]
            if sides[0] < 1.3 * sides[1]:
                lying += [
                    turned(turned(squared, UP * math.pi / 4 * n), turns[0]) for n in (1, 3, 5, 7)
                ]
            stances = [
                *stances * (not sloping),
                *((each, _COST_OF_LYING * (not sloping)) for each in lying),
            ]
        lean = np.cross(UP, site.normal)
        lean = unit(lean) * math.acos(site.normal[2]) if sloping else lean
        for stance, cost in stances:
            count = _YAWS if stance is squared else _YAWS // 3
            for yaw in site.heading + np.arange(count) * math.tau / count:
                rotation = turned(turned(stance, yaw * UP), lean)
                # On a slope, a long thing rolls unless it points down it.
                if not sloping or not tall or rotation[2, 2] > 0.9 * math.hypot(*site.normal[:2]):
                    yield rotation, cost

    def _rests(self, hull: Hull, origins: Array) -> tuple[Array, Array]:
        """The height of the hull's origin, resting at each of (N, 2), and a cost for tightness."""
        step = max(_CELL_M, float((hull.high - hull.low)[:2].max()) / 30)
        spans = (
            np.linspace(a + 0.001, b - 0.001, math.ceil((b - a) / step) + 1)
            for a, b in zip(hull.low[:2], hull.high[:2], strict=True)
        )
        grid = np.stack(np.meshgrid(*spans), axis=-1).reshape(-1, 2)
        under = hull.underside(grid)
        grid = np.concatenate([grid[np.isfinite(under)], hull.vertices[:, :2]])
        under = np.concatenate([under[np.isfinite(under)], hull.vertices[:, 2]])
        cells = self._map.cells(origins[:, None] + grid)
        heights = {
            margin: (tops[cells] - under).max(axis=1) for margin, tops in self._under_load.items()
        }
        rest, tightness = heights[0], np.full(len(origins), _MARGINS[-1][1])
        roomy = np.ones(len(origins), bool)
        for margin, cost in _MARGINS[-2::-1]:
            # A sloping wall lifts the load by about its margin, and an upright one by far more.
            roomy &= heights[margin] < rest + 0.006 + 1.5 * margin * _CELL_M
            tightness[roomy] = cost
        return vector(rest), tightness

    def _drops(self, shapes: Shapes, hands: Array, gaps: Array) -> Array:
        """How far each of the hand's frames must rise to be over the surroundings."""
        drops = np.zeros(len(hands))
        fingers = shapes.fingers(hands, gaps)
        parts = [
            (shapes.hand_points, hands, 2, 0.005),
            *((shapes.finger.vertices, side, 0, 0.0) for side in fingers),
        ]
        for points, frames, margin, spare in parts:
            world = (
                points.astype(np.float32) @ frames[:, :3, :3].transpose(0, 2, 1).astype(np.float32)
                + frames[:, None, :3, 3]
            )
            drops = np.maximum(
                drops,
                (self._roomy[margin][self._map.cells(world)] - world[..., 2]).max(axis=1) + spare,
            )
        return drops
