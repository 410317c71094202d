"""Measures a depth image's noise, and smooths it without blurring edges."""

from __future__ import annotations

import functools
import itertools
from dataclasses import replace

import numpy as np

from rpent.geometry.camera import Frame

# Pixels this far apart have nearly independent noise.
_LAG_PX = 6
# Less error than this at 1 m is only the rounding of a rendered or stored image.
_NOISELESS_M = 0.0002
_TAPS = [tap for tap in itertools.product(range(0, 5, 2), range(-4, 5, 2)) if tap > (0, 0)]
# The share of the error that is left after smoothing.
_LEFT = 0.65


@functools.lru_cache(maxsize=4)
def denoised(frame: Frame) -> tuple[Frame, float]:
    """The smoothed frame, and its remaining error at 1 m. That grows with the depth squared.

    It works on inverse depth, in which a plane is linear and a stereo camera's noise is even.
    """
    if frame.depth is None:
        return frame, 0.0
    with np.errstate(divide="ignore"):
        inverse = np.where(frame.valid, 1 / frame.depth, np.nan).astype(np.float32)
    sparse = inverse[::_LAG_PX, ::_LAG_PX]
    bends = np.abs(np.diff(sparse, 2, axis=1))
    bends = bends[np.isfinite(bends)]
    # A second difference has six times the variance, and a median size of 0.6745 deviations.
    error = float(np.median(bends)) / 0.6745 / 6**0.5 if len(bends) else 0.0
    if error < _NOISELESS_M:
        return frame, 0.0
    rows, cols = frame.size
    padded = np.pad(inverse, 4, constant_values=np.nan)
    total, count = np.zeros_like(inverse), np.ones_like(inverse)
    for down, right in _TAPS:
        # Opposite neighbours count together, so that a slope stays where it is.
        bend = padded[4 + down :, 4 + right :][:rows, :cols] - 2 * inverse
        bend += padded[4 - down :, 4 - right :][:rows, :cols]
        smooth = np.abs(bend) < 5 * error
        np.add(total, bend, out=total, where=smooth)
        count += 2 * smooth
    depth = np.nan_to_num(1 / (inverse + total / count)).astype(np.float32, copy=False)
    return replace(frame, depth=depth), _LEFT * error
