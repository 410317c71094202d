"""Finds where two fingers could close on a thing, and how firmly each place would hold it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import ndimage

from rpent.body import Gripper
from rpent.geometry.fits import directions, fit_rectangle
from rpent.geometry.vectors import Array, vector
from skills.perception.rim import Rim
from skills.perception.scene.cloud import one_per_cell
from skills.perception.scene.rims import below_rim
from skills.perception.scene.thing import Thing

_CELL_M = 0.004
_HEADINGS = 12
# Fingers slip off faces that are this far from parallel to them, in radians.
_MOST_SLANT = 0.5
_LEAST_BITE_M = 0.006
_LEVEL_STEP_M = 0.012
_RIM_PLACES = 24
HANDLE_BEYOND_M = 0.012
"""What lies farther than this outside a rim is a handle."""
WIDE_RIM_M = 0.07
"""A vessel of a greater radius tips in fingers that hold its rim."""
WALL_M = 0.008
"""The width of a pinch on a rim."""
# The heights, from the fingertips, at which a thing's widths are compared.
_TAPER_M = (-0.004, 0.01)


@dataclass(frozen=True, eq=False)
class Pinches:
    """N places. The fingers close along a level axis. Index it as an array for some of them."""

    points: Array
    """(N, 3): between the fingertips."""
    headings: Array
    """Of the axis."""
    widths: Array
    costs: Array
    """0 is firm. At about 0.1 the thing may swing or slip."""

    @classmethod
    def joined(cls, sets: Sequence[Pinches]) -> Pinches:
        """The best first."""
        both = cls(*(np.concatenate([getattr(s, f.name) for s in sets]) for f in fields(cls)))
        return both[np.argsort(both.costs)]

    def __len__(self) -> int:
        return len(self.costs)

    def __getitem__(self, which: Any) -> Pinches:
        return Pinches(*(getattr(self, each.name)[which] for each in fields(self)))


def find_pinches(
    solid: Array, bottom: float, gripper: Gripper, max_opening: float, depth: float | None = None
) -> Pinches:
    """For a thing's points (N, 3), the best first. `depth` fixes how far below its top they are."""
    plan = solid[np.argsort(-solid[:, 2])]
    plan = plan[one_per_cell(plan[:, :2], 0.0025)]
    top, middle = float(np.quantile(solid[:, 2], 0.995)), centre_of_mass(solid)
    lowest, deepest = bottom + gripper.tip_beyond, gripper.palm_behind - 0.003
    levels = np.arange(top - deepest, lowest, -_LEVEL_STEP_M)
    levels = np.append(levels[:7], [top - deepest / 1.5, lowest][: 1 + (len(levels) < 4)])
    if top - deepest < lowest:
        # At those levels a shallow dish is all floor, and only above them is it a rim.
        levels = np.append(levels, [top - _LEAST_BITE_M - more for more in (0.002, 0.005)])
    levels = np.unique(np.maximum(levels if depth is None else [top - depth], lowest))
    crown = fit_rectangle(plan[plan[:, 2] > top - 0.3 * (top - bottom), :2])[2]
    first = fit_rectangle(plan[:, :2])[2]
    headings = first + np.arange(_HEADINGS) * math.pi / _HEADINGS
    if abs(math.remainder(crown - first, math.pi / _HEADINGS)) > 0.06:
        headings = np.append(headings, [crown, crown + math.pi / 2])
    rows = np.concatenate([_along(plan, heading, levels, middle, gripper) for heading in headings])
    x, y, z, heading, width, bite, slant, lean, taper, pitch_lever, roll_lever = rows.T
    costs = 0.06 * slant + 0.12 * width + 4 * np.maximum(0, width - (max_opening - 0.014))
    costs += 0.8 * np.maximum(0, min(deepest - 0.008, 0.6 * (top - bottom)) - bite)
    # Friction alone keeps a thing from swinging about the fingers' axis. The pads' height resists
    # the other swing, unless they squeeze a leaning wall upright.
    costs += 0.3 * pitch_lever + roll_lever * (0.1 + 8 * lean * roll_lever) + 0.25 * lean * bite
    costs += 0.4 * np.maximum(0, middle[2] - z - 0.01) + 0.06 * np.maximum(0, taper - 0.25)
    found = Pinches(np.column_stack([x, y, z]), heading, width, costs)
    found = found[(width < max_opening - 0.002) & (bite >= min(_LEAST_BITE_M, top - lowest) / 2)]
    return found[np.argsort(found.costs)]


