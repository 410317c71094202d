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
                    raise GaveUp(f"{self.path}, line {call.line} was refused: {error}") from error
                if reply.data.get("terminated") or reply.data.get("truncated"):
                    return


def prepare(flags: PlannerFlags, spec: EnvSpec, options: RobotOptions, toolkit: Toolkit) -> Replay:
    if flags.recipe is None:
        raise BadInput("--planner replay needs --recipe FILE.")
    calls: list[RecipeCall] = []
    looked_back_at: set[int] = set()
    for call in read_recipe(flags.recipe):
        try:
            tool = toolkit.get(call.tool)
            # Nothing reads the result of a look, so only the motions are run.
            if tool.effect == "moves":
                step = toolkit.parse(tool, call.arguments).get("step", -1)
                looked_back_at |= _earlier_step(step, latest=len(calls))
                calls.append(call)
        except BadInput as error:
            raise BadInput(f"{flags.recipe}, line {call.line}: {error}") from error
    if not calls:
        raise BadInput(f"{flags.recipe} has no call that moves the robot.")
    return Replay(flags.recipe, calls, looked_back_at)


def _earlier_step(step: int, latest: int) -> set[int]:
    """The step that a call's `step` argument means, unless that is the latest."""
    if not -latest - 1 <= step <= latest:
        raise BadInput(f"There is no step {step} by then. Give 0 to {latest}, or -1: the latest.")
    return {step % (latest + 1)} - {latest}
