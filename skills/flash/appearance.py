"""What an object looks like, in a form that can be stored and compared."""

from __future__ import annotations

import functools
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from rpent.arguments import Xyz
from rpent.geometry.vectors import Array, unit, vector
from skills.perception.blob import Blob

_LEVELS = 4
# The differences that count as one unit of mismatch.
_COLOUR_UNIT, _HEIGHT_UNIT_M, _SIDE_UNIT_M = 0.06, 0.012, 0.02


class StoredModel(BaseModel):
    """The base of everything stored in a plan's files. Non-finite numbers are refused."""

    model_config = ConfigDict(allow_inf_nan=False)


class Appearance(StoredModel):
    """An object's colour histogram, and its size and opening in metres."""

    colours: Annotated[str, Field(pattern=f"^[0-9a-f]{{{2 * _LEVELS**3}}}$")]
    """The square roots of a colour histogram's 64 shares, one byte each, in hexadecimal."""
    size: Xyz
    """Long side, short side and height."""
    rim: float | None = None
    """The radius of its opening, if it has one."""
    hidden: float = 0.0
    """The share of its outline that was cut off."""

    def mismatch(self, other: Appearance) -> float:
        """About 0 for the same object, and over 1 for another."""
        colour = (1 - float(_histogram(self.colours) @ _histogram(other.colours))) / _COLOUR_UNIT
        height = abs(self.size[2] - other.size[2]) / (_HEIGHT_UNIT_M + 0.05 * self.size[2])
        sides = abs(self.size[0] - other.size[0]) / (_SIDE_UNIT_M + 0.15 * self.size[0])
        # A partly hidden object's colour and sides count for less.
        doubt = 1 + 6 * max(self.hidden, other.hidden)
        return 0.5 * (colour / doubt + height**2 + (sides / doubt) ** 2)


@functools.lru_cache(maxsize=64)
def appearance_of(blob: Blob) -> Appearance:
    return Appearance(
        colours=np.rint(255 * _colour_roots(blob)).astype(np.uint8).tobytes().hex(),
        size=np.round([*blob.footprint[1], blob.height], 4).tolist(),
        rim=round(blob.rim.radius, 4) if blob.rim else None,
        hidden=round(blob.hidden, 2),
    )


def _colour_roots(blob: Blob) -> Array:
    """A soft colour histogram: each pixel is shared among nearby bins, to tolerate lighting."""
    colours = blob.frame.rgb.reshape(-1, 3)[blob.indices[:: 1 + len(blob.indices) // 2000]] / 255
    brightness = colours.mean(axis=1, keepdims=True)
    # Hue is stretched, because dull labels differ by little, and so are dark tones.
    levels = np.clip(np.sqrt(brightness) + 2 * (colours - brightness) / (brightness + 0.3), 0, 1)
    weights = np.maximum(0, 1 - np.abs(levels[..., None] * (_LEVELS - 1) - np.arange(_LEVELS)))
    shares = np.einsum("ni,nj,nk->ijk", *weights.transpose(1, 0, 2)).ravel()
    return vector(np.sqrt(shares / shares.sum()))


def _histogram(colours: str) -> Array:
    return unit(vector(np.frombuffer(bytes.fromhex(colours), np.uint8)) + 1e-9)
