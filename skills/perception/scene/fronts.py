"""Finds drawers and doors: a bar before an upright panel, or a panel that stands out alone."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from rpent.geometry.clusters import clusters, covered_area
from rpent.geometry.fits import fit_rectangle
from rpent.geometry.vectors import UP, Array, length, unit, vector
from skills.perception.scene.height_map import HeightMap
from skills.perception.scene.part import Front
from skills.perception.scene.segmentation import level_surfaces
from skills.perception.scene.thing import Thing

# A handle leaves room for fingers behind it, and is thin enough for them to close on.
_STANDS_OFF_M, _THICKEST_M, _SHORTEST_M = (0.012, 0.07), 0.035, 0.04
# What has a drawer or a door is furniture, with a closed top.
_SMALLEST_M, _LEAST_TOP_M2 = 0.18, 0.008
_AJAR_M = 0.02
_SQUARE_RAD = 0.05


def find_fronts(thing: Thing) -> list[Front]:
    if thing.rim is not None or thing.footprint[1][0] < _SMALLEST_M or thing.height < 0.06:
        return []
    upper = thing.cloud[thing.cloud.xyz[:, 2] > thing.bottom + thing.height / 2]
    if covered_area(upper.xyz[upper.normals[:, 2] > 0.95]) < _LEAST_TOP_M2:
        return []
    found: list[Front] = []
    for front in (each for outward in facings(thing) for each in _handled(thing, outward)):
        if all(length(front.position - other.position) > 0.03 for other in found):
            found.append(front)
    # Seen from a side, the edge of an open drawer can look like a bar.
    drawn = [front for front in found if front.kind == "drawer" and front.is_open]
    for drawer in sorted(drawn, key=lambda front: -front.opened):
        if drawer in found:
            found = [front for front in found if front is drawer or not _of_drawer(front, drawer)]
    if door := _open_door(thing):
        seen = [
            f
            for f in found
            if length((f.position - door.position)[:2]) < 0.15 and f.hinge is not None
        ]
        for front in seen:
            front.hinge, front.is_open, front.opened = door.hinge, True, door.opened
        found += [door] * (not seen)
    return sorted(found, key=lambda front: -front.position[2])


def _of_drawer(front: Front, drawer: Front) -> bool:
    offset = front.position - drawer.position
    out_with_it = 0.02 - drawer.stands_off - drawer.opened < offset @ drawer.outward < 0.02
    return bool(out_with_it and abs(offset[2]) < 0.05 and length(offset) < 0.3)


def facings(thing: Thing) -> Iterator[Array]:
    """The level directions of its upright planes, and those square to them."""
    normals = thing.cloud.normals
    normals = normals[(np.abs(normals[:, 2]) < 0.3) & (np.abs(normals).sum(axis=1) > 0)]
    quadrupled = np.exp(4j * np.arctan2(normals[:, 1], normals[:, 0]))
    for _ in range(2):
        if len(quadrupled) < 120:
            return
        trials = np.exp(1j * np.linspace(0, math.tau, 36, endpoint=False))
        best = trials[((quadrupled[::4, None] / trials).real > 0.9).sum(axis=0).argmax()]
        for _ in range(3):
            best = quadrupled[(quadrupled / best).real > 0.8].mean()
            best /= abs(best)
        quadrupled = quadrupled[(quadrupled / best).real < 0.3]
        for heading in np.angle(best) / 4 + np.arange(4) * math.pi / 2:
            yield vector([math.cos(heading), math.sin(heading), 0])


def is_flush(door: Front, thing: Thing) -> bool:
    """Whether a door is seen to be shut: its thing's side walls are square to it."""
    ahead, aside = (thing.cloud.normals @ way for way in (door.outward, np.cross(UP, door.outward)))
    walls = np.abs(aside) > 0.9
    askew = ahead[walls] * np.sign(aside[walls])
    return not door.is_open and len(askew) > 50 and bool(abs(np.median(askew)) < _SQUARE_RAD)


