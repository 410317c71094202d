"""The two-click tools: pick and place."""

from typing import Annotated, Any

import numpy as np

from rpent.arguments import Angle, Count, Direction, Number, PixelPair, Xyz, between
from rpent.episode.context import Context
from rpent.errors import BadInput, Refused
from rpent.geometry.pose import with_yaw, yaw_of
from rpent.geometry.vectors import UP, Array, vector
from rpent.tool import tool
from skills.manipulation import transfer
from skills.manipulation.grasp import plan_grasp
from skills.motion.arm import Arm
from skills.motion.limits import check_target
from skills.perception.blob import Blob
from skills.perception.phrases import Locator, find_named, locator_for
from skills.perception.pixels import point_at
from skills.perception.survey import Survey, survey
from skills.tools.motion import along_axes


@tool("moves")
def pick(
    context: Context,
    arm: str | None = None,
    point: PixelPair | None = None,
    prompt: str | None = None,
    camera: str | None = None,
    step: Count = -1,
    yaw: Angle | None = None,
    side: Angle | None = None,
    depth: Annotated[Number, between(0.003, 0.06)] | None = None,
    lift: Annotated[Number, between(0.02, 0.4)] = 0.08,
) -> dict[str, Any]:
    """Grasp the object at a pixel from above, and lift it.

    It measures the object from depth, travels clear of the scene, and closes across a box, can
    or bottle, or on the rim of a bowl. `holding` comes from the finger gap after the lift.

    Args:
        point: Any pixel [row, col] on the object.
        prompt: Or a short noun phrase for it. This needs SAM 3 or Molmo.
        yaw: The hand's heading in radians; at 0 the fingers open along y. Default: the best fit.
        side: Where on a rim to grasp, as a heading from its centre: 0 is +x and 1.57 is +y.
            Default: where there is most room.
        depth: How far below the object's top to grasp, in metres. Default: about 0.03.
        lift: How far to lift it, in metres.
    """
    hand = Arm(context, arm)
    phrase = (prompt or "").strip()
    if point is None and not phrase:
        raise BadInput("pick: give point=[row, col].")
    locator = locator_for(context) if point is None else None
    hand.require_empty()
    scene = survey(context, context.frame(camera, step))
    blob = _named(context, locator, scene, phrase) if locator else scene.object_at(point or [])
    others = scene.obstacles[~np.isin(scene.raised, blob.indices)]
    grasp = plan_grasp(blob, others, hand.info, yaw, depth, side)
    outcome = transfer.pick(hand, blob, grasp, scene.obstacles, lift)
    return outcome | {
        "opening": hand.state.opening,
        "grasp": grasp.kind,
        "grasp_xyz": grasp.pose.position,
        "grasp_yaw": yaw_of(grasp.pose.rotation),
        "grasp_side": grasp.side,
        "object_xyz": blob.position,
        **({"point": blob.pixel} if locator else {}),
    }


@tool("moves")
def place(
    context: Context,
    arm: str | None = None,
    point: PixelPair | None = None,
    xyz: Xyz | None = None,
    camera: str | None = None,
    step: Count = -1,
    yaw: Angle | None = None,
    approach: Direction | None = None,
    finger_axis: Direction | None = None,
    entry: Xyz | None = None,
) -> dict[str, Any]:
    """Carry the held object clear of the scene, set it down, let go and rise.

    The object's own centre goes to the target, wherever it sits in the hand. It is lowered until
    it touches or the hand has no more room; `drop_m` is the height that it fell.

    Args:
        point: A pixel [row, col] of the destination. Any pixel of a basket, bowl or plate means
            its middle.
        xyz: Or where the middle of the object's underside should rest, in metres.
        yaw: Turn the hand to this heading on the way, in radians.
        approach: Or tilt the hand on the way, so that the fingers point in this direction.
        finger_axis: With approach: the direction along which the fingers open.
        entry: For a shelf or cavity: the last straight move [dx, dy, dz] in metres, which ends at
            the target. The hand leaves the same way. Default: from above.
    """
    hand = Arm(context, arm)
    if (point is None) == (xyz is None):
        raise BadInput("place: give either point=[row, col] or xyz=[x, y, z].")
    if xyz is not None:
        check_target(hand.info, vector(xyz) + 0.01 * UP)
    if not hand.holding:
        raise Refused("The hand holds nothing. Call pick first.")
    frame = context.frame(camera, step)
    scene = survey(context, frame)
    if point is None:
        spot = vector(xyz or [])
    else:
        blob = scene.blob_at(point)
        spot = _inside(blob, blob.rim.radius) if blob and blob.rim else point_at(frame, point)
    rotation = along_axes(hand.pose.rotation, approach, finger_axis)
    if yaw is not None:
        rotation = with_yaw(rotation, yaw)
    way_in = None if entry is None else vector(entry)
    outcome = transfer.place(hand, spot, rotation, scene.obstacles, way_in)
    return outcome | {"holding": hand.holding, "target_xyz": spot}


def _named(context: Context, locator: Locator, scene: Survey, phrase: str) -> Blob:
    named = find_named(context, locator, scene, phrase)
    if named is None or named.blob is None:
        raise Refused(
            f"The model finds no {phrase!r} in the workspace. Name its colour and shape, or give "
            "point=[row, col]."
        )
    return named.blob


def _inside(blob: Blob, radius: float) -> Array:
    """The middle of a container's floor, or of the top of what it already holds."""
    near = blob.points[np.linalg.norm(blob.points[:, :2] - blob.centre, axis=1) < 0.4 * radius, 2]
    floor = np.quantile(near, 0.9) if len(near) >= 10 else blob.support + 0.01
    return vector([*blob.centre, floor])
