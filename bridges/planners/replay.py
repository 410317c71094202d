"""Runs a recipe blind: the same calls, whatever the scene looks like."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rpent.errors import BadInput
from rpent.records.recipe import RecipeCall, read_recipe
from rpent.spec import EnvSpec, RobotOptions
from rpent.toolkit import Toolkit

if TYPE_CHECKING:
    from bridges.planners.flags import PlannerFlags
    from bridges.planners.handover import Handover


@dataclass
class Replay:
    path: Path
    calls: list[RecipeCall]

    async def run(self, handover: Handover) -> None:
        """A move that falls short is passed over. One that is refused ends the run."""
        from bridges.planners.handover import GaveUp

        async with handover.connect() as robot:
            for call in self.calls:
                try:
                    reply = await robot.call(call.tool, call.arguments)
                except BadInput as error:
                    raise GaveUp(f"{self.path}, line {call.line} was refused: {error}") from error
                if reply.data.get("terminated") or reply.data.get("truncated"):
                    return


def prepare(flags: PlannerFlags, spec: EnvSpec, options: RobotOptions, toolkit: Toolkit) -> Replay:
    if flags.recipe is None:
        raise BadInput("--planner replay needs --recipe FILE.")
    calls = []
    for call in read_recipe(flags.recipe):
        try:
            tool = toolkit.get(call.tool)
            # Nothing reads the result of a look, so only the motions are run.
            if tool.effect == "moves":
                toolkit.parse(tool, call.arguments)
                calls.append(call)
        except BadInput as error:
            raise BadInput(f"{flags.recipe}, line {call.line}: {error}") from error
    if not calls:
        raise BadInput(f"{flags.recipe} has no call that moves the robot.")
    return Replay(flags.recipe, calls)
