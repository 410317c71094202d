"""An object that was pointed out in one image, measured with every camera that sees it."""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from rpent.episode.context import Context
from rpent.errors import Refused
from rpent.geometry.camera import Frame
from rpent.geometry.rays import crossing, meet_boxes, on_level, rays
from rpent.geometry.vectors import Array, Mask, length, vector
from skills.perception.colour.regions import MIN_PIXELS, Colour, colour_of
from skills.perception.colour.solid import Outline, Solid, fit_solid

# Anything wider is a part of the work surface, like a mat.
_MAX_OBJECT_M = 0.35
# Two outlines are of one object if a solid fits both this well.
_AGREEMENT_M = 0.004
_MOSTLY_HIDDEN = 0.75
# The boxes around the links are loose, so they may take in much of an object beside them.
_ROBOT = 0.95


@dataclass(frozen=True, eq=False)
class ObjectEstimate:
    """An object's fitted solid, with the outlines and colour that it was measured from."""

    solid: Solid
    outlines: tuple[Outline, ...]
    colour: Colour | None
    """None if it is the background's, so that only a model can outline the object."""
    surface: float

    def with_view(self, frame: Frame) -> ObjectEstimate:
        """A better measurement if this frame shows the object too, and otherwise this one."""
        if (found := self._find_in(frame)) is None:
            return self
        outlines = (*self.outlines, found[0])
        solid = fit_solid(outlines, self.surface, found[1])
        agrees = solid.error < max(_AGREEMENT_M, 2 * self.solid.error)
        return ObjectEstimate(solid, outlines, self.colour, self.surface) if agrees else self

    def _find_in(self, frame: Frame) -> tuple[Outline, Array] | None:
        """The patch of the object's colour that lies nearest to the first line of sight."""
        if self.colour is None:
            return None
        labels, count = self.colour.regions(frame)
        sizes = np.bincount(labels.ravel(), minlength=count + 1)
        patches = [int(n) for n in np.argsort(-sizes) if n and sizes[n] >= MIN_PIXELS][:8]
        first, options = self.outlines[0], []
        for patch, middle in zip(
            patches, ndimage.center_of_mass(labels > 0, labels, patches), strict=True
        ):
            sight = first.frame.origin, rays(first.frame, first.middle)
            point, gap = crossing(*sight, frame.origin, rays(frame, middle))
            if gap < self.solid.sides[0] and point[2] > self.surface - self.solid.sides[0]:
                # Of two that line up, the one where the object was thought to be.
                options.append((gap + 0.1 * length(point - self.solid.position), patch, point))
        if not options:
            return None
        _, patch, point = min(options, key=lambda option: option[0])
        outline = Outline(frame, labels == patch)
        return (outline, point) if outline.cut_share < _MOSTLY_HIDDEN else None


def surface_of(context: Context) -> float:
    """With no depth to measure it by, the work surface is the floor of the robot's scene box."""
    return context.info.workspace[0][2]


def point_on_level(frame: Frame, pixel: list[int], z: float) -> Array:
    point = on_level(frame, pixel, z)
    if not np.isfinite(point).all():
        raise Refused(f"Pixel {pixel} looks away from the height {z:.3f}. Use another camera.")
    return point


def sight(context: Context, mask: Mask, camera: str | None, step: int) -> ObjectEstimate | None:
    """None if the mask is too large for an object, or lies outside the scene."""
    frame, surface = context.frame(camera, step), surface_of(context)
    if meet_boxes(frame.origin, rays(frame, np.argwhere(mask)[::5]), frame.body).mean() > _ROBOT:
        raise Refused(
            "That is the robot itself, or right behind it. Choose another pixel, use another "
            "camera, or move the hand aside."
        )
    outline, (low, high) = Outline(frame, mask), vector(context.info.workspace)
    place = on_level(frame, outline.middle, surface)
    if not ((low[:2] <= place[:2]) & (place[:2] <= high[:2])).all():
        return None
    apparent = math.sqrt(mask.sum()) / frame.intrinsics[0, 0]
    if apparent * length(place - frame.origin) > _MAX_OBJECT_M:
        return None
    sighting = ObjectEstimate(
        fit_solid([outline], surface), (outline,), colour_of(frame, mask), surface
    )
    for other in context.info.cameras:
        # An earlier step has only the images that were asked for at the time.
        with contextlib.suppress(Refused):
            if other != context.camera_name(camera):
                sighting = sighting.with_view(context.frame(other, step))
    return sighting