def pinches_of(thing: Thing, gripper: Gripper, max_opening: float, depth: float | None) -> Pinches:
    """A round vessel is taken by its rim, its handle, or across if it is small."""
    found = find_pinches(thing.solid, thing.bottom, gripper, max_opening, depth)
    if (rim := thing.rim) is None:
        return found
    radii = np.linalg.norm(found.points[:, :2] - rim.centre, axis=1)
    handles = radii > rim.radius + HANDLE_BEYOND_M
    across = found.widths > 1.5 * rim.radius
    if rim.radius > WIDE_RIM_M and handles.any():
        # A pan swings down in fingertips that have only the upper edge of its handle.
        heights = found.points[handles, 2]
        found.costs[handles] += 3 * (heights - heights.min())
    return Pinches.joined([found[handles | across], _on_rim(thing, rim, gripper, depth)])


def _on_rim(thing: Thing, rim: Rim, gripper: Gripper, depth: float | None) -> Pinches:
    """One finger inside, and one outside."""
    radii, depths = below_rim(thing.cloud.xyz, rim)

    def wall(bite: float) -> float:
        upper = radii[(depths < max(bite, 0.005)) & (radii < rim.radius + 0.006)]
        return float(np.median(upper)) if len(upper) else rim.radius

    deepest = gripper.palm_behind - 0.003
    # Fingers that reach far down a sloping wall squeeze it out.
    sloping = wall(deepest) < rim.radius - 0.004 and thing.height < 2 * rim.radius
    bite = min(depth or deepest * (0.72 if sloping else 1), thing.height - gripper.tip_beyond)
    headings = np.arange(_RIM_PLACES) * math.tau / _RIM_PLACES
    places = rim.centre + wall(bite) * directions(headings)
    heights = places @ rim.plane[:2] + rim.plane[2] - bite
    points = np.column_stack([places, np.maximum(heights, thing.bottom + gripper.tip_beyond)])
    lever = np.linalg.norm(places - centre_of_mass(thing.solid)[:2], axis=1)
    costs = 0.01 + 0.15 * lever + 4 * max(0, rim.radius - WIDE_RIM_M)
    return Pinches(points, headings % math.pi, np.full(_RIM_PLACES, WALL_M), costs)


def centre_of_mass(solid: Array) -> Array:
    """(3,), as if the surface bore the weight."""
    return vector(solid[one_per_cell(solid, 0.008)].mean(axis=0))


