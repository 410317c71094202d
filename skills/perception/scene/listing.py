"""Describes a scene to an agent: as a list, and as marks on an image."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from rpent.geometry.vectors import Array
from skills.perception.scene.model import Scene
from skills.perception.scene.part import Hollow, Part
from skills.perception.scene.thing import Thing
from skills.perception.scene.view import View

_SAMPLES = 600
# A part's pixel may show a point this far from the part's middle.
_PART_WITHIN_M = 0.05


def listed(scene: Scene, view: View) -> list[dict[str, Any]]:
    """Every thing and its parts, by id. A `point` is None if this view does not show it."""
    return [_entry(scene, thing, view) for thing in sorted(scene.things, key=lambda t: t.id)]


def unseen(scene: Scene, view: View) -> list[str]:
    """What the list cannot tell."""
    notes = []
    for thing in sorted(scene.things, key=lambda t: t.id):
        if thing.cut_off:
            notes.append(f"Thing {thing.id} goes on beyond the images, so it may be larger.")
        elif pixel_of(thing, view) is None:
            notes.append(f"Thing {thing.id} is hidden now. It is listed as it was last seen.")
    hollows = [part for _, part in scene.all_parts() if isinstance(part, Hollow)]
    if hidden := [str(part.id) for part in hollows if not part.floor_seen]:
        notes.append(f"No camera sees the floor of: {', '.join(hidden)}. Something may lie there.")
    return notes


def pixel_of(thing: Thing, view: View, near: Array | None = None) -> list[int] | None:
    """A pixel that shows a thing: the nearest to a point, or else well inside its outline."""
    cloud = thing.cloud
    if near is not None:
        cloud = cloud[np.linalg.norm(cloud.xyz - near, axis=1) < _PART_WITHIN_M]
    cloud = cloud[:: 1 + len(cloud) // _SAMPLES]
    points = cloud.xyz[view.compare(cloud.xyz, cloud.errors)[1]]
    pixels = np.rint(view.frame.project(points)[0]).astype(np.intp)
    shown = view.points(*pixels.T)
    own = (np.linalg.norm(shown - points, axis=1) < 0.005 + 3 * cloud.error) & ~view.frame.on_robot(
        shown
    )
    if not own.any():
        return None
    points, pixels = points[own], pixels[own]
    if near is not None:
        return [int(at) for at in pixels[np.linalg.norm(points - near, axis=1).argmin()]]
    radius = 0.15 * float(np.ptp(pixels, axis=0).max()) + 1
    crowd = KDTree(pixels).query_ball_point(pixels, radius, return_length=True)
    off_middle = np.linalg.norm(pixels - pixels.mean(axis=0), axis=1)
    best = np.where(crowd >= 0.6 * crowd.max(), off_middle, np.inf).argmin()
    return [int(at) for at in pixels[best]]


def measured(thing: Thing, view: View) -> dict[str, Any]:
    """What any list says of a thing."""
    _, sides, heading = thing.footprint
    entry = {
        "point": pixel_of(thing, view),
        "world_xyz": thing.position.round(3),
        "size": np.round([*sides, thing.height], 3),
        "heading": round(heading, 2),
    }
    return entry | ({"rim_radius": round(thing.rim.radius, 3)} if thing.rim else {})


def _entry(scene: Scene, thing: Thing, view: View) -> dict[str, Any]:
    entry = {"id": thing.id} | measured(thing, view) | {"colour": thing.colour}
    base = thing.base
    foot = np.append(thing.centre, thing.bottom)
    holder = base and next(
        (p for p in scene.parts(base) if isinstance(p, Hollow) and p.holds(foot) and _deep(p)), None
    )
    entry |= {"in": holder.id} if holder else {"on": base.id if base else "table"}
    parts = [_part_entry(thing, part, view) for part in scene.parts(thing)]
    return entry | ({"parts": parts} if parts else {})


def _deep(hollow: Hollow) -> bool:
    """A thing is on a plate, and in a bowl."""
    return bool(hollow.size[2] > 0.025)


def _part_entry(thing: Thing, part: Part, view: View) -> dict[str, Any]:
    rounded = {
        key: value.round(3) if isinstance(value, np.ndarray) else value
        for key, value in part.report().items()
    }
    return rounded | {"point": pixel_of(thing, view, part.position)}
