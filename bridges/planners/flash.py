"""The Flash planner: a stored plan, and optionally an LLM to take over where it fails."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from bridges import planners
from bridges.flash.library import find_plan
from bridges.flash.vla_steps import STAND_IN_NOTE, VLA_PICK, ScriptedPick, with_vla, without_vla
from rpent.errors import BadInput
from rpent.memory.note import task_of
from rpent.records.recipe import call_arguments
from rpent.spec import EnvSpec, RobotOptions
from rpent.toolkit import Toolkit
from skills.flash.plan import LOCATE, Anchor, Step, read_plan

if TYPE_CHECKING:
    from bridges.planners.context import Planner, PlannerContext
    from bridges.planners.flags import PlannerFlags

_TAKEOVER = """

# Taking over
A stored plan began this episode, and the scene is as it left it. {failure}
Look at the scene, and finish the task from there."""


@dataclass
class Flash:
    """The planner that runs a stored plan, and hands over to `fallback` if a step fails."""

    steps: list[Step]
    anchors: list[Anchor]
    fallback: Planner | None

    async def run(self, handover: PlannerContext) -> None:
        from bridges.flash.loop import FlashLoop
        from bridges.planners.context import GaveUp

        episode = handover.episode
        if any(isinstance(step, ScriptedPick) for step in self.steps):
            handover.transcript.text("system", STAND_IN_NOTE)
        try:
            async with handover.connect() as robot:
                await FlashLoop(robot, self.steps, self.anchors, list(episode.info.cameras)).run()
        except GaveUp as failure:
            if episode.shown_success:
                # Under --until-finish, a step may fall short after the goal has been met.
                return
            if self.fallback is None or episode.state.truncated:
                raise
            handover.transcript.text("system", f"{failure} The fallback planner takes over.")
            prompt = handover.prompt + _TAKEOVER.format(failure=failure)
            await self.fallback.run(replace(handover, prompt=prompt))


def prepare(flags: PlannerFlags, spec: EnvSpec, options: RobotOptions, toolkit: Toolkit) -> Flash:
    path = find_plan(flags, spec, task_of(options.tag()))
    plan, anchors = read_plan(path)
    # RPent's plans may keep failed attempts. The one after the last reset is the one that counted.
    skipped = max((n for n, step in enumerate(plan.plan, 1) if step.action == "reset"), default=0)
    if skipped == len(plan.plan):
        raise BadInput(f"{path} has no step after its last reset.")
    fitted = (with_vla if VLA_PICK in toolkit else without_vla)(plan.plan[skipped:])
    steps = [
        step and _checked(step, toolkit, path, n) for n, step in enumerate(fitted, skipped + 1)
    ]
    fallback = None
    if flags.fallback_planner is not None:
        takeover = flags.model_copy(update={"planner": flags.fallback_planner})
        fallback = planners.prepare(takeover, spec, options, toolkit)
    return Flash([step for step in steps if step is not None], anchors.anchors, fallback)


def _checked(step: Step, toolkit: Toolkit, path: Path, number: int) -> Step | None:
    """The step with its arguments parsed, or None for a perception call, which anchors replace."""
    try:
        tool = toolkit.get(step.action)
        if step.action == LOCATE:
            return step
        if tool.effect == "runs":
            raise BadInput("A plan holds the calls that a program made, not the program.")
        if tool.effect != "moves":
            return None
        arguments = toolkit.parse(tool, call_arguments(step.action, step.arguments))
    except BadInput as error:
        raise BadInput(f"{path}, step {number}: {error}") from error
    return step.model_copy(update={"arguments": arguments})
