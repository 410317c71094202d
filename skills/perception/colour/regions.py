"""Outlines an object by its colour."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from rpent.geometry.camera import Frame
from rpent.geometry.vectors import Array, Mask, length, vector

MIN_PIXELS = 12

# An object's faces differ in brightness far more than in hue.
_BRIGHTNESS_WEIGHT = 0.12
# Added to each channel, since the hue of what is nearly black is noise.
_BLACK = 12.0
_MAX_TOLERANCE, _LEAST_CONTRAST = 0.17, 0.035


@dataclass(frozen=True, eq=False)
class Colour:
    """An object's colour, and how far a pixel may differ and still match it."""

    tone: Array
    """(4,): the shares of red, green and blue, and a brightness."""
    tolerance: float

    def matches(self, rgb: NDArray[np.uint8]) -> Mask:
        """Which of the colours (..., 3) are this one."""
        return self._near(_tones(rgb))

    def regions(self, frame: Frame) -> tuple[NDArray[np.int32], int]:
        """A number (H, W) for each patch of this colour, from 1, and how many there are."""
        labels, count = ndimage.label(self._near(_frame_tones(frame)))
        return labels.astype(np.int32), int(count)

    def _near(self, tones: NDArray[np.float32]) -> Mask:
        offsets = tones - self.tone.astype(np.float32)
        return np.asarray(np.einsum("...i,...i", offsets, offsets) < self.tolerance**2)


def colour_of(frame: Frame, where: Mask) -> Colour | None:
    """The typical colour of some pixels, or None if it is the colour of most of the image."""
    tones = _frame_tones(frame)
    tone = vector(np.median(tones[where], axis=0))
    contrast = length(tone - np.median(tones[::8, ::8].reshape(-1, 4), axis=0))
    return Colour(tone, min(_MAX_TOLERANCE, contrast / 2)) if contrast > _LEAST_CONTRAST else None


def region_at(frame: Frame, pixel: Sequence[int]) -> Mask | None:
    """The patch of one colour around a pixel, or None if that is the background."""
    row, col = pixel
    spot = np.zeros(frame.size, bool)
    spot[max(row - 1, 0) : row + 2, max(col - 1, 0) : col + 2] = True
    if (colour := colour_of(frame, spot)) is None:
        return None
    labels, _ = colour.regions(frame)
    touched = labels[spot & (labels > 0)]
    if not len(touched):
        return None
    region = np.asarray(labels == np.bincount(touched).argmax())
    return region if region.sum() >= MIN_PIXELS else None


def _tones(rgb: NDArray[np.uint8]) -> NDArray[np.float32]:
    lifted = rgb + np.float32(_BLACK)
    total = (lifted @ np.ones(3, np.float32))[..., None]
    tones = np.concatenate([lifted / total, _BRIGHTNESS_WEIGHT * np.log(total)], axis=-1)
    return np.asarray(tones, np.float32)


@functools.lru_cache(maxsize=3)
def _frame_tones(frame: Frame) -> NDArray[np.float32]:
    return _tones(frame.rgb)
