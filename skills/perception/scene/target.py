"""What a caller has pointed at."""

from __future__ import annotations

from dataclasses import dataclass, replace

from rpent.geometry.vectors import Array
from skills.perception.scene.model import Scene
from skills.perception.scene.part import Part
from skills.perception.scene.thing import Thing


@dataclass(frozen=True, eq=False)
class Target:
    """A place, and the thing and part that are there."""

    xyz: Array
    thing: Thing | None = None
    part: Part | None = None
    exact: bool = True
    """Whether the very place was chosen, as by a pixel, and not the thing as a whole."""

    def again(self, scene: Scene) -> Target:
        """The same in a scene that has had more views since."""
        if self.thing is None:
            return self
        there = scene.thing_at(self.xyz) if self.exact and self.part is None else None
        thing = there or scene.thing(self.thing.id) or scene.thing_at(self.xyz, 0.05) or self.thing
        parts = scene.parts(thing) if self.part else []
        part = next((each for each in parts if self.part and each.id == self.part.id), self.part)
        return replace(self, thing=thing, part=part)
