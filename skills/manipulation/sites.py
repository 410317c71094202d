"""Works out where a load is meant to go, from what was pointed at and a relation."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from rpent.errors import Refused
from rpent.geometry.clusters import clusters
from rpent.geometry.fits import fit_plane, fit_rectangle
from rpent.geometry.vectors import UP, Array, unit, vector
from skills.perception.scene.model import Scene
from skills.perception.scene.part import Front, Hollow
from skills.perception.scene.segmentation import level_surfaces, within_outline
from skills.perception.scene.target import Target
from skills.perception.scene.thing import Thing
from skills.perception.scene.view import side_seen_from

Relation = Literal["on", "in", "under", "left_of", "right_of", "in_front_of", "behind"]

# The turn from the direction towards the scene camera.
_BESIDE = {"in_front_of": 0, "right_of": 1, "behind": 2, "left_of": 3}
# A pixel on a surface this small means its middle.
_SMALL_M = 0.2
_AROUND_M = 0.12


class NotSeen(Refused):
    """The destination may be there, but no camera has shown it."""


@dataclass(frozen=True, eq=False)
class Site:
    """Where the middle of a load may come to rest."""

    wish: Array
    """(3,): the best place, on the floor."""
    places: Array
    """(N, 2): all that would do."""
    thing: Thing | None = None
    heading: float = 0.0
    """Of its long side."""
    hollow: Hollow | None = None
    normal: Array = field(default_factory=UP.copy)
    closes: bool = False
    """Whether it is a drawer, out of which nothing should stick."""
    beside: Thing | None = None
    pull: float = 0.3
    """The cost of each metre from `wish`."""
    rise_cost: float = 1.0
    """And for each metre that it would rest above the floor."""

    has_floor: bool = True
    """Whether something is known to be at the height of `wish`."""

    @property
    def entrance(self) -> Array | None:
        return None if self.hollow is None else self.hollow.entrance

    @property
    def boxed(self) -> bool:
        """Whether it is inside a container, other than a vessel like a bowl."""
        return self.hollow is not None and self.thing is not None and self.thing.rim is None

    @property
    def in_doubt(self) -> bool:
        """Whether a closer look would change where the load should go."""
        if self.thing is None:
            return self.beside is not None and self.beside.cut_off
        if self.hollow is not None and self.thing.rim is None:
            return self.thing.cut_off or not self.hollow.floor_seen or self.entrance is not None
        return self.thing.cut_off and self.thing.rim is None


def at_spot(scene: Scene, xyz: Array) -> Site:
    """Exactly there, or as near as there is room."""
    grid = np.mgrid[-2:3, -2:3].reshape(2, -1).T * 0.008
    thing = next(
        (
            t
            for t in scene.things
            if within_outline(xyz[None], t.plan, 0)[0] and t.bottom - 0.01 < xyz[2] < t.top + 0.02
        ),
        None,
    )
    return Site(xyz, xyz[:2] + grid, thing, pull=2.0, has_floor=thing is not None)


def container_at(scene: Scene, spot: Site) -> Site | None:
    """The open box or basket in which a spot lies, as a site that prefers that spot."""
    if spot.thing is None or spot.thing.rim is not None:
        return None
    for part in scene.parts(spot.thing):
        if isinstance(part, Hollow) and part.entrance is None and part.holds(spot.wish, 0.01):
            return replace(
                _inside(scene, spot.thing, part), wish=spot.wish, pull=5.0, rise_cost=4.0
            )
    return None


def find_site(scene: Scene, target: Target, relation: Relation | None, viewer: Array) -> Site:
    """`viewer` is the direction in which the scene camera looks."""
    thing, xyz = target.thing, target.xyz
    if relation in _BESIDE:
        if thing is None:
            raise Refused(f"{relation} needs a thing, and that is the bare surface.")
        return _beside(thing, _BESIDE[relation], viewer)
    if thing is None:
        if relation in ("in", "under"):
            raise Refused(f"{relation} needs a thing, and that is the bare surface.")
        return _on_table(xyz)
    if (hollow := _hollow_meant(scene, target, relation, viewer)) is not None:
        return _inside(scene, thing, hollow)
    if relation == "in" or relation == "under":
        raise NotSeen(f"No space shows {relation} thing {thing.id}. If it is shut, open it first.")
    return _on_top(thing, xyz if target.exact else None)


def _hollow_meant(
    scene: Scene, target: Target, relation: Relation | None, viewer: Array
) -> Hollow | None:
    assert target.thing is not None
    thing, xyz, part = target.thing, target.xyz, target.part
    hollows = [each for each in scene.parts(thing) if isinstance(each, Hollow)]
    if relation == "under":
        lower = [each for each in hollows if each.entrance is not None]
        return min(lower, key=lambda each: each.position[2], default=None)
    if isinstance(part, Hollow):
        return part
    if thing.rim is not None:
        return hollows[0]
    if isinstance(part, Front):
        xyz = part.position - 0.1 * part.outward if part.kind == "drawer" else xyz
    holding = [each for each in hollows if target.exact and each.holds(xyz)]
    if holding and (relation != "on" or abs(xyz[2] - holding[-1].position[2]) < 0.02):
        # The floor of a shelf is also the roof of the space under it.
        # A wall between two compartments is of the one from which it is seen.
        return min(
            holding,
            key=lambda each: (
                each.position[2] > xyz[2] + 0.01,
                -each.position[2] * (each.entrance is not None),
                _gap(each, xyz - 0.01 * viewer),
            ),
        )
    if relation == "in":
        if isinstance(part, Front) and part.kind == "drawer":
            hollows = [each for each in hollows if each.holds(xyz, 0.04)]
        return min(
            hollows,
            key=lambda each: (each.kind == "underside" and len(hollows) > 1, _gap(each, xyz)),
            default=None,
        )
    mostly_open = [
        h
        for h in hollows
        if h.entrance is None and h.size[:2].prod() > 0.4 * thing.footprint[1].prod()
    ]
    return mostly_open[0] if mostly_open else None


def _gap(hollow: Hollow, xyz: Array) -> float:
    return float(np.linalg.norm(hollow.places - xyz[:2], axis=1).min())


def _inside(scene: Scene, thing: Thing, hollow: Hollow) -> Site:
    closes = any(isinstance(part, Front) and part.kind == "drawer" for part in scene.parts(thing))
    pull = 3.0 if thing.rim is not None else 0.3
    return Site(
        hollow.position, hollow.places, thing, hollow.heading, hollow, closes=closes, pull=pull
    )


def _on_table(xyz: Array) -> Site:
    grid = np.mgrid[-_AROUND_M:_AROUND_M:25j, -_AROUND_M:_AROUND_M:25j].reshape(2, -1).T
    return Site(xyz, xyz[:2] + grid, pull=1.0)


def _on_top(thing: Thing, xyz: Array | None) -> Site:
    """On the flat patch that holds `xyz`, or else on the thing's broadest top."""
    cloud, noise = thing.cloud, 2 * thing.cloud.error
    patch, normal = None, UP
    if xyz is not None:
        near = cloud[thing.tree.query_ball_point(xyz, 0.025 + 4 * noise)]
        if (known := near.normals[np.abs(near.normals).sum(axis=1) > 0]).size:
            normal = unit(np.median(known, axis=0))
        if 0.45 < normal[2] < 0.95:
            return _on_slope(thing, xyz, normal)
    tops = [cloud.xyz[points] for _, points in level_surfaces(cloud, 0.0008)]
    tops = [top[group] for top in tops for group in clusters(top * [1, 1, 0], 0.012, 40)]
    if xyz is not None and normal[2] >= 0.95:
        there = [top for top in tops if np.linalg.norm(top - xyz, axis=1).min() < 0.015]
        height = xyz[2]
        patch = min(there, key=lambda top: abs(top[:, 2].mean() - height), default=None)
    if patch is None:
        xyz, broad = None, [top for top in tops if len(top) > 0.3 * max(map(len, tops))]
        sloping = cloud[(cloud.normals[:, 2] > 0.45) & (cloud.normals[:, 2] < 0.95)]
        if len(sloping) > 2 * max(map(len, tops), default=400):
            highest = sloping[sloping.xyz[:, 2] > np.median(sloping.xyz[:, 2])]
            return _on_slope(
                thing,
                highest.xyz[
                    np.linalg.norm(highest.xyz - highest.xyz.mean(axis=0), axis=1).argmin()
                ],
                unit(np.median(highest.normals, axis=0)),
            )
        patch = max(
            broad,
            key=lambda top: top[:, 2].mean(),
            default=cloud.xyz[cloud.xyz[:, 2] > thing.top - 0.01],
        )
    centre, sides, heading = fit_rectangle(patch[:, :2])
    small = xyz is None or sides[0] < _SMALL_M
    wish = vector([*(centre if xyz is None or small else xyz[:2]), np.median(patch[:, 2])])
    grid = wish[:2] + np.mgrid[-_AROUND_M:_AROUND_M:25j, -_AROUND_M:_AROUND_M:25j].reshape(2, -1).T
    places = grid[within_outline(grid, patch, -min(0.035, 0.3 * sides[1]))]
    return Site(
        wish,
        places if len(places) else wish[None, :2],
        thing,
        heading,
        pull=1.0 if sides[0] < _SMALL_M else 0.3,
    )


