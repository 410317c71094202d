"""Tools that drive the base."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from robots.robocasa.actions import BASE_FRICTION
from robots.robocasa.base import Base
from rpent.arguments import Grip, Number, Xy, between
from rpent.episode.context import Context
from rpent.errors import Refused
from rpent.geometry.vectors import length, vector
from rpent.tool import tool
from skills.tools.motion import Steps

Speed = Annotated[Number, between(-1, 1)]

# No kitchen is this long.
_FARTHEST_M = 15.0


def _without_z(value: Any) -> Any:
    return value[:2] if isinstance(value, list) and len(value) == 3 else value


@tool("moves")
def navigate_to(
    context: Context,
    xy: Annotated[Xy, BeforeValidator(_without_z)],
    tol: Annotated[Number, between(0.01, 3)] = 0.2,
    max_steps: Steps = 300,
    gripper: Grip = 0,
) -> dict[str, Any]:
    """Turn to face a point and drive straight at it, with the arm riding along.

    It avoids nothing: it ends as stalled when the base is blocked, and as force_limit when the
    hand is. The cameras move too, so take pixels from the new images.

    Args:
        xy: The point [x, y] in metres, in the world frame.
        tol: Stop this many metres short of it. 0.6 leaves an object there within easy reach.
        max_steps: The most control steps to drive for. Braking takes a few more.
    """
    base, target = Base(context, gripper), vector(xy)
    if length(target - base.xy) > _FARTHEST_M:
        raise Refused(
            f"xy {xy} is over {_FARTHEST_M:g} m from the base at {base.xy.round(2).tolist()}. "
            "Nothing moved. Units are metres; back_project gives a point."
        )
    reason = base.drive(lambda: base.toward(target, tol), max_steps)
    ending = {"final_dist": length(target - base.xy), "stuck": reason in ("stalled", "force_limit")}
    return base.report(reason) | ending


@tool("moves")
def move_base(
    context: Context,
    forward: Speed = 0,
    lateral: Speed = 0,
    turn: Speed = 0,
    steps: Annotated[Steps, between(1, 200)] = 10,
    gripper: Grip = 0,
) -> dict[str, Any]:
    """Drive the base at set speeds in its own frame, then brake, with the arm riding along.

    A speed of 0.5 covers about 1.2 cm a step, and a turn of 0.5 about 0.03 radians.

    Args:
        forward: The speed ahead. Friction holds the base up to 0.25.
        lateral: The speed to the left.
        turn: The speed anticlockwise. Friction holds the base up to 0.11.
        steps: The control steps to drive for. Braking takes a few more.
    """
    base, speeds = Base(context, gripper), vector([forward, lateral, turn])
    start = vector(context.state.shown["robot0_base_pos"])
    reason = base.drive(lambda: speeds if context.ticks < steps else None, steps)
    if reason == "reached" and not turn and 0 < length(speeds) <= BASE_FRICTION:
        reason = "stalled"
    report = base.report(reason)
    return report | {"base_moved": report["base_pos"] - start}
