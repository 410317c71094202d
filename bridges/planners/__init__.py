"""Planners: whatever decides which tools to call. Each is a client of the one server."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from rpent.contracts import check_memory
from rpent.errors import BadInput, missing_extra, unknown
from rpent.memory.folder import Memory

if TYPE_CHECKING:
    from bridges.planners.context import Planner
    from bridges.planners.flags import PlannerFlags
    from rpent.spec import EnvSpec, RobotOptions
    from rpent.toolkit import Toolkit

PLANNERS = {
    "claude_code": "bridges.llm.claude_code",
    "codex": "bridges.llm.codex",
    "api": "bridges.llm.api",
    "flash": "bridges.planners.flash",
    "local": "bridges.planners.local",
    "replay": "bridges.planners.replay",
    "policy": "bridges.planners.policy",
}
"""Each planner's module, which has a `prepare` like the one below. It is imported on demand."""
EXTRAS = {"claude_code": "claude", "codex": "codex", "api": "api"}


class NoPlan(BadInput):
    """A planner has nothing to follow for this task. A sweep scores its episodes as zero."""


def options_for(flags: PlannerFlags, options: RobotOptions) -> RobotOptions:
    """The robot's flags with the defaults that this planner has."""
    return options.for_policy() if flags.planner == "policy" else options


def prepare(flags: PlannerFlags, spec: EnvSpec, options: RobotOptions, toolkit: Toolkit) -> Planner:
    """Make the planner for one episode. Bad flags and files are refused here, before any motion."""
    if flags.planner not in PLANNERS:
        raise unknown("planner", flags.planner, PLANNERS)
    if flags.explore:
        raise BadInput("An evaluation only reads the memory. --explore goes with `rpent run`.")
    if flags.memory_dir is not None:
        Memory(flags.memory_dir)
    check_memory(options.contract, flags.memory_dir)
    if flags.plan and flags.planner not in ("flash", "replay", flags.fallback_planner):
        raise BadInput("--plan goes with --planner flash.")
    try:
        module = importlib.import_module(PLANNERS[flags.planner])
    except ModuleNotFoundError as error:
        if flags.planner not in EXTRAS:
            raise
        raise missing_extra(EXTRAS[flags.planner], f"--planner {flags.planner}") from error
    offered = toolkit.for_run(options, [source.name for source in options.models()])
    planner: Planner = module.prepare(flags, spec, options, offered)
    return planner