def _on_slope(thing: Thing, xyz: Array, normal: Array) -> Site:
    points = thing.cloud.xyz
    for band in (0.012, 0.006):
        board = points[
            (np.abs((points - xyz) @ normal) < band) & (np.linalg.norm(points - xyz, axis=1) < 0.2)
        ]
        xyz, normal = xyz - normal * np.median((xyz - board) @ normal), fit_plane(board)[1]
        normal *= np.sign(normal[2])
    down = unit(np.cross(normal, np.cross(normal, UP)))
    low, high = np.quantile((board - xyz) @ down, [0.02, 0.98])
    if high - low < _SMALL_M:
        xyz = xyz + (low + high) / 2 * down
    grid = xyz[:2] + np.mgrid[-3:4, -3:4].reshape(2, -1).T * 0.01
    return Site(xyz, grid, thing, math.atan2(normal[1], normal[0]), normal=normal, pull=1.0)


def _beside(thing: Thing, quarters: int, viewer: Array) -> Site:
    """Sides are those of the scene camera's image, squared to the world's axes."""
    way = side_seen_from(viewer, quarters)
    across = vector([-way[1], way[0]])
    centre = thing.centre
    along, aside = np.mgrid[0:0.5:0.008, -0.032:0.04:0.016].reshape(2, -1)
    places = centre + along[:, None] * way + aside[:, None] * across
    places = places[~within_outline(places, thing.plan, 0.0)]
    nearest = places[np.abs((places - centre) @ across) < 0.001][0]
    return Site(vector([*nearest, thing.bottom]), places, beside=thing, pull=0.4)
