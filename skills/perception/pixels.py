"""Checks the pixels that a caller gives."""

from __future__ import annotations

from collections.abc import Sequence

from rpent.errors import BadInput, Refused
from rpent.geometry.camera import Frame
from rpent.geometry.vectors import Array, vector


def check_pixel(frame: Frame, pixel: Sequence[int]) -> None:
    rows, cols = frame.size
    if not (0 <= pixel[0] < rows and 0 <= pixel[1] < cols):
        raise BadInput(
            f"Pixel {list(pixel)} is outside the image. Give [row, col] with row 0 to {rows - 1} "
            f"and col 0 to {cols - 1}, in the image as it was shown."
        )


def require_depth(frame: Frame) -> None:
    if frame.depth is None:
        raise Refused("This camera has no depth. Use another; view_camera_meta tells which.")


def point_at(frame: Frame, pixel: Sequence[int]) -> Array:
    """The world point (3,) that a pixel shows."""
    check_pixel(frame, pixel)
    require_depth(frame)
    if not frame.valid[pixel[0], pixel[1]]:
        raise Refused(f"Pixel {list(pixel)} has no depth. Choose one nearby, or another camera.")
    return vector(frame.points[pixel[0], pixel[1]])
