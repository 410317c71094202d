"""Tools for a robot with two arms."""

from typing import Any

from rpent.episode.context import Context
from rpent.errors import Refused
from rpent.tool import tool
from skills.manipulation.handoff import hand_over
from skills.motion.arm import Arm
from skills.tools.outcome import observed


@tool("moves")
@observed
def handoff(context: Context) -> dict[str, Any]:
    """Pass the object that pick took from the arm that holds it to the other, in the air.

    The hands meet between the arms, by paths that are clear. The first lets go only when the
    second has closed on something. The second ends pointing down, ready for place, with the object
    on its side. It suits what is tall and narrow, like a cup, or flat and wide, like a bowl.
    `holding` tells whether the second hand has it, and `held_by` which hands hold anything.
    """
    giver, taker = sorted(
        (Arm(context, name) for name in context.info.arms), key=lambda arm: not arm.holding
    )
    if not giver.holding:
        raise Refused("Neither hand holds anything. Call pick first.")
    if taker.holding:
        raise Refused("Both hands hold something. Empty one first.")
    return hand_over(giver, taker) | {"from_arm": giver.name, "to_arm": taker.name}
