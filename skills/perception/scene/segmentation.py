"""Splits a cloud into things: by gaps, by round rims, and by the level surfaces they stand on."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from rpent.geometry.clusters import Indices, clusters, covered_area
from rpent.geometry.fits import directions, fit_rectangle
from rpent.geometry.hull import Hull
from rpent.geometry.neighbours import nearest
from rpent.geometry.vectors import Array, Mask, bounds, in_box, length
from skills.perception.rim import Rim
from skills.perception.scene.cloud import VOXEL_M, Cloud
from skills.perception.scene.occupancy import Occupancy
from skills.perception.scene.rims import below_rim, find_rim

_GAP_M = 0.0055
_LEAST_POINTS = 30
_LEAST_HEIGHT_M = 0.006
# A piece that begins this far above the surface is part of something, if anything is this near.
_FLOATING_M, _JOINED_WITHIN_M = 0.012, 0.035
_LEVEL_AREA_M2, _TOP_AREA_M2 = 0.002, 0.0012
_OBJECT_M = 0.12
# Less relief than this on a surface is a pattern, like a burner's.
_STANDING_M = 0.013
_OUTLINE_AXES = directions(np.linspace(0, np.pi, 12, endpoint=False))


@dataclass(eq=False)
class Segment:
    """The points of a cloud that make one thing."""

    indices: Indices
    rim: Rim | None = None


@dataclass(frozen=True, eq=False)
class SetDown:
    """A thing whose shape is known, where the robot has left it."""

    hull: Hull
    rim: Rim | None
    before: KDTree
    """The points that were there already, and so are of what it rests on."""


def segment(space: Occupancy, known: Sequence[SetDown] = ()) -> list[Segment]:
    """Each of `known` holds one thing."""
    cloud = space.cloud
    heights = cloud.xyz[:, 2] - space.table_z(cloud.xyz)
    found: list[Segment] = []
    free = np.ones(len(cloud), bool)
    for each in reversed(known):
        hull = each.hull
        inside = free & (hull.distances(cloud.xyz, 0.02) < 0.006 + 2 * cloud.errors)
        inside &= cloud.xyz[:, 2] > hull.low[2] + 0.004 + 2 * cloud.errors
        inside[inside] = np.isinf(
            each.before.query(cloud.xyz[inside], distance_upper_bound=VOXEL_M + cloud.error)[0]
        )
        if inside.sum() >= _LEAST_POINTS:
            found.append(Segment(np.flatnonzero(inside), each.rim))
            free &= ~inside
    pieces = [np.flatnonzero(free)[group] for group in clusters(cloud.xyz[free], _GAP_M)]
    for group in _grounded(space, heights, pieces):
        rest = [group]
        while rest:
            piece = rest.pop()
            if vessel := _vessel(space, heights, piece):
                found.append(vessel[0])
                rest += vessel[1]
            elif len(row := _side_by_side(cloud[piece])) > 1:
                found += [Segment(piece[each]) for each in row]
            else:
                upper = [piece[each] for each in _standing(cloud[piece])]
                found.append(
                    Segment(np.setdiff1d(piece, np.concatenate([[], *upper])).astype(np.intp))
                )
                rest += upper
    return [each for each in _rejoined(cloud, found) if _substantial(cloud, heights, each.indices)]


def _rejoined(cloud: Cloud, found: list[Segment]) -> list[Segment]:
    """A patch of a vessel, or of a cabinet's side, may show apart from the rest of it."""
    for piece, whole in itertools.permutations(found, 2):
        if piece.rim is not None or not len(piece.indices) or not len(whole.indices):
            continue
        own, small = cloud[piece.indices], len(piece.indices) < len(whole.indices) / 2
        if whole.rim is not None:
            radii, depths = below_rim(own.xyz, whole.rim)
            beyond, slack = radii - whole.rim.radius, 0.005 + 2 * own.error
            floor = np.quantile(beyond, 0.9) < 0 < depths.min() and np.ptp(depths) < _STANDING_M
            along_rim = (np.hypot(beyond, depths) < slack).sum() > _LEAST_POINTS / 2
            wall = along_rim and max(beyond.max(), -depths.min()) < 2.5 * slack
            belongs = wall or (small and floor)
        elif not small:
            continue
        else:
            outline = cloud.xyz[whole.indices[::5]]
            lower = own.xyz[:, 2].max() < outline[:, 2].max()
            topless = lower and (own.normals[:, 2] > 0.7).sum() < 3
            belongs = topless and within_outline(own.xyz, outline, 0.015).all()
        if belongs:
            whole.indices = np.concatenate([whole.indices, piece.indices])
            piece.indices = piece.indices[:0]
    return found


