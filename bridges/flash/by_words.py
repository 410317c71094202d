"""Finds an anchor by its words and its shape, where its colours no longer match."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any

from bridges.planners.context import TranscribedClient
from rpent.errors import Refused
from skills.flash.plan import Anchor
from skills.models.vision import SIGLIP

Thing = dict[str, Any]
Move = Callable[[str, Mapping[str, Any]], Awaitable[dict[str, Any]]]

# The same thing in other colours, and one of its kind in another size.
_SAME_M, _MOST_SCALE = (0.02, 0.012), 1.8
# One can fits the name of another up to this. A dish has no label, and fits its own name less well.
_LEAST_SCORE, _LEAST_DISH_SCORE = 13.5, 11.0


async def find_by_words(
    robot: TranscribedClient, move: Move, anchor: Anchor, use: str | None, taken: Collection[object]
) -> tuple[Thing, int] | None:
    """One of the find tool's things, and the step that its `point` is of."""
    asked = {"prompt": anchor.noun, "to": use}
    signature = anchor.signature
    body = signature.body if signature and signature.kind == "object" else None
    was = body.look.size if body and use == "pick" else None
    # Each try leaves out some things: those of another size, and to break a tie, all but the same.
    tries: list[list[int]] = [[]]
    if was:
        things = (await robot.call("view_scene")).data["things"]
        tries = [
            [thing["id"] for thing in things if not alike(thing["size"], was)]
            for alike in (_is_similar, _is_same)
        ]
        # What was half hidden in the source run has no true size on record.
        tries = [ids for ids in tries if len(ids) < len(things)]
        tries += [[]] * (anchor.locator == SIGLIP.name)
    for ids in dict.fromkeys(map(tuple, tries)):
        try:
            result = await move("find", asked | ({"other_than": list(ids)} if ids else {}))
        except Refused:
            continue
        free = [thing for thing in result.get("things", ()) if thing["id"] not in taken]
        thing = min(free, key=lambda t: math.dist(t["world_xyz"], anchor.position), default=None)
        if thing and (was is None or _convinces(result, thing, was)):
            return thing, result["seen_step"]
    return None


def _convinces(result: Mapping[str, Any], thing: Thing, was: list[float]) -> bool:
    """Whether it is to be grasped, and is not just the likeliest of what is left."""
    least = _LEAST_DISH_SCORE if "rim_radius" in thing else _LEAST_SCORE
    return result["score"] >= least and (result["sure"] or _is_same(thing["size"], was))


def _is_same(size: list[float], was: list[float]) -> bool:
    """Only its length and height: how deep it seems depends on the view."""
    return abs(size[0] - was[0]) < _SAME_M[0] and abs(size[2] - was[2]) < _SAME_M[1]


def _is_similar(size: list[float], was: list[float]) -> bool:
    return all(1 / _MOST_SCALE < size[n] / max(was[n], 1e-3) < _MOST_SCALE for n in (0, 2))
