"""Finds the spaces of a thing that hold others: open from above, or from a side under a roof."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from rpent.geometry.fits import fit_rectangle
from rpent.geometry.vectors import UP, Array, Mask, vector
from skills.perception.scene.fronts import facings
from skills.perception.scene.height_map import HeightMap
from skills.perception.scene.part import Hollow
from skills.perception.scene.rims import below_rim
from skills.perception.scene.segmentation import level_surfaces, within_outline
from skills.perception.scene.thing import Thing

_CELL_M, _PROBE_M = 0.006, 0.01
_LEAST_SIDE_M, _LEAST_DEPTH_M, _LEAST_HEADROOM_M = 0.03, 0.018, 0.04
# An unseen floor is taken to be this thick.
_FLOOR_M = 0.01


def find_hollows(thing: Thing) -> list[Hollow]:
    if thing.rim is not None:
        return [_of_vessel(thing)]
    if thing.footprint[1][1] < 2 * _LEAST_SIDE_M or thing.height < _LEAST_DEPTH_M:
        return []
    basins = list(_basins(thing))
    for basin in basins * (len(basins) > 1):
        basin.kind = "compartment"
    return [*basins, *_shelves(thing)]


def _of_vessel(thing: Thing) -> Hollow:
    assert thing.rim is not None
    radii, _ = below_rim(thing.cloud.xyz, thing.rim)
    middle = thing.cloud.xyz[radii < 0.4 * thing.rim.radius, 2]
    floor = float(np.median(middle)) if len(middle) > 4 else thing.bottom + _FLOOR_M / 2
    grid = np.mgrid[-1:1:15j, -1:1:15j].reshape(2, -1).T
    places = thing.centre + thing.rim.radius * grid[np.hypot(*grid.T) <= 1]
    size = vector([2 * thing.rim.radius, 2 * thing.rim.radius, thing.top - floor])
    return Hollow("opening", vector([*thing.centre, floor]), places, size, 0.0, len(middle) > 4)


def _basins(thing: Thing) -> Iterator[Hollow]:
    """Where water would stand. Basins that join only at a higher level stay apart."""
    points = thing.cloud.xyz
    above = HeightMap(points, _CELL_M, border=0.03)
    everywhere = np.ones(above.heights.shape, bool)
    places = above.places(everywhere)
    own = within_outline(places, thing.plan, _CELL_M).reshape(everywhere.shape)
    unseen = ~everywhere
    if thing.cut_off:
        level = np.column_stack([places, np.full(len(places), thing.top)])
        unseen = ~thing.space.covered(level).reshape(everywhere.shape)
    found: list[tuple[Mask, float]] = []
    sky = np.full(everywhere.shape, np.nan)
    for level in np.arange(thing.bottom + _LEAST_DEPTH_M, thing.top - 0.003, 0.008).tolist():
        walls = ndimage.binary_closing(above.heights > level, np.ones((3, 3), bool))
        labels, count = ndimage.label(ndimage.binary_fill_holes(walls | unseen) & ~walls & ~unseen)
        for label in range(1, count + 1):
            cells = labels == label
            if cells.sum() * _CELL_M**2 < _LEAST_SIDE_M**2 or own[cells].mean() < 0.9:
                continue
            # A shadow on a closed top, or on a drawer's floor, is no basin.
            fresh = cells & np.isnan(sky)
            sky[fresh] = _seen_down_to(thing, above.places(fresh))
            if (sky[cells] < level).mean() < 0.3:
                continue
            inner = [index for index, (lower, _) in enumerate(found) if (lower & cells).any()]
            if len(inner) == 1 and cells.sum() < 1.6 * found[inner[0]][0].sum() + 100:
                found[inner[0]] = cells, level
            elif all(_slight(thing, above, *found[index]) for index in inner):
                found = [*(each for n, each in enumerate(found) if n not in inner), (cells, level)]
    for cells, brim in found:
        centre, sides, heading = fit_rectangle(above.places(cells))
        floor, floor_seen = _floor(thing, above, cells)
        if sides[1] + _CELL_M >= _LEAST_SIDE_M and brim + 0.004 - floor >= _LEAST_DEPTH_M:
            size = vector([*sides + _CELL_M, brim + 0.004 - floor])
            middle = vector([*centre, floor])
            yield Hollow("opening", middle, above.places(cells), size, heading, floor_seen)


def _seen_down_to(thing: Thing, places: Array) -> Array:
    """Over each place (N, 2), how far down from the thing's top all has been seen to be free."""
    lowest, open_ = np.full(len(places), np.inf), np.ones(len(places), bool)
    for height in np.arange(thing.top - 0.006, thing.bottom, -_PROBE_M):
        open_[open_] = thing.space.free(
            np.column_stack([places[open_], np.full(open_.sum(), height)])
        )
        lowest[open_] = height
    return lowest


