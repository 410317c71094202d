"""Finds a knob that turns about an upright axis: a ridge across a low, round foot."""

from __future__ import annotations

import numpy as np

from rpent.geometry.clusters import clusters
from rpent.geometry.fits import fit_rectangle
from rpent.geometry.vectors import Array, length, vector
from skills.perception.scene.part import Knob

# A knob suits two fingers.
_WIDEST_M, _TALLEST_M, _THICKEST_RIDGE_M = 0.115, 0.09, 0.035


def knob_of(points: Array, bottom: float) -> Knob | None:
    """The knob that points (N, 3) are, if they are one."""
    height = points[:, 2].max() - bottom
    middle, (long, short), _ = fit_rectangle(points[:, :2])
    knob = ridge_of(points, bottom)
    ridge = fit_rectangle(points[points[:, 2] > bottom + 0.7 * height, :2])[1]
    low = 0.02 < height < min(_TALLEST_M, long) and short > 0.7 * long and long < _WIDEST_M
    thin = ridge[1] < min(_THICKEST_RIDGE_M, 0.45 * short) and ridge[0] > 0.55 * long
    return knob if low and thin and length(knob.position[:2] - middle) < 0.2 * long else None


def knobs_on(points: Array, bottom: float) -> list[Knob]:
    """The knobs that are the highest parts of a low, broad thing."""
    top = points[:, 2].max()
    if top - bottom > _TALLEST_M or fit_rectangle(points[::5, :2])[1][1] < _WIDEST_M:
        return []
    crests = points[points[:, 2] > top - 0.3 * (top - bottom)]
    found = []
    for group in clusters(crests, 0.01, 15):
        middle, (long, _), _ = fit_rectangle(crests[group, :2])
        near = np.linalg.norm(points[:, :2] - middle, axis=1) < long / 2 + 0.012
        found.append(knob_of(points[near], bottom))
    return [knob for knob in found if knob]


def ridge_of(points: Array, bottom: float) -> Knob:
    """The top of points (N, 3), taken as a knob whatever its shape."""
    top = float(np.quantile(points[:, 2], 0.99))
    centre, _, heading = fit_rectangle(points[points[:, 2] > top - 0.4 * (top - bottom), :2])
    return Knob("knob", vector([*centre, top]), heading, top - bottom)