def _handled(thing: Thing, outward: Array) -> Iterator[Front]:
    axes = np.column_stack([outward, np.cross(UP, outward), UP])
    local, noise = thing.cloud.xyz @ axes, 2 * thing.cloud.error
    outwards = thing.cloud.normals @ outward > 0.8
    counts = np.convolve(
        np.bincount(((local[:, 0] - local[:, 0].min()) / 0.003).astype(int)), [1, 2, 1]
    )[1:-1]
    peaks = (counts == ndimage.maximum_filter1d(counts, 5)) & (counts > 100)
    # A panel that is seen edge-on has few points, but what is on it begins where the bulk ends.
    peaks |= np.append(counts[:-2] > 2.5 * counts[2:] + 60, [False, False]) & (
        counts >= np.roll(counts, 1) * 0.6
    )
    for depth in local[:, 0].min() + 0.003 * (np.flatnonzero(peaks) + 0.5):
        ahead = local[local[:, 0] > depth + _STANDS_OFF_M[0] + noise]
        level = local[np.abs(local[:, 0] - depth) < 0.005 + noise]
        for group in clusters(ahead, 0.007, 15):
            bar = ahead[group]
            low, high = np.quantile(bar, [0.01, 0.99], axis=0)
            (_, wide, tall), middle = high - low, (low + high) / 2
            slim = min(wide, tall) < _THICKEST_M + noise and max(wide, tall) > max(
                _SHORTEST_M, 2 * min(wide, tall)
            )
            if not (slim and 0.02 < high[0] - depth < _STANDS_OFF_M[1]):
                continue
            upright = tall > wide
            face = level[np.abs(level[:, 2] - middle[2]) < (0.2 if upright else 0.035)]
            face = face[np.abs(face[:, 1] - middle[1]) < 0.6]
            facing = int(
                (
                    outwards
                    & (np.abs(local - [depth, *middle[1:]]) < [0.005 + noise, 0.08, 0.08]).all(
                        axis=1
                    )
                ).sum()
            )
            around = (np.abs(face[:, 1:] - middle[1:]) < (high - low)[1:] / 2 + 0.04).all(axis=1)
            spread = np.ptp(face[:, 1:], axis=0) if len(face) else np.zeros(2)
            if around.sum() < 20 or spread[0] < wide + 0.05 or spread[1] < 0.03:
                continue
            # Posts join a bar to its panel. The end of a wall is joined along all its length.
            long, short = (2, 1) if upright else (1, 2)
            gap = local[np.abs(local[:, 0] - depth - 0.009 - noise) < 0.004]
            gap = gap[(gap[:, long] > low[long]) & (gap[:, long] < high[long])]
            gap = gap[np.abs(gap[:, short] - middle[short]) < min(wide, tall) / 2 + 0.004]
            if len(np.unique(gap[:, long] // 0.006)) * 0.006 > 0.6 * max(wide, tall):
                continue
            if (
                not thing.space.free((axes @ vector([high[0] + 0.012, *middle[1:]]))[None])[0]
                and facing < 20
            ):
                continue
            middle[0] = high[0] - min(wide, tall, 0.02) / 2
            front = Front("drawer", axes @ middle, outward, face @ axes.T, False)
            front.bar = axes @ vector([0, 0, tall] if upright else [0, wide, 0])
            front.stands_off = middle[0] - depth
            if upright:
                ends = face[:, 1].min(), face[:, 1].max()
                far = max(ends, key=lambda end: abs(end - middle[1]))
                front.kind, front.hinge = "door", axes @ vector([depth, far, middle[2]])
            else:
                # A drawer runs in under a top. A crate's slat has none.
                if math.isinf(end := _carcass_end(thing, outward, middle[2])) or end > depth + 0.04:
                    continue
                front.opened = max(0.0, depth - end)
                front.is_open = bool(front.opened > _AJAR_M)
            yield front


def _carcass_end(thing: Thing, outward: Array, height: float) -> float:
    """How far along `outward` the broad top over a drawer reaches."""
    points = thing.cloud.xyz
    for level, top in level_surfaces(thing.cloud):
        if level > height + 0.015:
            above = HeightMap(points[top], 0.008)
            broad = ndimage.binary_opening(
                ndimage.binary_closing(np.isfinite(above.heights)), np.ones((4, 4), bool)
            )
            if broad.any():
                return float((above.places(broad) @ outward[:2]).max()) + above.cell
    return math.inf


def _open_door(thing: Thing) -> Front | None:
    """A thin, tall and straight panel of which only one end meets the thing's bulk."""
    points = thing.cloud.xyz
    above = HeightMap(points, 0.008, border=0.05)
    covered = ndimage.binary_closing(
        above.heights > thing.top - 0.3 * thing.height, np.ones((3, 3), bool)
    )
    bulk = ndimage.binary_opening(covered, np.ones((9, 9), bool))
    if not bulk.any():
        return None
    labels, count = ndimage.label(
        covered & ~ndimage.binary_dilation(bulk, iterations=3), np.ones((3, 3), bool)
    )
    inside = above.places(bulk)
    for label in range(1, count + 1):
        places = above.places(labels == label)
        middle, (long, short), heading = fit_rectangle(places)
        face = points[labels[above.cells(points)] == label]
        if (
            long < 0.1
            or short > _STANDS_OFF_M[1] + 0.02
            or len(face) < 100
            or np.ptp(face[:, 2]) < 0.6 * thing.height
        ):
            continue
        along = vector([math.cos(heading), math.sin(heading), 0])
        ends = [middle + sign * long / 2 * along[:2] for sign in (-1, 1)]
        gaps = [np.linalg.norm(inside - end, axis=1).min() for end in ends]
        if min(gaps) > 0.06 or max(gaps) < 0.07:
            continue
        along *= 1 if gaps[0] < gaps[1] else -1
        across = np.cross(UP, along)
        offsets = (face - face.mean(axis=0)) @ across
        centre = face.mean(axis=0) + np.median(offsets) * across
        hinge = centre + ((face - centre) @ along).min() * along - min(gaps) * along
        towards_bulk = vector([*inside.mean(axis=0), 0]) - hinge * [1, 1, 0]
        outward = -across * np.sign(across @ towards_bulk)
        sides = [side for side in facings(thing) if side @ towards_bulk > 0.03]
        shut = max(
            sides, key=lambda side: side @ unit(towards_bulk) + side @ along, default=-outward
        )
        opened = math.acos(np.clip(shut @ along, -1, 1))
        return Front("door", centre, outward, face, True, hinge=hinge, opened=opened)
    return None
