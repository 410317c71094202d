"""One `--skill`: a policy that has been checked against a robot, with its service and its tool."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rpent.errors import BadInput, unknown
from rpent.records import RESETS
from rpent.registry import load_robot
from rpent.rl.description import PolicyDescription, read_description
from rpent.rl.terms import STEPS, TERMS
from rpent.rpc.service import attach
from rpent.tool import Tool
from rpent.toolkit import ALIASES
from skills.models.exported.model import ExportedPolicy
from skills.policy.trained.flag import is_address, split
from skills.policy.trained.policy import TrainedPolicy
from skills.policy.trained.tools import tool_of

# Tools that only some runs have, and names that recipes and plans give a meaning of their own.
_RESERVED = {*RESETS, *ALIASES, "list_tasks", "start_task"}
# Built-in tools that are newer than release 0.1.0. A user's skill may already have one of these
# names, so it replaces the tool.
_REPLACEABLE = {"reach", "grasp", "check_pose", "open_part", "close_part", "turn_knob"}
_REPLACEABLE |= {"view_scene", "find", "run_program"}


class Skill(TrainedPolicy):
    """A trained policy that a robot offers as a tool."""

    def tool(self) -> Tool:
        return tool_of(self)


def load_skills(robot: str, flags: Iterable[str], trains_as: str | None = None) -> list[Skill]:
    """Raises `BadInput` for any that this robot cannot offer. `trains_as` is as in its options."""
    toolkit, skills = load_robot(robot).get_toolkit(), dict[str, Skill]()
    for name, where in map(split, flags):
        try:
            built_in = name in toolkit and name not in _REPLACEABLE
            if built_in or name in skills or name in _RESERVED:
                raise BadInput(f"There is already a tool named {name}. Choose another name.")
            declared = _declaration(where)
            description = read_description(declared["policy"], where)
            _check_robot(description, robot, trains_as)
            _check_terms(description)
        except BadInput as error:
            raise BadInput(f"--skill {name}: {error}") from error
        skills[name] = Skill(name, where, description, str(declared.get("sha256")))
    return list(skills.values())


def _declaration(where: str) -> Mapping[str, Any]:
    if not is_address(where):
        return ExportedPolicy(Path(where)).declaration()
    with contextlib.closing(attach("policy", where)) as rpc:
        if "policy" not in rpc.declares:
            raise BadInput(f"The service at {where} is not one that `rpent model policy` started.")
        return rpc.declares


def _check_robot(description: PolicyDescription, robot: str, trains_as: str | None) -> None:
    env = description.env
    if env.robot is None or env.goal is None:
        raise BadInput(
            f"The env of the task {env.task!r} named no robot or no goal, so its policy cannot be "
            "a tool. Give the env a describe(), as docs/trained-skills.md shows, and export again."
        )
    if env.robot not in (robot, trains_as):
        raise BadInput(f"The policy was trained for {env.robot}, not {robot}.")
    if env.action.kind not in STEPS:
        raise unknown("kind of action", env.action.kind, STEPS)
    if env.action.size != (size := STEPS[env.action.kind]):
        raise BadInput(f"A {env.action.kind} is {size} numbers, not {env.action.size}.")
    if (env.action.kind == "push_step") != (env.goal.object_radius_m is not None):
        raise BadInput("A goal has object_radius_m if the action is push_step, and only then.")


def _check_terms(description: PolicyDescription) -> None:
    env = description.env
    known = {n: t for n, t in TERMS.items() if env.action.kind == "push_step" or not t.needs_object}
    for term in (term for name in description.inputs for term in description.terms(name)):
        if term.name not in known:
            raise BadInput(
                f"The policy observes {term.name}, which a tool cannot give it. Train one that "
                f"sees only these: {', '.join(known)}."
            )
        if term.shape != (size := known[term.name].size or env.action.size,):
            raise BadInput(f"{term.name} is {size} numbers, not of the shape {term.shape}.")
