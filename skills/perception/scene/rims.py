"""Finds the round rim of a bowl, mug, pan or plate among things that touch."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from rpent.geometry.fits import directions, fit_circle, fit_level
from rpent.geometry.neighbours import nearest
from rpent.geometry.vectors import Array, Floats, Mask, vector
from skills.perception.rim import Rim
from skills.perception.scene.cloud import Cloud, one_per_cell
from skills.perception.scene.height_map import HeightMap

_RADII_M = (0.027, 0.15)
_TRIALS, _SECTOR_M = 150, 0.009
_LEAST_COVER, _STEEPEST = 0.55, 0.6
_LEAST_DEPTH_M = 0.007


def find_rim(cloud: Cloud, free: Callable[[Array], Mask]) -> Rim | None:
    """The best circle along the crests of a cloud that has a hollow inside it.

    `free` tells which points a camera has seen through.
    """
    crest = _crest(cloud.xyz)
    if len(crest) < 25 or len(one_per_cell(crest, 0.006)) < 12:
        return None
    tolerance = 0.003 + cloud.error
    for centre, radius, plane in _candidates(crest.tobytes(), tolerance):
        for _ in range(3):
            near = _misses(crest, centre[None], np.array([radius]), plane[None])[0] < tolerance
            if near.sum() < 10:
                break
            (centre, radius), plane = fit_circle(crest[near, :2]), fit_level(crest[near])
        rim = Rim(centre, radius, True, plane)
        plausible = _RADII_M[0] < radius < _RADII_M[1] and np.hypot(*plane[:2]) < _STEEPEST
        if (
            plausible
            and _cover(crest, centre[None], vector([radius]), near[None])[0] >= _LEAST_COVER
            and _hollow(cloud, rim)
            and not _broken(crest, rim, free)
        ):
            return rim
    return None


def below_rim(points: Array, rim: Rim) -> tuple[Array, Array]:
    """Each point's distance from the axis, and its depth below the rim."""
    depths = points[:, :2] @ rim.plane[:2] + rim.plane[2] - points[:, 2]
    foot = points[:, :2] - depths[:, None] * rim.plane[:2]
    return vector(np.linalg.norm(foot - rim.centre, axis=1)), depths


def _crest(points: Array) -> Array:
    """The points that are the highest nearby, at an edge or on a ridge."""
    above = HeightMap(points, 0.004, border=0.012)
    cells, heights = above.cells(points), points[:, 2]
    highest = ndimage.maximum_filter(above.heights, 3)[cells]
    lowest = ndimage.minimum_filter(ndimage.grey_closing(above.heights, (3, 3)), 5)[cells]
    on_top = (heights >= above.heights[cells]) & (heights > highest - 0.003)
    return points[on_top & (lowest < heights - 0.005)]