def _floor(thing: Thing, above: HeightMap, cells: Mask) -> tuple[float, bool]:
    """The height of a basin's floor, and whether a camera has seen it."""
    heights = above.heights[ndimage.binary_erosion(cells, iterations=2)]
    seen = heights[np.isfinite(heights)]
    if len(seen) > max(3, 0.15 * len(heights)):
        return float(np.quantile(seen, 0.3)), True
    return thing.bottom + _FLOOR_M, False


def _slight(thing: Thing, above: HeightMap, cells: Mask, level: float) -> bool:
    """Whether a basin is only a dip in the floor of a larger one."""
    return level - _floor(thing, above, cells)[0] < 2 * _LEAST_DEPTH_M - _FLOOR_M


def _shelves(thing: Thing) -> Iterator[Hollow]:
    """Spaces between its level boards into which a camera has seen."""
    if thing.height < _LEAST_HEADROOM_M or thing.footprint[1][1] < 0.08:
        return
    boards = sorted(level_surfaces(thing.cloud, 0.001), key=lambda board: board[0])
    sides = list(facings(thing))[:4]
    if not boards or not sides:
        return
    roof_z, roof = boards[-1]
    above = HeightMap(thing.cloud.xyz[roof], 0.01)
    places = above.places(
        ndimage.binary_opening(
            ndimage.binary_closing(np.isfinite(above.heights)), np.ones((5, 5), bool)
        )
    )
    if len(places) < 40:
        return
    under = [
        z
        for z, board in boards[:-1]
        if within_outline(thing.cloud.xyz[board], places, -0.005).mean() > 0.5
    ]
    levels = [thing.bottom, *under, roof_z]
    gaps = [gap for gap in itertools.pairwise(levels) if gap[1] - gap[0] >= _LEAST_HEADROOM_M]
    if not gaps:
        return
    seen_in, walled = np.moveaxis(
        vector([[_mouth(thing, places, side, gap) for gap in gaps] for side in sides]), -1, 0
    )
    openness = (seen_in * (1 - walled) ** 2).max(axis=1)
    best = int(openness.argmax())
    for gap, wall in zip(gaps, walled[best], strict=True):
        if openness[best] > 0.2 and wall < 0.6:
            yield _shelf(thing, places, *gap, sides[best])


def _mouth(thing: Thing, places: Array, side: Array, gap: tuple[float, float]) -> list[float]:
    """On one side of a gap between boards: the shares that are seen to be free, and to be wall."""
    edge, height, across = (places @ side[:2]).max(), np.mean(gap), np.cross(UP, side)
    just_in = places[np.abs(edge - places @ side[:2] - 0.035) < 0.02]
    free = thing.space.free(np.column_stack([just_in, np.full(len(just_in), height)]))
    points, (low, high) = thing.cloud.xyz, np.quantile(just_in @ across[:2], [0, 1])
    points = points[(np.abs(points[:, 2] - height) < (gap[1] - gap[0]) / 4)]
    along = points[points @ side > edge - 0.045] @ across
    strips = np.histogram(along, max(2, int((high - low) / 0.015)), (low, high + 1e-6))[0]
    return [float(free.mean()), float((strips > 0).mean())]


def _shelf(thing: Thing, places: Array, floor: float, ceiling: float, entrance: Array) -> Hollow:
    """Its width is between the walls that show at its height."""
    across = np.cross(UP, entrance)
    points, low, high = thing.cloud.xyz, (places @ across[:2]).min(), (places @ across[:2]).max()
    walls = points[(np.abs(points[:, 2] - (floor + ceiling) / 2) < (ceiling - floor) / 4)]
    walls = (
        walls[
            within_outline(walls, places, 0.0)
            & (walls @ entrance > (places @ entrance[:2]).max() - 0.06)
        ]
        @ across
    )
    middle = (low + high) / 2
    low, high = walls[walls < middle].max(initial=low), walls[walls > middle].min(initial=high)
    inside = places[(places @ across[:2] >= low) & (places @ across[:2] <= high)]
    inside = inside if len(inside) > 10 else places
    centre, sides, heading = fit_rectangle(inside)
    mouth = np.abs(points @ entrance - (places @ entrance[:2]).max() + 0.01) < 0.035
    mouth &= np.abs(points @ across - (low + high) / 2) < (high - low) / 4
    lintel = points[mouth & (points[:, 2] > (floor + ceiling) / 2), 2]
    size = vector([*sides + 0.01, min(ceiling, np.quantile([*lintel, ceiling], 0.02)) - floor])
    kind = "underside" if math.isclose(floor, thing.bottom) else "shelf"
    return Hollow(kind, vector([*centre, floor]), inside, size, heading, entrance=entrance)