def level_surfaces(
    cloud: Cloud, least_area: float = _LEVEL_AREA_M2
) -> Iterator[tuple[float, Indices]]:
    """The height and the points of each level patch, the largest first."""
    band = 0.003 + 2 * cloud.error
    flat = np.flatnonzero(cloud.normals[:, 2] > 0.95)
    while len(flat) * VOXEL_M**2 > least_area:
        z = cloud.xyz[flat, 2]
        counts = np.convolve(np.bincount(((z - z.min()) / 0.002).astype(int)), [1, 2, 1])[1:-1]
        height = float(np.median(z[np.abs(z - z.min() - 0.002 * (counts.argmax() + 0.5)) < band]))
        near = np.abs(z - height) < band
        if covered_area(cloud.xyz[flat[near]], 0.006) < least_area:
            return
        yield height, flat[near]
        flat = flat[~near]


def _substantial(cloud: Cloud, heights: Array, indices: Indices) -> bool:
    if len(indices) < _LEAST_POINTS:
        return False
    narrow = fit_rectangle(cloud.xyz[indices[:: 1 + len(indices) // 300], :2])[1][1] < 0.006
    sliver = narrow and np.ptp(heights[indices]) < 0.02
    return bool(heights[indices].max() > _LEAST_HEIGHT_M + 3 * cloud[indices].error and not sliver)


def _grounded(space: Occupancy, heights: Array, pieces: list[Indices]) -> list[Indices]:
    """Hidden stretches cut a thing into pieces. Each piece that floats joins the nearest."""
    cloud, pieces = space.cloud, sorted(pieces, key=len)
    labels = np.zeros(len(cloud), np.intp) - 1
    for number, piece in enumerate(pieces):
        labels[piece] = number
    for number, piece in enumerate(pieces):
        members = np.flatnonzero(labels == number)
        own = cloud.xyz[members]
        floats = heights[members].min() > _FLOATING_M + 3 * cloud[piece].error
        reach = _JOINED_WITHIN_M if floats else 0.012
        low, high = bounds(own)
        others = np.flatnonzero((labels != number) & (labels >= 0))
        others = others[in_box(cloud.xyz.take(others, axis=0), low - reach, high + reach)]
        large = (high - low)[:2].min() > _OBJECT_M
        if floats and large:
            # Furniture is held up from below, and not by its neighbour.
            others = others[within_outline(cloud.xyz[others], own[::3], 0.008)]
        if not len(others):
            continue
        gaps, matches = nearest(KDTree(own), cloud.xyz[others], reach)
        close = cloud.xyz[others[gaps < reach]]
        if len(close) and floats and not large:
            # A thing whose sides are hidden floats too, but there is air between it and the next.
            some = np.argsort(gaps)[: min(10, len(close))]
            floats = space.free((own[matches[some]] + cloud.xyz[others[some]]) / 2).mean() < 0.7
        if len(close) and (floats or len(own) < 2 * _LEAST_POINTS or _edge_of(own, close, cloud)):
            labels[members] = labels[others[gaps.argmin()]]
    groups = sorted((np.flatnonzero(labels == n) for n in np.unique(labels[labels >= 0])), key=len)
    # A basket's floor is part of the walls around it, and a large board of what is under it.
    for number, inner in enumerate(groups):
        for later, outer in enumerate(groups[number + 1 :], number + 1):
            within = within_outline(cloud.xyz[inner[::5]], cloud.xyz[outer[::5]], 0.002)
            flat = np.ptp(heights[inner]) < _STANDING_M and within.all()
            highest = max(heights[each].min() for each in (inner, outer))
            stacked = highest > _JOINED_WITHIN_M and within.mean() > 0.3
            if flat or (stacked and min(np.ptp(cloud.xyz[inner, :2], axis=0)) > _OBJECT_M):
                groups[later], groups[number] = np.concatenate([outer, inner]), inner[:0]
                break
    return [group for group in groups if len(group)]


def _edge_of(strip: Array, close: Array, cloud: Cloud) -> bool:
    """Whether a narrow piece goes on as the points close to it, at its height and all along it."""
    (long, short), level = fit_rectangle(strip[:, :2])[1], strip[:, 2].max() - close[:, 2].max()
    along = length(np.ptp(close[:, :2], axis=0)) > 0.8 * long
    return bool(short < 0.2 * long and along and abs(level) < 0.002 + 2 * cloud.error)


def _vessel(
    space: Occupancy, heights: Array, piece: Indices
) -> tuple[Segment, list[Indices]] | None:
    """A round, hollow thing with its handles, and the other things of the piece."""
    cloud = space.cloud
    own = cloud[piece]
    if len(piece) < 4 * _LEAST_POINTS or (rim := find_rim(own, space.free)) is None:
        return None
    radii, depths = below_rim(own.xyz, rim)
    slack = 0.004 + 2 * own.error
    inside = (radii < rim.radius + slack) & (depths > -slack)
    floor = _depth_of(own, radii, depths, rim)
    inside &= depths < floor + slack
    # Beside the foot of a tapering vessel, what it stands on shows.
    inside &= ~(
        (own.normals[:, 2] > 0.9) & (radii > 0.75 * rim.radius) & (depths > max(0.6 * floor, 0.02))
    )
    others, rest = [], np.flatnonzero(~inside)
    for group in (rest[each] for each in clusters(own.xyz[rest], _GAP_M)):
        lowest = depths[group].max() > floor - slack or heights[piece[group]].min() < 2 * slack
        touches = radii[group].min() < rim.radius + (0.015 if lowest else _JOINED_WITHIN_M + 0.01)
        within = radii[group].max() < rim.radius + 0.012 and depths[group].min() > -0.012
        thin = fit_rectangle(own.xyz[group, :2])[1][1] < 0.04 and depths[group].min() > -0.04
        # A bowl's wall may go on below what shows of its floor.
        wall = 1.05 * rim.radius * (floor > 0.02)
        beneath = depths[group].max() > max(floor + _STANDING_M + slack, wall)
        if (within and not beneath) or (
            touches and thin and (not lowest or len(group) < _LEAST_POINTS)
        ):
            inside[group] = True
        else:
            others.append(piece[group])
    return Segment(piece[inside], rim), _grounded(space, heights, others)


def _depth_of(cloud: Cloud, radii: Array, depths: Array, rim: Rim) -> float:
    """How far below its rim a vessel ends: a little under its floor, or where its wall does."""
    floor = (radii < 0.55 * rim.radius) & (cloud.normals[:, 2] > 0.85) & (depths > 0)
    if floor.sum() >= 8:
        return float(np.quantile(depths[floor], 0.9)) + 0.003
    wall = (radii < rim.radius + 0.004) & (depths > 0)
    return float(depths[wall].max(initial=0.0))


def _side_by_side(cloud: Cloud) -> list[Indices]:
    """Small things that touch, told apart by tops at different heights that cover them all."""
    if len(cloud) < 4 * _LEAST_POINTS or np.ptp(cloud.xyz[:, :2], axis=0).max() > 2.5 * _OBJECT_M:
        return []
    tops: list[Array] = []
    for height, level in level_surfaces(cloud, _TOP_AREA_M2):
        top = cloud.xyz[level]
        if all(abs(height - other[:, 2].mean()) > _STANDING_M for other in tops):
            tops.append(top)
    small = all(fit_rectangle(top[:, :2])[1][0] < _OBJECT_M for top in tops)
    stacked = any(within_outline(a, b, 0).mean() > 0.2 for a, b in itertools.permutations(tops, 2))
    if len(tops) < 2 or stacked or not small:
        return []
    if np.any([within_outline(cloud.xyz, top, 0.015) for top in tops], axis=0).mean() < 0.85:
        return []
    gaps = [nearest(KDTree(top[:, :2]), cloud.xyz[:, :2])[0] for top in tops]
    gaps = [
        np.where(cloud.xyz[:, 2] > top[:, 2].max() + _STANDING_M, gap + 1, gap)
        for gap, top in zip(gaps, tops, strict=True)
    ]
    return [np.flatnonzero(np.argmin(gaps, axis=0) == index) for index in range(len(tops))]


def _standing(cloud: Cloud) -> Iterator[Indices]:
    """What stands on the level surfaces of a piece. Walls along a surface's edge do not."""
    taken = np.zeros(len(cloud), bool)
    for height, level in level_surfaces(cloud):
        upper = np.flatnonzero((cloud.xyz[:, 2] > height + 0.004 + 3 * cloud.error) & ~taken)
        if taken[level].mean() > 0.5:
            continue
        for group in clusters(cloud.xyz[upper], 1.5 * _GAP_M, 3 * _LEAST_POINTS):
            points = cloud.xyz[upper[group]]
            tall = points[:, 2].max() > height + _STANDING_M + 2 * cloud.error
            sides, around = fit_rectangle(points[:, :2])[1], fit_rectangle(cloud.xyz[level, :2])[1]
            smaller = sides[1] > 0.02 and sides[1] < 0.9 * around[1] and sides[0] < 0.8 * around[0]
            rests = points[:, 2].min() < height + 0.03
            if (
                tall
                and smaller
                and rests
                and within_outline(points, cloud.xyz[level], 0.005).mean() > 0.7
            ):
                taken[upper[group]] = True
                yield upper[group]


def within_outline(points: Array, outline: Array, margin: float) -> Mask:
    """Which points lie, seen from above, inside the convex outline of others."""
    outer, along = _OUTLINE_AXES @ outline[:, :2].T, _OUTLINE_AXES @ points[:, :2].T
    low, high = outer.min(axis=1, keepdims=True), outer.max(axis=1, keepdims=True)
    beyond = np.maximum(along - high, low - along).max(axis=0)
    return np.asarray(beyond < margin)