@functools.lru_cache(maxsize=64)
def _candidates(packed: bytes, tolerance: float) -> list[tuple[Array, float, Array]]:
    """Circles through random triples of neighbours, the best covered first.

    The crest comes as bytes, so that a thing which has not changed is not searched again.
    """
    crest, random = np.frombuffer(packed).reshape(-1, 3), np.random.default_rng(0)
    crest = crest[one_per_cell(crest, 0.006)]
    trials = max(_TRIALS, 3 * len(crest))
    seeds = np.arange(trials) % len(crest)
    first, count = crest[seeds], min(len(crest), 90)
    # Height counts more, so that neighbours are mostly of the same rim.
    around = nearest(KDTree(crest * [1, 1, 3]), crest * [1, 1, 3], count=count)[1][seeds]
    ranks = random.integers(
        count // 8, random.integers(count // 3, count + 1, (trials, 1)), (trials, 2)
    )
    triples = np.concatenate([first[:, None], crest[np.take_along_axis(around, ranks, 1)]], axis=1)
    design = np.concatenate([triples[..., :2], np.ones((trials, 3, 1))], axis=2)
    spread = np.abs(np.linalg.det(design)) > 2e-4
    values = np.stack([(triples[..., :2] ** 2).sum(axis=2), triples[..., 2]], axis=2)
    solved = np.linalg.solve(design[spread], values[spread])
    centres, planes = solved[:, :2, 0] / 2, solved[..., 1]
    radii = np.sqrt(np.abs(solved[:, 2, 0] + (centres**2).sum(axis=1)))
    fitting = (
        (radii > _RADII_M[0]) & (radii < _RADII_M[1]) & (np.hypot(*planes[:, :2].T) < _STEEPEST)
    )
    centres, radii, planes = centres[fitting], radii[fitting], planes[fitting]
    near = (
        _misses(*(each.astype(np.float32) for each in (crest, centres, radii, planes))) < tolerance
    )
    covers = _cover(crest, centres, radii, near)
    # Of two rims, one inside the other, the upper comes first.
    ranked = np.argsort(
        -np.minimum(covers, 0.75)
        - (centres * planes[:, :2]).sum(axis=1)
        - planes[:, 2]
        - 0.02 * covers
    )
    chosen: list[int] = []
    # The edges of furniture can fill the first places, above a plate that touches its foot.
    widest = np.argsort(-covers * radii)
    for order, cover, most in ((ranked, 0.75 * _LEAST_COVER, 5), (widest, _LEAST_COVER, 8)):
        for index in order[covers[order] > cover].tolist():
            gaps = np.linalg.norm(centres[chosen] - centres[index], axis=1) + np.abs(
                radii[chosen] - radii[index]
            )
            if len(chosen) < most and (gaps > 0.008).all():
                chosen.append(index)
    return [(centres[index], float(radii[index]), planes[index]) for index in chosen]


def _misses(points: Floats, centres: Floats, radii: Floats, planes: Floats) -> Array:
    """(C, N): from each of C circles to each point."""
    x, y, z = points.T
    sideways = np.sqrt((x - centres[:, :1]) ** 2 + (y - centres[:, 1:]) ** 2) - radii[:, None]
    above = planes[:, :1] * x + planes[:, 1:2] * y + planes[:, 2:] - z
    return np.asarray(np.sqrt(sideways**2 + above**2))


def _cover(points: Array, centres: Array, radii: Array, near: Mask) -> Array:
    """(C,): the share of each circle along which there are points."""
    circles, which = np.nonzero(near)
    offsets = points[which, :2] - centres[circles]
    sectors = (
        (np.arctan2(offsets[:, 1], offsets[:, 0]) + np.pi) * radii[circles] / _SECTOR_M
    ).astype(int)
    covered = np.zeros((len(centres), sectors.max(initial=0) + 1), bool)
    covered[circles, sectors] = True
    return vector(covered.sum(axis=1) * _SECTOR_M / (2 * np.pi * radii))


def _broken(crest: Array, rim: Rim, free: Callable[[Array], Mask]) -> bool:
    """Whether part of the circle is seen to be air, as where it is fitted to a box's corner."""
    ring = rim.centre + rim.radius * directions(np.linspace(0, 2 * np.pi, 40, endpoint=False))
    ring = np.column_stack([ring, ring @ rim.plane[:2] + rim.plane[2] - 0.003])
    bare = ring[np.isinf(KDTree(crest).query(ring, distance_upper_bound=0.009)[0])]
    return bool(free(bare).sum() > 0.08 * len(ring))


def _hollow(cloud: Cloud, rim: Rim) -> bool:
    """Its middle is sunken, and unlike a square's its rim does not run on outside the circle."""
    radii, depths = below_rim(cloud.xyz, rim)
    inner = depths[radii < 0.6 * rim.radius]
    level = np.abs(depths) < 0.004
    on = level & (np.abs(radii - rim.radius) < 0.005)
    beyond = level & (radii > rim.radius + 0.007) & (radii < rim.radius + 0.02)
    # A can's lid is sunken too.
    least = _LEAST_DEPTH_M * (1 if rim.radius > 0.05 else 3)
    sunken = len(inner) < 5 or np.quantile(inner, 0.3) > least
    return bool(sunken and beyond.sum() < 0.45 * on.sum())
