"""The tools that carry things: pick and place."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict

from rpent.arguments import Angle, Count, Direction, Number, PixelPair, Xyz, between
from rpent.episode.context import Context
from rpent.errors import BadInput, Refused
from rpent.geometry.pose import Pose, with_yaw
from rpent.geometry.vectors import UP, vector
from rpent.tool import tool
from skills.manipulation.destination import Destination
from skills.manipulation.picking import GraspOptions, Pick
from skills.manipulation.placing import Place
from skills.manipulation.sites import Relation
from skills.motion.arm import Arm
from skills.motion.limits import check_target
from skills.perception.scene.senses import scene_of
from skills.perception.scene.target import Target
from skills.tools.motion import along_axes
from skills.tools.outcome import observed
from skills.tools.targets import Id, aimed_at, target_of


class ThenPlace(BaseModel):
    """The arguments that `place` will get."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    point: PixelPair | None = None
    id: Id | None = None
    prompt: str | None = None
    xyz: Xyz | None = None
    relation: Relation | None = None


@tool("moves")
@observed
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
    id: Id | None = None,
    then_place: ThenPlace | None = None,
) -> dict[str, Any]:
    """Grasp a thing and lift it. It chooses the grasp, and a path that is clear for the whole arm.

    It looks closer when unsure, and tries again after a miss. `holding` tells whether it has it.

    Args:
        yaw: Grasp from above at this heading in radians; at 0 the fingers open along y.
        side: Grasp a rim from above at this heading from its centre: 0 is +x and 1.57 is +y.
        depth: Grasp from above, this many metres below the thing's top.
        lift: How far to lift it, in metres.
        then_place: Where it will go, as you will tell place, like {"id": 7, "relation": "in"}.
            Give it whenever you know: the grasp is chosen to suit it.
    """
    hand = Arm(context, arm)
    hand.require_empty()
    target = target_of(context, point, id, prompt, camera, step, "pick")
    if target.thing is None:
        raise Refused(
            "That is the bare surface or outside the workspace, not a thing. Pixels are "
            "[row, col]; view_scene lists the things."
        )
    goal = None
    if then_place is not None:
        goal = _destination(context, ThenPlace.model_validate(then_place), camera, step)
    aim = aimed_at(context, target, point)
    return (
        aim
        | Pick(hand, scene_of(context), target, GraspOptions(yaw, side, depth, lift), goal).run()
    )


@tool("moves")
@observed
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
    id: Id | None = None,
    prompt: str | None = None,
    relation: Relation | None = None,
) -> dict[str, Any]:
    """Carry the held thing to a destination, turn it to fit, set it down, let go and withdraw.

    `placed` tells whether it was then seen to rest there, and is null if no camera could tell.
    `drop_m` is how far it fell.

    Args:
        xyz: Or where the middle of its underside should rest, in metres. In a container,
            the nearest spot at which it fits.
        relation: How it should relate to the destination. Sides are as the scene camera sees them.
            Default: in, for a container or a compartment, and otherwise on.
        yaw: Hold the hand at this heading, in radians. Default: whatever fits.
        approach: Or tilt the hand, so that the fingers point in this direction.
        finger_axis: With approach: the direction along which the fingers open.
        entry: The last straight move [dx, dy, dz] in metres, which ends at the destination.
    """
    hand = Arm(context, arm)
    if sum(each is not None for each in (point, id, prompt, xyz)) != 1:
        raise BadInput("place: give one of point=[row, col], id, prompt or xyz=[x, y, z].")
    if xyz is not None:
        check_target(hand.info, vector(xyz) + 0.01 * UP)
    if not hand.holding:
        raise Refused("The hand holds nothing. Call pick first.")
    asked = ThenPlace(point=point, id=id, prompt=prompt, xyz=xyz, relation=relation)
    rotation = None
    if approach or finger_axis or entry or yaw is not None:
        rotation = along_axes(hand.pose.rotation, approach, finger_axis)
        rotation = rotation if yaw is None else with_yaw(rotation, yaw)
    way_in = None if entry is None else vector(entry)
    goal = _destination(context, asked, camera, step)
    aim = {} if xyz else aimed_at(context, goal.target, point) | {"aim_xyz": goal.target.xyz}
    return aim | Place(hand, goal, rotation, way_in).run()


def _destination(context: Context, asked: ThenPlace, camera: str | None, step: int) -> Destination:
    scene = scene_of(context)
    viewer = Pose.from_matrix(scene.space.views[0].frame.cam2world).rotation[:, 2]
    if asked.xyz is None:
        target = target_of(context, asked.point, asked.id, asked.prompt, camera, step, "place")
        return Destination(scene, target, asked.relation, viewer)
    xyz = vector(asked.xyz)
    target = Target(xyz, scene.thing_at(xyz, 0.1) if asked.relation else None)
    return Destination(scene, target, asked.relation, viewer, spot=asked.relation is None)
