"""The planner that gives the task's instruction to the VLA, and lets it run the whole episode."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rpent.errors import BadInput
from rpent.spec import EnvSpec, RobotOptions
from rpent.toolkit import Toolkit

if TYPE_CHECKING:
    from bridges.planners.context import PlannerContext
    from bridges.planners.flags import PlannerFlags


@dataclass
class PolicyAlone:
    """The planner that leaves every decision to the policy."""

    call: Callable[[str], tuple[str, Mapping[str, Any]]]

    async def run(self, handover: PlannerContext) -> None:
        from bridges.planners.context import GaveUp

        async with handover.connect() as robot:
            while True:
                reply = (await robot.call(*self.call(handover.episode.info.task_language))).data
                if reply["terminated"] or reply["truncated"]:
                    return
                if (ending := reply["log"]["result"]["stop_reason"]) != "max_chunks":
                    raise GaveUp(f"The policy was stopped: {ending}.")


def prepare(
    flags: PlannerFlags, spec: EnvSpec, options: RobotOptions, toolkit: Toolkit
) -> PolicyAlone:
    if spec.policy_call is None:
        raise BadInput(f"The {spec.name} robot has no policy that runs a whole episode.")
    if spec.policy_call("")[0] not in toolkit:
        raise BadInput("--planner policy needs a VLA. Give --vla-endpoint or --vla-model-path.")
    return PolicyAlone(spec.policy_call)
