"""The two-click tools, from colour images alone."""

from typing import Annotated, Any

from rpent.arguments import Angle, Count, Number, PixelPair, Xyz, between
from rpent.episode.context import Context
from rpent.errors import BadInput, Refused
from rpent.geometry.pose import pointed, with_yaw, yaw_of
from rpent.geometry.vectors import UP, Array, vector
from rpent.tool import tool
from skills.manipulation import by_colour as carrying
from skills.motion.arm import ALREADY_HOLDING, Arm
from skills.motion.limits import check_target
from skills.perception.colour.estimate import point_on_level, sight, surface_of
from skills.tools.colour.looking import outline_of, why_not

Clearance = Annotated[Number, between(0.01, 0.3)]


@tool("moves")
def pick(
    context: Context,
    arm: str | None = None,
    point: PixelPair | None = None,
    prompt: str | None = None,
    camera: str | None = None,
    step: Count = -1,
    yaw: Angle | None = None,
    depth: Annotated[Number, between(0.003, 0.06)] | None = None,
    lift: Annotated[Number, between(0.04, 0.4)] = 0.08,
    clearance: Clearance = 0.06,
) -> dict[str, Any]:
    """Grasp the object at a pixel from above, and lift it.

    It measures the object as segment does, looks again from the wrist, and closes across its
    short side. It knows of no other object. `holding` tells whether the object was seen to rise
    with the hand; if it is null, judge from the wrist image yourself.

    Args:
        point: Any pixel [row, col] on the object.
        prompt: Or a short noun phrase for it. This needs SAM 3 or Molmo.
        yaw: The hand's heading in radians; at 0 the fingers open along y. Default: the best fit.
        depth: How far below the object's top to grasp, in metres. Default: up to 0.025.
        lift: How far to lift it, in metres.
        clearance: How far above its top to travel, in metres. Raise it to pass taller things.
    """
    hand = Arm(context, arm)
    if hand.hand.load is not None:
        raise Refused(ALREADY_HOLDING)
    mask = outline_of(context, context.frame(camera, step), point, prompt)
    seen = None if mask is None else sight(context, mask, camera, step)
    if seen is None:
        raise Refused(f"There is nothing to pick. {why_not(None if point else prompt)}")
    outcome = carrying.pick(hand, seen, yaw, depth, lift, clearance)
    return outcome | {"grasp_yaw": yaw_of(hand.pose.rotation)}


@tool("moves")
def place(
    context: Context,
    arm: str | None = None,
    point: PixelPair | None = None,
    xyz: Xyz | None = None,
    camera: str | None = None,
    step: Count = -1,
    yaw: Angle | None = None,
    clearance: Clearance = 0.05,
) -> dict[str, Any]:
    """Carry the held object across, set it down, let go and rise.

    What pick took is set down as upright as it stood, with its own centre on the target. If the
    wrist camera no longer sees it on arrival, `stop_reason` is dropped and the fingers stay closed.

    Args:
        point: A pixel [row, col] of the destination: a spot of the table, or any pixel of an
            object, which means the middle of its top.
        xyz: Or where the middle of the object's underside should rest, in metres. If pick did
            not take it, the fingertips go there.
        yaw: Turn the hand to this heading on the way, in radians.
        clearance: How far above the destination to carry it, in metres.
    """
    hand = Arm(context, arm)
    if (point is None) == (xyz is None):
        raise BadInput("place: give either point=[row, col] or xyz=[x, y, z].")
    if xyz is not None:
        check_target(hand.info, vector(xyz) + 0.01 * UP)
    if not hand.holding:
        raise Refused("The hand is open, so it holds nothing. Call pick first.")
    spot = vector(xyz or []) if point is None else _destination(context, point, camera, step)
    rotation = hand.pose.rotation
    if hand.hand.load is not None:
        rotation = pointed(rotation, -UP)
    if yaw is not None:
        rotation = with_yaw(rotation, yaw)
    return carrying.place(hand, spot, rotation, clearance) | {"target_xyz": spot}


def _destination(context: Context, pixel: list[int], camera: str | None, step: int) -> Array:
    frame = context.frame(camera, step)
    mask = outline_of(context, frame, pixel)
    seen = None if mask is None else sight(context, mask, camera, step)
    return seen.solid.position if seen else point_on_level(frame, pixel, surface_of(context))