def _along(plan: Array, heading: float, levels: Array, middle: Array, gripper: Gripper) -> Array:
    """One row for each pinch that closes along this heading. `plan` is the thing from above."""
    axis = vector([math.cos(heading), math.sin(heading)])
    across = vector([-axis[1], axis[0]])
    u, v = (plan[:, :2] - middle[:2]) @ across, (plan[:, :2] - middle[:2]) @ axis
    # A far camera's rows of points are farther apart than the strips.
    u, v, plan = (
        np.concatenate([u - _CELL_M / 2, u + _CELL_M / 2]),
        np.tile(v, 2),
        np.tile(plan, (2, 1)),
    )
    cells = np.rint(np.column_stack([u, v]) / _CELL_M).astype(int)
    first = cells.min(axis=0) - 3
    cells -= first
    shape = tuple(cells.max(axis=0) + 4)
    tops = np.full(shape, -np.inf)
    np.maximum.at(tops, tuple(cells.T), plan[:, 2])
    tops = ndimage.grey_closing(tops, (1, 5))
    solid = tops > levels[:, None, None] - gripper.tip_beyond / 2
    # Each stretch of solid cells along the axis is something to close on.
    runs, count = ndimage.label(solid, np.pad(np.ones((1, 1, 3)), ((1, 1), (1, 1), (0, 0))))
    if not count:
        return np.zeros((0, 11))
    ids = runs[:, cells[:, 0], cells[:, 1]] * (
        plan[:, 2] > levels[:, None] - gripper.tip_beyond / 2
    )
    low, high, top = np.full((3, count + 1), [[np.inf], [-np.inf], [-np.inf]])
    every = np.broadcast_to(v, ids.shape).ravel()
    np.minimum.at(low, ids.ravel(), every)
    np.maximum.at(high, ids.ravel(), every)
    np.maximum.at(top, ids.ravel(), np.broadcast_to(plan[:, 2], ids.shape).ravel())
    level, strip, _ = np.unravel_index(np.unique(runs, return_index=True)[1][1:], runs.shape)
    own = np.flatnonzero(np.isfinite(low[1:]) & ((strip + first[0]) % 2 == 0)) + 1
    level, strip = level[own - 1], strip[own - 1]
    column = np.rint((low[own] + high[own]) / 2 / _CELL_M).astype(int) - first[1]

    def beside(levels_up: int, strips_on: int) -> Any:
        """The stretch near each one, or 0."""
        at = np.minimum(level + levels_up, len(levels) - 1), strip + strips_on
        near = np.max([runs[*at, column + shift] for shift in range(-2, 3)], axis=0)
        found = np.where(runs[*at, column] > 0, runs[*at, column], near)
        return found * np.isfinite(low[found])

    before, after = beside(0, -2), beside(0, 2)
    sides = (before > 0).astype(int) + (after > 0)
    before, after = np.where(before > 0, before, own), np.where(after > 0, after, own)
    pad = [own, before, after]
    slants = np.abs([low[after] - low[before], high[after] - high[before]]).mean(axis=0)
    # The pad may overhang the end of a thin part, but it slips off a corner.
    slant = np.maximum(slants / (2 * _CELL_M * np.maximum(sides, 1)), _MOST_SLANT * (sides < 2))
    start, end = np.min(low[pad], axis=0), np.max(high[pad], axis=0)
    u, v, z = (strip + first[0]) * _CELL_M, (start + end) / 2, levels[level]
    bite = top[own] - z
    # A wall that leans is wider, down to the fingertips, on one side of its crest than the other.
    crest = np.array(
        [
            tops[s, c - 6 if c > 6 else 0 : c + 7].argmax() - min(c, 6)
            for s, c in zip(strip, column, strict=True)
        ]
    )
    lean = np.where(
        end - start < 0.045, 2 * np.abs(crest) * _CELL_M / np.maximum(bite, 0.01), 0
    ) * (np.abs(v) > 0.02)
    # Fingers squeeze themselves up and off a thing that narrows towards its top.
    offsets = (np.arange(shape[1]) + first[1]) * _CELL_M - v[:, None]
    spanned = np.abs(offsets) < (end - start)[:, None] / 2 + _CELL_M
    tips, higher = (((tops[strip] > z[:, None] + up) & spanned).sum(axis=1) for up in _TAPER_M)
    taper = (tips - higher) * _CELL_M / 2 / np.ptp(_TAPER_M) * (higher > 0) * (np.abs(v) <= 0.02)
    xy = middle[:2] + u[:, None] * across + v[:, None] * axis
    rows = [
        *xy.T,
        z,
        np.full(len(z), heading),
        end - start,
        bite,
        slant,
        np.minimum(lean, 1.5),
        taper,
        np.abs(u),
        np.abs(v),
    ]
    return vector(np.column_stack(rows)[slant <= _MOST_SLANT])
