"""Finds an anchor by its words and its shape, where its colours no longer match."""

from __future__ import annotations

import math
import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any

from bridges.planners.context import TranscribedClient
from rpent.errors import Refused
from skills.flash.plan import Anchor
from skills.perception.words.description import describe

Thing = dict[str, Any]
Move = Callable[[str, Mapping[str, Any]], Awaitable[dict[str, Any]]]

# The same thing in other colours, and then one of its kind in another size.
_SAME_M, _MOST_SCALE = (0.02, 0.012), 1.8


async def find_by_words(
    robot: TranscribedClient, move: Move, anchor: Anchor, use: str | None, taken: Collection[object]
) -> tuple[Thing, int] | None:
    """One of the find tool's things, and the step that its `point` is of. None if in any doubt."""
    asked: dict[str, Any] = {"prompt": re.sub(r" \d+$", "", anchor.phrase), "to": use}
    body = anchor.signature and anchor.signature.kind == "object" and anchor.signature.body
    unlike: list[list[int]] = [[]]
    if body:
        things = (await robot.call("view_scene")).data["things"]
        # Where the words say which one, a size only stands in their way.
        wanted = describe(asked["prompt"])
        rules = [_is_same] * (not wanted.relations and not wanted.positions) + [_is_similar]
        unlike = [
            [thing["id"] for thing in things if not alike(thing["size"], body.look.size)]
            for alike in rules
        ]
        # What is only a destination is not grasped, so its words may decide alone.
        unlike = [ids for ids in unlike if len(ids) < len(things)] + [[]] * (use != "pick")
    for ids in dict.fromkeys(map(tuple, unlike)):
        try:
            result = await move("find", asked | {"other_than": list(ids) or None})
        except Refused:
            continue
        free = [thing for thing in result.get("things", ()) if thing["id"] not in taken]
        # A thing that is not sure to fit must not be mistaken for one that has gone.
        if free and (result["sure"] or not ids):
            nearest = min(free, key=lambda thing: math.dist(thing["world_xyz"], anchor.position))
            return nearest, result["seen_step"]
    return None


def _is_same(size: list[float], was: list[float]) -> bool:
    """Only its length and height: how deep it seems depends on the view."""
    return abs(size[0] - was[0]) < _SAME_M[0] and abs(size[2] - was[2]) < _SAME_M[1]


def _is_similar(size: list[float], was: list[float]) -> bool:
    return all(1 / _MOST_SCALE < size[n] / max(was[n], 1e-3) < _MOST_SCALE for n in (0, 2))
