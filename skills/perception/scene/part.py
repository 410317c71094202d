"""A part of a thing that a tool can act on."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rpent.geometry.vectors import Array


@dataclass(eq=False)
class Part:
    """What every part has. The scene gives it its id."""

    kind: str
    position: Array
    id: int = field(default=0, kw_only=True)

    def report(self) -> dict[str, Any]:
        return {"id": self.id, "kind": self.kind, "world_xyz": self.position}


@dataclass(eq=False)
class Front(Part):
    """A drawer or a door. `position` is the middle of its handle, or else of itself."""

    outward: Array
    """The level direction in which it opens from where it is."""
    face: Array
    """(N, 3): the points of the panel."""
    is_open: bool
    bar: Array | None = None
    """Along its handle, from end to end."""
    stands_off: float = 0.0
    """From the panel to the middle of the handle."""
    hinge: Array | None = None
    """A point on a door's upright axis."""
    opened: float = 0.0
    """A drawer's metres, or a door's radians."""

    def report(self) -> dict[str, Any]:
        state = {"has_handle": self.bar is not None, "open": self.is_open}
        return super().report() | state | {"opens_towards": self.outward.round(2)}


@dataclass(eq=False)
class Knob(Part):
    """`position` is the middle of the top of the ridge that the fingers take."""

    heading: float
    height: float


@dataclass(eq=False)
class Hollow(Part):
    """A space to put things in. `position` is the middle of its floor."""

    places: Array
    """(N, 2): the cells of its floor."""
    size: Array
    """Its long side, its short side, and its height up to its rim or roof."""
    heading: float
    """Of the long side."""
    floor_seen: bool = True
    entrance: Array | None = None
    """The level direction in which it is open. None if it is open from above."""

    def holds(self, xyz: Array, margin: float = 0.015) -> bool:
        near = np.linalg.norm(self.places - xyz[:2], axis=1).min() < margin
        return bool(near and -margin < xyz[2] - self.position[2] < self.size[2] + margin)

    def report(self) -> dict[str, Any]:
        side = {} if self.entrance is None else {"open_towards": self.entrance.round(2)}
        return super().report() | {"size": self.size} | side
