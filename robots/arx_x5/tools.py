"""The ARX X5's own tool."""

from typing import Any

import numpy as np

from robots.arx_x5.embodiment import HOME, TABLE_Z, joint_path
from robots.arx_x5.names import ARMS
from rpent.episode.context import Context
from rpent.geometry.vectors import Array, vector
from rpent.tool import tool
from skills.motion import route
from skills.motion.arm import Arm
from skills.tools.outcome import observed

_CLEAR_Z = TABLE_Z + 0.12
_SETTLING_STEPS, _THERE_RAD = 5, 0.05


@tool("moves")
@observed
def move_home(context: Context, arm: str | None = None) -> dict[str, Any]:
    """Raise an arm and fold it as it was at the start, keeping its grip.

    That takes it out of the head camera's view and the other arm's way, untwists its wrist, and
    turns its wrist camera towards the table. The hand ends level, and it avoids nothing.
    """
    hand = Arm(context, arm)

    def legs() -> dict[str, Any]:
        if (rise := _CLEAR_Z - hand.pose.position[2]) > 0:
            route.leg(hand, "rise", route.above(hand, rise), route.TRAVEL, within=np.inf)
        context.caller.status = "fold"
        commands = {name: _command(context, name) for name in ARMS}
        path = joint_path(commands[hand.name][:-1], HOME)
        for joints in (*path, *[HOME] * _SETTLING_STEPS):
            commands[hand.name][:-1] = joints
            context.act(np.concatenate(list(commands.values())))
            hand.hand.trace.append(hand.state)
        there = np.abs(_command(context, hand.name)[:-1] - HOME).max() < _THERE_RAD
        return {"reached": there, "stop_reason": "reached" if there else "stalled"}

    return route.attempt(legs)


def _command(context: Context, arm: str) -> Array:
    """An arm's half of the native action that keeps it as it is."""
    shown = context.state.shown[f"{arm}_arm"]
    return vector([*shown["joint_position"], shown["gripper_command"]])
