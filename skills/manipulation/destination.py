"""Where a caller wants a load, and the looks that it takes to see that place."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rpent.geometry.vectors import UP, Array, unit
from skills.manipulation.inspecting import look_from_above, look_from_side, wrist_camera
from skills.manipulation.sites import NotSeen, Relation, Site, at_spot, find_site
from skills.motion.arm import Arm
from skills.perception.scene.fronts import facings
from skills.perception.scene.model import Scene
from skills.perception.scene.part import Front
from skills.perception.scene.target import Target


@dataclass(eq=False)
class Destination:
    """What was pointed at, and how a load is to relate to it."""

    scene: Scene
    target: Target
    relation: Relation | None
    viewer: Array
    """The direction in which the scene camera looks."""
    spot: bool = False
    """Whether the target's very place is meant, whatever is there."""

    def site(self) -> Site:
        if self.spot:
            return at_spot(self.scene, self.target.xyz)
        self.target = self.target.again(self.scene)
        return find_site(self.scene, self.target, self.relation, self.viewer)

    def inspected(self, arm: Arm) -> Site:
        """The site, after a closer look if it needs one and has not had it."""
        looked: set[tuple[int, ...]] = arm.context.episode.scratch.setdefault("inspected", set())
        thing = self.target.thing
        key = (thing.id if thing else 0, len(self.scene.changes))
        if thing is None or self.spot or key in looked or wrist_camera(arm) is None:
            return self.site()
        looked.add(key)
        try:
            site = self.site()
        except NotSeen:
            site = None
        if site is None or (site.hollow is None and self._may_be_a_shelf()):
            self._search(arm)
        elif site.entrance is not None and site.hollow is not None:
            middle = site.wish + site.hollow.size[2] / 3 * UP
            look_from_side(arm, middle, 0.3, site.entrance)
        elif site.in_doubt:
            xy = site.wish[:2] if site.thing else thing.footprint[0]
            size = float(site.hollow.size[0]) if site.hollow else 0.25
            look_from_above(arm, np.append(xy, thing.top), max(size, 0.2))
        return self.site()

    def _may_be_a_shelf(self) -> bool:
        """Whether the pixel was on a level surface with the thing's own top above it."""
        thing, xyz = self.target.thing, self.target.xyz
        assert thing is not None
        over = thing.cloud[np.linalg.norm(thing.cloud.xyz[:, :2] - xyz[:2], axis=1) < 0.02]
        level = over.xyz[over.normals[:, 2] > 0.9, 2]
        return self.target.exact and bool(
            (np.abs(level - xyz[2]) < 0.006).any() and (level > xyz[2] + 0.04).any()
        )

    def _search(self, arm: Arm) -> None:
        """Look at the thing from above, or into the sides that no camera has seen closed."""
        thing = self.target.thing
        assert thing is not None
        middle, cloud = (
            np.append(thing.footprint[0], thing.bottom + 0.4 * thing.height),
            thing.cloud,
        )
        parts = self.scene.parts(thing)
        drawers = [p for p in parts if isinstance(p, Front) and p.kind == "drawer" and p.is_open]
        for drawer in drawers[:1]:
            look_from_above(arm, drawer.position - drawer.opened / 2 * drawer.outward, 0.25)
            return
        roofed = (cloud.normals[cloud.xyz[:, 2] > thing.top - 0.01, 2] > 0.9).sum() > 400
        sides = list(facings(thing))[:4] * bool(roofed)
        # The side that faces the rest of the scene, and shows least wall, is likeliest to be open.
        others = np.mean([arm.pose.position, *(t.position for t in self.scene.things)], axis=0)
        sides.sort(
            key=lambda side: (cloud.normals @ side > 0.9).mean() - side @ unit(others - middle)
        )
        views: list[Array | None] = [*sides[:2]] or [None]
        for side in views:
            if side is None:
                look_from_above(arm, np.append(middle[:2], thing.top), float(thing.footprint[1][0]))
            else:
                depth = float(
                    np.quantile(
                        (cloud.xyz[cloud.xyz[:, 2] > thing.top - 0.01] - middle) @ side, 0.9
                    )
                )
                look_from_side(arm, middle + max(depth - 0.06, 0) * side, 0.3, side)
            try:
                if self.site().hollow is not None:
                    return
            except NotSeen:
                continue
