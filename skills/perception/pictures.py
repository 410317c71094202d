"""Pictures made for the agent: an outlined object, marks, a zoomed view and a height map."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from rpent.geometry.vectors import Array, Mask

Rgb = NDArray[np.uint8]

PLOT_PX = 512
_MARGIN_PX = 48
_LEGEND_PX = 72
_RING_PX = 5.5
_AROUND = np.array([[0, -1], [1, 0], [-1, 0], [0, 1], [1.5, -1.5], [-1.5, 1.5]])
_HEIGHT_COLOURS = np.array(
    [[40, 30, 110], [40, 130, 240], [30, 210, 170], [170, 235, 50], [250, 160, 30], [190, 20, 20]]
)


def outlined(rgb: Rgb, mask: Mask) -> Rgb:
    """An image with a line around a mask. Its pixels are the original's."""
    picture = rgb.copy()
    picture[ndimage.binary_dilation(mask, iterations=2) & ~mask] = (255, 0, 255)
    return picture


def ringed(rgb: Rgb, pixels: list[list[int]]) -> Rgb:
    """An image with a small ring around each pixel [row, col]."""
    rows, cols = np.indices(rgb.shape[:2])
    discs = np.zeros(rgb.shape[:2], bool)
    for row, col in pixels:
        discs |= np.hypot(rows - row, cols - col) < _RING_PX
    return outlined(rgb, discs)


def marked(
    rgb: Rgb, things: Mapping[int, Sequence[float]], parts: Mapping[int, Sequence[float]]
) -> Rgb:
    """An image with each id beside a dot at its pixel [row, col]. Its pixels are the original's."""
    picture = Image.fromarray(rgb)
    size = max(11, rgb.shape[1] // 36)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(size)
    taken: list[Array] = []
    for marks, colour in ((things, "yellow"), (parts, "cyan")):
        for id, (row, col) in marks.items():
            places = np.clip([col, row] + 1.2 * size * _AROUND, size, np.array(picture.size) - size)
            room = [min((np.abs(at - other).max() for other in taken), default=99) for at in places]
            taken.append(at := places[np.minimum(room, 1.4 * size).argmax()])
            draw.line([(col, row), tuple(at)], colour)
            draw.circle((col, row), 2, colour, "black")
            draw.text(tuple(at), str(id), colour, font, "mm", stroke_width=2, stroke_fill="black")
    return np.asarray(picture)


def zoomed(rgb: Rgb, top: int, left: int, size: int) -> Rgb:
    """A square of an image, enlarged, on axes that give the original's rows and columns."""
    square = Image.fromarray(rgb[top : top + size, left : left + size])
    plot = square.resize((PLOT_PX, PLOT_PX), Image.Resampling.LANCZOS)
    corner = (top - 0.5, left - 0.5)
    return np.asarray(_with_axes(plot, corner, size, ("row", "col"), lambda at: f"{at:.0f}"))


def height_grid(points: Array, corner: Array, size: float) -> Array:
    """The highest of points (N, 3) over each cell of a square: rows along x, NaN where unseen."""
    count = int(np.clip(size / 0.003, 16, 256))
    cells = np.floor((points[:, :2] - corner) / size * count).astype(int)
    inside = ((cells >= 0) & (cells < count)).all(axis=1)
    grid = np.full((count, count), -np.inf)
    np.maximum.at(grid, tuple(cells[inside].T), points[inside, 2])
    # Far surfaces are sampled more thinly than the grid, so single holes take a neighbour's value.
    grid = np.where(np.isinf(grid), ndimage.maximum_filter(grid, 3), grid)
    return np.where(np.isinf(grid), np.nan, grid)


def height_map(grid: Array, corner: Array, size: float, low: float, high: float) -> Rgb:
    """A height grid in colour, on metric axes and beside its legend."""
    colours = _colours((grid - low) / (high - low))
    plot = Image.fromarray(colours).resize((PLOT_PX, PLOT_PX), Image.Resampling.NEAREST)
    picture = _with_axes(
        plot, (corner[0], corner[1]), size, ("x", "y"), lambda at: f"{at + 0.0:.2f}", _LEGEND_PX
    )
    left = _MARGIN_PX + PLOT_PX + 8
    ramp = np.linspace(1, 0, PLOT_PX)[:, None].repeat(14, axis=1)
    picture.paste(Image.fromarray(_colours(ramp)), (left, _MARGIN_PX))
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(13)
    draw.text((left, _MARGIN_PX - 8), "z", "black", font, anchor="ls")
    for share in np.linspace(0, 1, 6):
        row = _MARGIN_PX + 6 + (PLOT_PX - 12) * (1 - share)
        draw.text((left + 18, row), f"{low + share * (high - low):.3f}", "black", font, anchor="lm")
    return np.asarray(picture)


def _colours(shares: Array) -> Rgb:
    stops = np.linspace(0, 1, len(_HEIGHT_COLOURS))
    channels = [np.interp(shares, stops, channel) for channel in _HEIGHT_COLOURS.T]
    return np.nan_to_num(np.stack(channels, axis=-1), nan=225).astype(np.uint8)


def _with_axes(
    plot: Image.Image,
    corner: tuple[float, float],
    span: float,
    names: tuple[str, str],
    label: Callable[[float], str],
    spare: int = 16,
) -> Image.Image:
    """`plot` under a grid, with the first axis running down and the second to the right."""
    end = _MARGIN_PX + PLOT_PX
    picture = Image.new("RGB", (end + spare, end + 12), "white")
    picture.paste(plot, (_MARGIN_PX, _MARGIN_PX))
    draw, font = ImageDraw.Draw(picture, "RGBA"), ImageFont.load_default(13)
    spacing = _round_spacing(span / 10)
    for axis, start in enumerate(corner):
        for count in range(math.ceil(start / spacing), math.floor((start + span) / spacing) + 1):
            at = _MARGIN_PX + (count * spacing - start) / span * PLOT_PX
            line = [(_MARGIN_PX - 4, at), (end, at)]
            draw.line([point[::-1] if axis else point for point in line], (128, 128, 128, 110))
            where, anchor = ((at, _MARGIN_PX - 8), "ms") if axis else ((_MARGIN_PX - 7, at), "rm")
            draw.text(where, label(count * spacing), "black", font, anchor=anchor)
    draw.text((4, 4), f"{names[0]} runs down, {names[1]} runs right", "black", font)
    return picture


def _round_spacing(at_least: float) -> float:
    decade = 10.0 ** math.floor(math.log10(at_least))
    return next(decade * step for step in (1, 2, 5, 10) if decade * step >= at_least)
