"""Turns an export's flags into an `AgentConfig` that can run on someone else's machine."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from bridges.llm.flags import split_model
from bridges.planners.flags import PlannerFlags
from bridges.xpolicylab.agent import CHECKPOINT_SUFFIX, AgentConfig, check_planner
from rpent.contracts import XPOLICYLAB
from rpent.errors import BadInput
from rpent.registry import load_robot

_DEFAULTS = {
    "api": {"model": "openai:gpt-5.5"},
    "codex": {"model": "gpt-5.5", "reasoning_effort": "medium"},
}
_OF_THIS_MACHINE = re.compile(r".*_(endpoint|python)|cuda_device")
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def choose(robot: str, options: dict[str, Any], flags: PlannerFlags) -> AgentConfig:
    """Build the agent's config. `options` holds only the robot's flags that were given."""
    if load_robot(robot).get_env_spec().on_plant is None:
        raise BadInput(f"{robot} cannot run under the {XPOLICYLAB} contract. Give --robot arx_x5.")
    options, services = dict(options), {}
    if (contract := options.pop("contract", XPOLICYLAB)) != XPOLICYLAB:
        raise BadInput(f"--contract {contract} is outside what an evaluated policy sees.")
    if options.get("skill"):
        raise BadInput("--skill names a file or a service that the evaluator lacks. Leave it out.")
    for name in list(options):
        flag = f"--{name.replace('_', '-')}"
        if _OF_THIS_MACHINE.fullmatch(name):
            raise BadInput(
                f"{flag} cannot run on the evaluator's machine, which starts and places every "
                "service itself. Leave it out, and name a model by its hub id."
            )
        if name.endswith(CHECKPOINT_SUFFIX):
            services[name.removesuffix(CHECKPOINT_SUFFIX)] = hub_id = options.pop(name)
            if not _HUB_ID.fullmatch(hub_id) or Path(hub_id).exists():
                raise BadInput(
                    f"{flag} {hub_id} cannot run on the evaluator's machine, which has to "
                    "download it. Give a hub id like owner/name."
                )
    config = AgentConfig(robot=robot, options=options, planner=_planner(flags), services=services)
    config.robot_options()
    return config


def _planner(flags: PlannerFlags) -> dict[str, Any]:
    """The planner's flags to store, always with the model: a client's default may differ."""
    check_planner(flags)
    given = flags.model_dump(exclude_defaults=True, exclude={"base_url"})
    planner = {"planner": flags.planner, **_DEFAULTS.get(flags.planner, {}), **given}
    if "model" not in planner:
        raise BadInput(f"Give --model with --planner {flags.planner}: it is part of the identity.")
    if flags.planner == "api":
        split_model(planner["model"])
    return planner
