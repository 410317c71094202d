"""Runs a recipe blind: the same calls, whatever the scene looks like."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from bridges.flash.library import find_plan, source_recipe
from bridges.planners import NoPlan
from rpent.errors import BadInput
from rpent.records.recipe import RecipeCall, read_recipe
from rpent.spec import EnvSpec, RobotOptions
from rpent.toolkit import Toolkit
from skills.flash.plan import cell_of

if TYPE_CHECKING:
    from bridges.planners.flags import PlannerFlags
    from bridges.planners.handover import Handover


@dataclass
class Replay:
    path: Path
    calls: list[tuple[RecipeCall, bool]]
    """Each call, and whether it moves. Looks steer nothing; they let the run become a plan."""
    looked_back_at: set[int]
    """The steps whose images a later call needs. No other step is rendered."""

    async def run(self, handover: Handover) -> None:
        """A move that falls short is passed over. One that is refused ends the run."""
        from bridges.planners.handover import GaveUp

        async with handover.connect() as robot:
            for step, call in enumerate(self.calls):
                if step in self.looked_back_at:
                    await robot.client.call("view_env_state")
                try:
                    reply = await robot.call(call.tool, call.arguments)
                except BadInput as error:
                    if not moves:
                        continue
                    raise GaveUp(f"{self.path}, line {call.line} was refused: {error}") from error
                if reply.data.get("terminated") or reply.data.get("truncated"):
                    return


def prepare(flags: PlannerFlags, spec: EnvSpec, options: RobotOptions, toolkit: Toolkit) -> Replay:
    path = flags.recipe or source_recipe(find_plan(flags, spec, cell_of(options.tag())))
    if path is None:
        raise NoPlan("No recipe is kept beside this task's plan. Give --recipe FILE.")
    calls = []
    for call in read_recipe(path):
        try:
            tool = toolkit.get(call.tool)
            if tool.effect == "moves":
                toolkit.parse(tool, call.arguments)
        except BadInput as error:
            raise BadInput(f"{path}, line {call.line}: {error}") from error
        if tool.effect == "moves" or (tool.effect == "reads" and "prompt" not in call.arguments):
            calls.append((call, tool.effect == "moves"))
    if not any(moves for _, moves in calls):
        raise BadInput(f"{path} has no call that moves the robot.")
    return Replay(path, calls)
