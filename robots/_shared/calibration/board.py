"""The ChArUco board: its printed page, and its corners in a camera's image."""

from __future__ import annotations

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from robots._shared.cameras.opencv import opencv
from rpent.geometry.camera import Frame
from rpent.geometry.pose import Pose, turned
from rpent.geometry.vectors import Array, vector

COLUMNS, ROWS, SQUARE_MM = 7, 5, 35.0
FEWEST_CORNERS = 10

_MARKER_SHARE = 0.72
# OpenCV reads markers that are only 15 pixels across far better from an enlarged image.
_ZOOM = 2
# The page is as wide as US Letter and as high as A4, so that it fits both.
_PAGE_MM, _PIXELS_PER_MM = (279, 210), 10


@dataclass(frozen=True, eq=False)
class Detection:
    """The board as one image shows it."""

    corners: Array
    """(N, 3): the corners that were found, in the board's frame."""
    pixels: Array
    """(N, 2): their x and y in the image."""
    intrinsics: Array
    pose: Pose
    """The board in the camera's optical frame."""


@dataclass(frozen=True)
class Board:
    """The board as printed. Its frame is at its centre, with x to the right and y down the page."""

    square_m: float = SQUARE_MM / 1000

    @property
    def outline(self) -> Array:
        """(4, 3): the corners of the page."""
        signs = vector([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
        return signs * vector([*_PAGE_MM, 0]) * self.square_m / SQUARE_MM / 2

    @property
    def corners(self) -> Array:
        """(N, 3): the points where four squares meet."""
        return (
            vector(_charuco().getChessboardCorners()) - [COLUMNS / 2, ROWS / 2, 0]
        ) * self.square_m

    def detect(self, frame: Frame) -> Detection | None:
        """None unless the image shows `FEWEST_CORNERS`."""
        cv2 = _cv2()
        grey = cv2.cvtColor(frame.rgb, cv2.COLOR_RGB2GRAY)
        grey = cv2.resize(grey, None, fx=_ZOOM, fy=_ZOOM, interpolation=cv2.INTER_CUBIC)
        found, ids, _, _ = cv2.aruco.CharucoDetector(_charuco()).detectBoard(grey)
        if ids is None or len(ids) < FEWEST_CORNERS:
            return None
        corners = self.corners[ids.ravel()]
        pixels = (vector(found).reshape(-1, 2) + 0.5) / _ZOOM - 0.5
        solved, turn, position = cv2.solvePnP(corners, pixels, frame.intrinsics, None)
        if not solved:
            return None
        pose = Pose(position.ravel(), turned(np.eye(3), turn.ravel()))
        return Detection(corners, pixels, frame.intrinsics, pose)


def page() -> NDArray[np.uint8]:
    """The page to print, in shades of grey."""
    square, size = round(SQUARE_MM * _PIXELS_PER_MM), np.multiply(_PAGE_MM, _PIXELS_PER_MM)
    squares = Image.fromarray(_charuco().generateImage((COLUMNS * square, ROWS * square)))
    left, top = ((size - squares.size) // 2).tolist()
    sheet = Image.new("L", tuple(size.tolist()), 255)
    sheet.paste(squares, (left, top))
    caption = (
        f"rpent calibration board. Print at 100 %: the {COLUMNS} squares of a row measure "
        f"{COLUMNS * SQUARE_MM:g} mm. Glue it to a flat, stiff plate."
    )
    at = left, top + squares.height + 7 * _PIXELS_PER_MM
    ImageDraw.Draw(sheet).text(at, caption, 0, ImageFont.load_default(3.5 * _PIXELS_PER_MM))
    return np.asarray(sheet)


def page_pdf() -> bytes:
    data = io.BytesIO()
    # Pillow would compress a grey image as a JPEG.
    sheet = Image.fromarray(page()).convert("1", dither=Image.Dither.NONE)
    sheet.save(data, "PDF", resolution=25.4 * _PIXELS_PER_MM, creationDate=None, modDate=None)
    return data.getvalue()


def _cv2() -> Any:
    return opencv("Calibration")


def _charuco() -> Any:
    """OpenCV's board, with squares of side 1."""
    aruco = _cv2().aruco
    markers = aruco.getPredefinedDictionary(aruco.DICT_4X4_50)
    return aruco.CharucoBoard((COLUMNS, ROWS), 1.0, _MARKER_SHARE, markers)
