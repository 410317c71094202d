"""A small chest with one drawer, which has a bar for a handle."""

from __future__ import annotations

from typing import Any

import mujoco

from robots._shared.franka_twin.tableware import add_box

CHEST, DRAWER = "chest", "drawer"
"""Both bodies have their origin on the table, under the middle of the shut front. It faces +x."""
HANDLE = "handle"
"""The geom of the bar."""
TRAVEL_M = 0.18
INSIDE = ([-0.212, -0.122, 0.106], [-0.014, 0.122, 0.172])
"""Two corners of the space in the drawer, in its own frame."""

_DEPTH_M, _HALF_WIDTH_M, _HEIGHT_M, _PANEL_M = 0.24, 0.15, 0.19, 0.014
_WALL_M, _PLAY_M = 0.01, 0.002
_BAR_HALF_M, _BAR_RADIUS_M, _BAR_OUT_M = 0.055, 0.006, 0.035
_MASS_KG, _RUNNERS_N, _DAMPING_N_S_M = 0.5, 3.0, 10.0
_WOOD, _LIGHT_WOOD, _STEEL = [0.5, 0.33, 0.18, 1], [0.72, 0.55, 0.35, 1], [0.2, 0.2, 0.22, 1]


def add_chest(world: Any) -> None:
    """The chest is fixed to the table, as a light one would have to be."""
    chest, floor = world.add_body(name=CHEST, mocap=True), INSIDE[0][2] - _WALL_M - _PLAY_M
    back, side, under_top = -_DEPTH_M, _HALF_WIDTH_M, _HEIGHT_M - _PANEL_M
    _panel(chest, [back, -side, 0], [0, side, floor], _WOOD)
    _panel(chest, [back, -side, under_top], [0, side, _HEIGHT_M], _WOOD)
    _panel(chest, [back, -side, floor], [back + _PANEL_M, side, under_top], _WOOD)
    for y in (-side, side - _PANEL_M):
        _panel(chest, [back, y, floor], [0, y + _PANEL_M, under_top], _WOOD)
    _add_drawer(chest.add_body(name=DRAWER))


def _add_drawer(drawer: Any) -> None:
    drawer.add_joint(
        name=DRAWER,
        type=mujoco.mjtJoint.mjJNT_SLIDE,
        axis=[1, 0, 0],
        range=[0, TRAVEL_M],
        frictionloss=_RUNNERS_N,
        damping=_DAMPING_N_S_M,
        solref_limit=[0.008, 1],
    )
    (back, _, floor), (front, side, top) = INSIDE
    outer, under = side + _WALL_M, floor - _WALL_M
    _panel(drawer, [back - _WALL_M, -outer, under], [front, outer, floor], _LIGHT_WOOD)
    _panel(drawer, [back - _WALL_M, -outer, floor], [back, outer, top], _LIGHT_WOOD)
    _panel(drawer, [front, -outer, under], [0, outer, top], _LIGHT_WOOD)
    for y in (-outer, side):
        _panel(drawer, [back, y, floor], [front, y + _WALL_M, top], _LIGHT_WOOD)
    height, end = (under + top) / 2, _BAR_HALF_M - 0.01
    bar = _rod(drawer, [_BAR_OUT_M, -_BAR_HALF_M, height], [_BAR_OUT_M, _BAR_HALF_M, height])
    bar.name = HANDLE
    for y in (-end, end):
        _rod(drawer, [0, y, height], [_BAR_OUT_M, y, height], 0.004)
    for geom in drawer.geoms:
        geom.mass = _MASS_KG / len(drawer.geoms)


def _panel(body: Any, low: list[float], high: list[float], rgba: list[float]) -> None:
    ends = list(zip(low, high, strict=True))
    add_box(body, [(b - a) / 2 for a, b in ends], [(a + b) / 2 for a, b in ends], rgba=rgba)


def _rod(body: Any, start: list[float], end: list[float], radius: float = _BAR_RADIUS_M) -> Any:
    capsule = mujoco.mjtGeom.mjGEOM_CAPSULE
    return body.add_geom(type=capsule, fromto=[*start, *end], size=[radius, 0, 0], rgba=_STEEL)
