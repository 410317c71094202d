"""Runs a recipe blind: the same calls, whatever the scene looks like."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from bridges.flash.library import source_recipe
from rpent.errors import BadInput
from rpent.memory.note import task_of
from rpent.records.recipe import RecipeCall, read_recipe
from rpent.spec import EnvSpec, RobotOptions
from rpent.toolkit import Toolkit

if TYPE_CHECKING:
    from bridges.planners.context import PlannerContext
    from bridges.planners.flags import PlannerFlags


@dataclass
class Replay:
    """The planner that repeats a recipe's tool calls unchanged."""

    path: Path
    moves: list[RecipeCall] = field(default_factory=list)
    looks: dict[int, list[RecipeCall]] = field(default_factory=dict)
    """The perception calls after each step. They change nothing, but let the run become a plan."""
    looked_back_at: set[int] = field(default_factory=set)
    """The steps whose images a later call needs. No other step is rendered."""

    async def run(self, handover: PlannerContext) -> None:
        """Run each call. A move that falls short is ignored, and a refusal ends the run."""
        from bridges.planners.context import GaveUp

        async with handover.connect() as robot:
            for step, call in enumerate(self.moves):
                if step in self.looked_back_at:
                    await robot.client.call("view_env_state")
                for look in self.looks.get(step, []):
                    with contextlib.suppress(BadInput):
                        await robot.call(look.tool, look.arguments)
                try:
                    reply = await robot.call(call.tool, call.arguments)
                except BadInput as error:
                    raise GaveUp(f"{self.path}, line {call.line} was refused: {error}") from error
                if reply.data.get("terminated") or reply.data.get("truncated"):
                    return
            if handover.episode.spec.judged_by_operator:
                await robot.await_verdict("The recipe has run. Is the task done?")

    def add(self, call: RecipeCall, toolkit: Toolkit) -> None:
        tool, latest = toolkit.get(call.tool), len(self.moves)
        if tool.effect == "runs":
            raise BadInput("A recipe holds the calls that a program made, not the program.")
        if tool.effect == "moves":
            self._look_back(toolkit.parse(tool, call.arguments).get("step", -1), latest)
            self.moves.append(call)
        elif tool.effect == "reads" and "prompt" not in call.arguments:
            with contextlib.suppress(BadInput):
                self._look_back(toolkit.parse(tool, call.arguments).get("step", -1), latest)
                self.looks.setdefault(latest, []).append(call)

    def _look_back(self, step: int, latest: int) -> None:
        if not -latest - 1 <= step <= latest:
            raise BadInput(
                f"There is no step {step} by then. Give 0 to {latest}, or -1: the latest."
            )
        self.looked_back_at |= {step % (latest + 1)} - {latest}


def prepare(flags: PlannerFlags, spec: EnvSpec, options: RobotOptions, toolkit: Toolkit) -> Replay:
    path = flags.recipe or source_recipe(flags, spec, task_of(options.tag()))
    replay = Replay(path)
    for call in read_recipe(path, {tool.name: tool.schema["properties"] for tool in toolkit}):
        try:
            replay.add(call, toolkit)
        except BadInput as error:
            raise BadInput(f"{path}, line {call.line}: {error}") from error
    if not replay.moves:
        raise BadInput(f"{path} has no call that moves the robot.")
    return replay
