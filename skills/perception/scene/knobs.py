"""Finds a knob that turns about an upright axis: a ridge across a low, round foot."""

from __future__ import annotations

import numpy as np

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


def ridge_of(points: Array, bottom: float) -> Knob:
    """The top of points (N, 3), taken as a knob whatever its shape."""
    top = float(np.quantile(points[:, 2], 0.99))
    centre, _, heading = fit_rectangle(points[points[:, 2] > top - 0.4 * (top - bottom), :2])
    return Knob("knob", vector([*centre, top]), heading, top - bottom)
