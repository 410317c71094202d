"""Tools that work drawers, doors and knobs."""

from typing import Any, Literal

from rpent.arguments import Angle, Count, PixelPair
from rpent.episode.context import Context
from rpent.errors import BadInput, Refused
from rpent.tool import tool
from skills.manipulation import articulation, turning
from skills.motion.arm import Arm
from skills.perception.scene.senses import scene_of
from skills.perception.scene.target import Target
from skills.tools.outcome import observed
from skills.tools.targets import Id, aimed_at, target_of


@tool("moves")
@observed
def open_part(
    context: Context,
    arm: str | None = None,
    point: PixelPair | None = None,
    id: Id | None = None,
    prompt: str | None = None,
    camera: str | None = None,
    step: Count = -1,
) -> dict[str, Any]:
    """Open a drawer or a door fully, given its handle or its front, and let go.

    `moved_m` or `turned_rad` is how far it went.
    """
    hand, target = _aim(context, arm, point, id, prompt, camera, step, "open")
    return (
        _where(context, target, point)
        | articulation.MovePart(hand, scene_of(context), target, opening=True).run()
    )


@tool("moves")
@observed
def close_part(
    context: Context,
    arm: str | None = None,
    point: PixelPair | None = None,
    id: Id | None = None,
    prompt: str | None = None,
    camera: str | None = None,
    step: Count = -1,
) -> dict[str, Any]:
    """Push a drawer or a door shut, given its handle or its front."""
    hand, target = _aim(context, arm, point, id, prompt, camera, step, "close")
    return (
        _where(context, target, point)
        | articulation.MovePart(hand, scene_of(context), target, opening=False).run()
    )


@tool("moves")
@observed
def turn_knob(
    context: Context,
    arm: str | None = None,
    point: PixelPair | None = None,
    id: Id | None = None,
    prompt: str | None = None,
    to: Literal["on", "off"] | None = None,
    angle: Angle | None = None,
    camera: str | None = None,
    step: Count = -1,
) -> dict[str, Any]:
    """Turn a knob that points up, and let go. `turned_rad` is how far it went.

    Args:
        to: on turns it anticlockwise, and off back to its stop.
        angle: Or radians, anticlockwise as seen from above.
    """
    if (to is None) == (angle is None):
        raise BadInput("turn_knob: give either to='on' or 'off', or an angle in radians.")
    hand, target = _aim(context, arm, point, id, prompt, camera, step, "turn")
    return _where(context, target, point) | turning.turn_knob(
        hand, scene_of(context), target, angle, on=to == "on"
    )


def _where(context: Context, target: Target, point: list[int] | None) -> dict[str, Any]:
    return aimed_at(context, target, point) | {"aim_xyz": target.xyz}


def _aim(context: Context, arm: str | None, *where: Any) -> tuple[Arm, Target]:
    hand = Arm(context, arm)
    hand.require_empty()
    target = target_of(context, *where)
    if target.thing is None:
        raise Refused("That is the bare surface. Point at a handle, a front or a knob.")
    return hand, target
