"""The scene of a single arm's twin: a chest with a drawer, five loose things and two cameras."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from robots._shared.cell.names import EXTERNAL, SINGLE_ARM, WRIST
from robots._shared.franka_twin.chest import CHEST, add_chest
from robots._shared.franka_twin.scene import Lens, Scene, add_camera
from robots._shared.franka_twin.tableware import Piece, add_box, add_disc, add_piece, dish, scatter
from rpent.geometry.vectors import UP, Array, vector

THINGS = {
    "white_plate": Piece(0.08, 0.02, 0.1, (0.92, 0.92, 0.88)),
    "blue_bowl": Piece(0.062, 0.05, 0.08, (0.2, 0.4, 0.85)),
    "yellow_sponge": Piece(0.047, 0.03, 0.02, (0.92, 0.8, 0.15), hollow=False),
    "green_can": Piece(0.027, 0.09, 0.15, (0.2, 0.65, 0.3), hollow=False),
    "red_block": Piece(0.028, 0.04, 0.04, (0.85, 0.2, 0.17), hollow=False),
}

# The things' middles lie in this patch, which leaves the drawer room to open.
_PATCH = ([0.34, -0.38], [0.68, -0.03])
# The x, y and heading of the chest's front. It stands to the arm's left, and faces the things.
_CHEST_PLACES = ([0.46, 0.29, -math.pi / 2 - 0.2], [0.56, 0.34, -math.pi / 2 + 0.2])
_SPONGE_RATIO = 0.6


class Tabletop(Scene):
    """A table for one arm to tidy, seen from the far right and from the hand."""

    lenses = {  # noqa: RUF012 - never changed
        EXTERNAL: Lens(480, 640, 58, depth=True),
        WRIST: Lens(240, 320, 58, depth=True),
    }

    def furnish(self, spec: Any) -> None:
        solids = {"yellow_sponge": _sponge, "green_can": _can, "red_block": _block}
        for name, piece in THINGS.items():
            add_piece(spec.worldbody, name, piece, dish if piece.hollow else solids[name])
        add_chest(spec.worldbody)

    def add_cameras(self, spec: Any, middle: Array) -> None:
        eye, target = middle + vector([1.0, -0.4, 0.75]), middle + vector([0.5, 0.03, 0.08])
        add_camera(spec.worldbody, EXTERNAL, eye, target, UP, self.lenses)
        hand = spec.body(f"{SINGLE_ARM}/hand")
        add_camera(hand, WRIST, [0.06, 0, 0.03], [0.03, 0, 0.2], [1, 0, 0], self.lenses)

    def layout(self, seed: int) -> Mapping[str, tuple[str, Array]]:
        random = np.random.default_rng(seed)
        places = scatter({name: piece.radius for name, piece in THINGS.items()}, _PATCH, random)
        places[CHEST] = vector(random.uniform(*_CHEST_PLACES))
        return {name: (SINGLE_ARM, place) for name, place in places.items()}


def _can(body: Any, piece: Piece) -> None:
    add_disc(body, piece.radius, piece.height / 2, 0.0)


def _block(body: Any, piece: Piece, ratio: float = 1.0) -> None:
    """A box whose corners touch its outline. `ratio` is its short side over its long one."""
    half = piece.radius / math.hypot(1, ratio)
    add_box(body, [half, half * ratio, piece.height / 2], [0, 0, piece.height / 2])


def _sponge(body: Any, piece: Piece) -> None:
    _block(body, piece, _SPONGE_RATIO)
