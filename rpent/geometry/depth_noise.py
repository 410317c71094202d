"""Gives a simulated depth image the faults of a real stereo camera."""

from __future__ import annotations

import zlib
from dataclasses import replace

import numpy as np
from scipy import ndimage

from rpent.geometry.camera import Frame

# A RealSense D455's error at 1 m. It grows with the square of the distance.
_ERROR_M = 0.0022
_GRAIN_PX = 2.0
# Where the depth jumps by this share of itself, stereo matching mostly fails.
_EDGE = 0.03


def like_a_d455(frame: Frame) -> Frame:
    """The noise follows from the image, so a run repeats, and two views differ."""
    if (depth := frame.depth) is None:
        return frame
    random = np.random.default_rng(zlib.crc32(depth.tobytes()))
    grain, holes = (
        ndimage.gaussian_filter(random.standard_normal(depth.shape, np.float32), _GRAIN_PX)
        for _ in range(2)
    )
    noisy = depth + _ERROR_M * depth**2 * grain / grain.std()
    edge = ndimage.maximum_filter(depth, 3) - ndimage.minimum_filter(depth, 3) > _EDGE * depth
    noisy[edge & (holes > -holes.std())] = 0
    return replace(frame, depth=noisy.astype(np.float32))
