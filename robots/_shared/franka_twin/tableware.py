"""The dual twin's tableware, and the shapes and random layout that both twins' scenes use."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from rpent.geometry.vectors import Array, length, vector

BASKET = "basket"
BASKET_HALVES = (0.15, 0.18, 0.04)

_WALL_M, _STAVES = 0.006, 16
# The middles of the pieces lie in this patch in front of the right arm, and the basket's in this
# one in front of the left. Each is in its arm's base frame.
_PATCH = ([0.38, -0.36], [0.68, 0.2])
_BASKET_PATCH = ([0.48, -0.02], [0.56, 0.12])
_GAP_M = 0.04


@dataclass(frozen=True)
class Piece:
    """A loose thing: its size in metres, its mass in kilograms and its colour."""

    radius: float
    """The radius of its outline, seen from above."""
    height: float
    mass: float
    colour: tuple[float, float, float]
    hollow: bool = True


PIECES = {
    "plate": Piece(0.085, 0.024, 0.1, (0.92, 0.92, 0.88)),
    "spoon": Piece(0.08, 0.014, 0.04, (0.9, 0.7, 0.15), hollow=False),
    "green_bowl": Piece(0.062, 0.05, 0.08, (0.2, 0.65, 0.3)),
    "blue_bowl": Piece(0.062, 0.05, 0.08, (0.2, 0.4, 0.85)),
    "cup": Piece(0.032, 0.095, 0.06, (0.85, 0.25, 0.2)),
}


def add_tableware(world: Any) -> None:
    """Add the pieces and the basket. Each body's origin is the middle of its underside."""
    for name, piece in PIECES.items():
        add_piece(world, name, piece, dish if piece.hollow else _spoon)
    _basket(world.add_body(name=BASKET, mocap=True))


def add_piece(world: Any, name: str, piece: Piece, shape: Callable[[Any, Piece], None]) -> None:
    """Add a free body, to which `shape` gives its geoms."""
    body = world.add_body(name=name)
    body.add_freejoint(name=name)
    shape(body, piece)
    for geom in body.geoms:
        geom.rgba, geom.mass = [*piece.colour, 1], piece.mass / len(body.geoms)


def layout(seed: int) -> dict[str, Array]:
    """The x, y and heading of each piece and of the basket."""
    random = np.random.default_rng(seed)
    places = scatter({name: piece.radius for name, piece in PIECES.items()}, _PATCH, random)
    return places | {BASKET: vector([*random.uniform(*_BASKET_PATCH), random.uniform(-0.2, 0.2)])}


def scatter(
    radii: Mapping[str, float], patch: tuple[list[float], list[float]], random: np.random.Generator
) -> dict[str, Array]:
    """An x, y and heading for each outline, between two corners and with a gap between any two."""
    places: dict[str, Array] = {}
    while len(places) < len(radii):
        name = list(radii)[len(places)]
        xy = random.uniform(*patch)
        gaps = (length(xy - at[:2]) - radii[n] for n, at in places.items())
        if all(gap > radii[name] + _GAP_M for gap in gaps):
            places[name] = vector([*xy, random.uniform(-math.pi, math.pi)])
        elif random.random() < 0.01:
            places.clear()
    return places


def heading_quat(heading: float) -> list[float]:
    """MuJoCo's wxyz for a turn about the vertical."""
    return [math.cos(heading / 2), 0.0, 0.0, math.sin(heading / 2)]


def dish(body: Any, piece: Piece) -> None:
    """A disc and a ring of staves, since MuJoCo collides only convex shapes."""
    half = _WALL_M / 2
    add_disc(body, piece.radius - 0.001, half, 0.0)
    # The staves end above the table, which saves their contacts with it.
    size = [half, piece.radius * math.tan(math.pi / _STAVES), (piece.height - 0.002) / 2]
    for heading in np.arange(_STAVES) * math.tau / _STAVES:
        x, y = (piece.radius - half) * vector([math.cos(heading), math.sin(heading)])
        add_box(body, size, [x, y, piece.height - size[2]], quat=heading_quat(heading))


def _spoon(body: Any, piece: Piece) -> None:
    half = piece.height / 2
    add_box(body, [piece.radius - 0.02, 0.007, half], [-0.02, 0, half])
    add_disc(body, 0.021, half, piece.radius - 0.021)


def _basket(body: Any) -> None:
    x, y, z = BASKET_HALVES
    add_box(body, [x, y, 0.003], [0, 0, 0.003], rgba=[0.62, 0.45, 0.26, 1])
    for side in (-1, 1):
        add_box(body, [0.005, y, z], [side * x, 0, z], rgba=[0.5, 0.33, 0.17, 1])
        add_box(body, [x, 0.005, z], [0, side * y, z], rgba=[0.5, 0.33, 0.17, 1])


def add_disc(body: Any, radius: float, half: float, x: float) -> None:
    """A cylinder that stands on a box hidden inside it."""
    body.add_geom(type=mujoco.mjtGeom.mjGEOM_CYLINDER, size=[radius, half, 0], pos=[x, 0, half])
    add_box(body, [0.7 * radius, 0.7 * radius, half], [x, 0, half], group=3)


def add_box(body: Any, size: list[float], pos: list[float], **more: Any) -> None:
    body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=size, pos=pos, **more)
