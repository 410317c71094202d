"""Measures a calibration: how far a hand in a depth image is from where its joints put it.

The arms' model is posed by the measured joints, and the part of a hand that the camera should see
is shifted until it lies on the depth image. That shift is the error.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
from scipy.spatial import KDTree

from robots._shared.arms import fr3
from rpent.geometry.camera import Frame
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, vector

SEARCH_M = 0.06
"""The search for a hand extends this far along each axis."""

_WRIST = ("fr3_link6", "fr3_link7")
_AROUND_FLANGE_M, _FROM_EDGE_M, _RAYS_ACROSS = 0.2, 0.03, 120
_FEWEST_POINTS, _TRIAL_POINTS, _NEIGHBOURS = 100, 200, 12
_SEARCH_STEP_M, _FIT_M, _LEAST_SHARE = 0.01, 0.008, 0.6
_REFINEMENTS = 15


@dataclass(frozen=True, eq=False)
class HandDetection:
    """The result of looking for one hand in a depth image, with its error in metres."""

    in_view: bool
    """Whether the calibration says that the camera sees enough of the hand."""
    error: Array | None = None
    """(3,): where the camera sees it less where the joints put it. None if it was not found."""


class Arms:
    """A model of the arms at their measured joints. Real arms need the `detailed` meshes."""

    def __init__(
        self, bases: Mapping[str, Pose], joints: Mapping[str, Array], detailed: bool
    ) -> None:
        self._model = fr3.with_arms(mujoco.MjSpec(), bases, detailed).compile()
        self._data = mujoco.MjData(self._model)
        for arm, values in joints.items():
            for name, value in zip(fr3.JOINTS, values, strict=True):
                self._data.joint(f"{arm}/{name}").qpos = value
        mujoco.mj_forward(self._model, self._data)

    def sight(self, frame: Frame, arm: str, franka_hand: bool) -> HandDetection:
        """Find one hand in a frame. For a gripper with no model, only the wrist is matched."""
        expected = self._in_view(frame, arm, (*_WRIST, "hand") if franka_hand else _WRIST)
        if len(expected) < _FEWEST_POINTS:
            return HandDetection(in_view=False)
        return HandDetection(True, _refine(frame, expected, _search(frame, expected)))

    def _in_view(self, frame: Frame, arm: str, links: tuple[str, ...]) -> Array:
        """(N, 3): the points of these links that the camera's rays should meet."""
        centre, depth = frame.project(vector(self._data.body(f"{arm}/hand").xpos))
        pixels_per_m = frame.intrinsics[0, 0] / max(float(depth), _AROUND_FLANGE_M)
        # The end of a hand, cut off by the image's edge, fits anywhere along its length.
        to_edge = min(*centre, *(frame.size - centre))
        if depth < _AROUND_FLANGE_M or to_edge < pixels_per_m * _FROM_EDGE_M:
            return np.zeros((0, 3))
        radius = pixels_per_m * _AROUND_FLANGE_M
        rows, cols = (
            np.unique(np.linspace(at - radius, at + radius, _RAYS_ACROSS).round().clip(0, size - 1))
            for at, size in zip(centre, frame.size, strict=True)
        )
        pixels = vector([[col, row, 1] for row in rows for col in cols])
        rays = pixels @ (frame.cam2world[:3, :3] @ np.linalg.inv(frame.intrinsics)).T
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        bodies, ranges = self._cast(frame.origin.copy(), rays)
        met = np.isin(bodies, [self._model.body(f"{arm}/{link}").id for link in links])
        return vector(frame.origin + rays[met] * ranges[met, None])

    def _cast(self, origin: Array, rays: Array) -> tuple[Any, Array]:
        """The body that each ray meets first, or -1, and how far away."""
        model, count = self._model, len(rays)
        drawn = (np.arange(mujoco.mjNGROUP) < fr3.UNSEEN).astype(np.uint8)
        geoms, ranges = np.zeros(count, np.int32), np.zeros(count)
        mujoco.mj_multiRay(
            model, self._data, origin, rays.ravel(), drawn, 1, -1, geoms, ranges, count, np.inf
        )
        return np.where(geoms < 0, -1, model.geom_bodyid[geoms]), ranges


def _search(frame: Frame, expected: Array) -> Array:
    """The shift, out of a coarse grid, that puts most of `expected` at the image's depth."""
    assert frame.depth is not None
    steps = np.arange(-SEARCH_M, SEARCH_M + _SEARCH_STEP_M / 2, _SEARCH_STEP_M)
    shifts = vector(list(itertools.product(steps, repeat=3)))
    some = expected[:: max(1, len(expected) // _TRIAL_POINTS)]
    pixels, depths = frame.project(shifts[:, None] + some)
    rows, cols = np.moveaxis(pixels.round().clip(0, np.subtract(frame.size, 1)).astype(int), -1, 0)
    misfit = np.minimum(np.abs(np.nan_to_num(frame.depth[rows, cols]) - depths), 2 * _FIT_M)
    return vector(shifts[misfit.mean(axis=1).argmin()])


def _refine(frame: Frame, expected: Array, shift: Array) -> Array | None:
    """Point-to-plane ICP, for the shift alone. None if too little of `expected` fits."""
    _, neighbours = KDTree(expected).query(expected, _NEIGHBOURS)
    patches = expected[neighbours]
    normals = np.linalg.svd(patches - patches.mean(axis=1, keepdims=True))[2][:, 2]
    points = frame.points[frame.valid]
    distances = np.linalg.norm(points - expected.mean(axis=0) - shift, axis=1)
    if not len(points := points[distances < _AROUND_FLANGE_M]):
        return None
    seen = KDTree(points)
    for _ in range(_REFINEMENTS):
        distances, nearest = seen.query(expected + shift)
        if (fits := vector(distances) < _FIT_M).sum() < _FEWEST_POINTS * _LEAST_SHARE:
            return None
        gaps = ((points[nearest] - expected - shift) * normals).sum(axis=1)
        shift = shift + np.linalg.lstsq(normals[fits], gaps[fits], rcond=0.05)[0]
    return shift if fits.mean() >= _LEAST_SHARE else None
