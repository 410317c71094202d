"""Settles what a phrase names, with closer looks from the wrist while there is doubt."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from rpent.episode.context import Context
from rpent.geometry.vectors import UP, length, unit
from skills.manipulation.inspecting import look_from_above, look_from_side, wrist_camera
from skills.motion.arm import Arm
from skills.motion.route import FellShort
from skills.perception.scene.fronts import facings
from skills.perception.scene.model import Scene
from skills.perception.scene.thing import Thing
from skills.perception.words.search import Attempt, Search

_LOOKS = 6
# A thing that is lower than this share of its length has its label on top.
_FLAT = 0.6
# A closer look keeps this much around the thing in view.
_CLOSE_M = 0.17
# From lower down, other things would hide it.
_STEEP = (0.85, 1.0, 0.7)


def identify(context: Context, search: Search) -> Attempt:
    """Raises `Refused`. No hand grasps anything, and one that holds a load stays where it is."""
    arms = [Arm(context, name) for name in context.info.arms]
    arms = [arm for arm in arms if not arm.holding and wrist_camera(arm) is not None]
    tried: set[tuple[int, int]] = context.episode.scratch.setdefault("identifying", set())
    found = search.attempt()
    for view in search.scene.space.views[::-1]:
        if found.doubtful:
            search.picture(found.doubtful, view)
            found = search.attempt()
    looks = 0
    while looks < _LOOKS and arms:
        options = (each for each in _looks(arms, search.scene, found) if each[0] not in tried)
        key, look = next(options, (None, None))
        if key is None or look is None:
            break
        tried.add(key)
        try:
            looked = look()
        except FellShort:
            # The hand was held up on its way, which spoils only this look.
            looked = False
        if looked:
            looks += 1
            waiting = {thing.id for thing in found.doubtful}
            now = [thing for thing in search.scene.things if thing.id in waiting]
            search.picture(now, search.scene.space.views[-1], aimed_at=key[0])
            found = search.attempt()
    if found.failure is not None:
        raise search.refusal(found.failure)
    return found


def _looks(
    arms: list[Arm], scene: Scene, found: Attempt
) -> Iterator[tuple[tuple[int, int], Callable[[], bool]]]:
    """The looks that may help, the likeliest first, each with its thing's id and its number."""
    for thing in found.doubtful:
        arm = _nearest(arms, thing)
        if thing.height < _FLAT * thing.footprint[1][0]:
            yield (thing.id, 0), partial(_look_down, arm, thing)
            continue
        # A label that the scene camera cannot read is likely to face sideways.
        across = unit(np.cross(UP, thing.position - scene.space.views[0].frame.origin))
        sides = sorted((across, -across), key=lambda s: -s @ (arm.pose.position - thing.position))
        middle = thing.position - thing.height / 2 * UP
        for number, side in enumerate(sides):
            yield (
                (thing.id, number),
                partial(look_from_side, arm, middle, _CLOSE_M + thing.height / 2, side, _STEEP),
            )
    for thing in found.unexplored:
        arm = _nearest(arms, thing)
        middle, width = np.append(thing.footprint[0], thing.top), thing.footprint[1]
        fronts = [getattr(part, "outward", None) for part in scene.parts(thing)]
        sides = [side for side in fronts if side is not None][:1] or sorted(
            list(facings(thing))[:4], key=lambda side: -side @ unit(arm.pose.position - middle)
        )
        for number, side in enumerate(sides[:2], 2):
            face = middle - thing.height / 2 * UP + 0.3 * width[1] * side
            yield (thing.id, number), partial(look_from_side, arm, face, 0.32, side)
        yield (thing.id, 4), partial(look_from_above, arm, middle, float(width[0]))


def _look_down(arm: Arm, thing: Thing) -> bool:
    """Close to the arm's base, the camera gets over a thing only with the hand turned or tilted."""
    yaws = (arm.info.home_yaw + turn for turn in (0, np.pi / 2, -np.pi / 2))
    outward = unit((thing.position - arm.info.shoulder) * [1, 1, 0])
    sides = (np.cross(UP, outward), -np.cross(UP, outward), -outward, outward)
    return any(look_from_above(arm, thing.position, _CLOSE_M, yaw) for yaw in yaws) or any(
        look_from_side(arm, thing.position, _CLOSE_M, side, _STEEP) for side in sides
    )


def _nearest(arms: list[Arm], thing: Thing) -> Arm:
    return min(arms, key=lambda arm: length(thing.position - arm.info.shoulder))
