"""The flag that adds trained policies to a robot's tools. Unused, it imports nothing more."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import AfterValidator

from rpent.errors import BadInput
from rpent.models import ModelSource
from skills.models.options import ModelOptions

if TYPE_CHECKING:
    from rpent.context import Context
    from rpent.geometry.pose import Pose
    from rpent.tool import Tool
    from skills.trained.skill import Skill

# Clients put the server's name in front, and allow 64 characters in all.
_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


def is_address(where: str) -> bool:
    return "://" in where


def split(flag: str) -> tuple[str, str]:
    """The name, and the file or address in a form that means the same from any folder."""
    name, _, where = flag.partition("=")
    if not (where and _NAME.fullmatch(name)):
        raise BadInput(
            f"--skill {flag} should be NAME=FILE, like reach=runs/reach/policy.onnx. A name is a "
            "lower-case letter, and up to 39 more of them, digits or underscores."
        )
    return name, where if is_address(where) else str(Path(where).expanduser().absolute())


class SkillOptions(ModelOptions):
    """For a robot that has `rl_tasks`."""

    robot_name: ClassVar[str]

    skill: tuple[Annotated[str, AfterValidator(lambda flag: "=".join(split(flag)))], ...] = ()
    """NAME=FILE adds a policy from `rpent train` as the tool NAME. It may be repeated. In place of
    FILE, http://HOST:PORT attaches to `rpent model policy`."""

    def arm_base(self, context: "Context", arm: str) -> "Pose":
        """The frame that a policy works in."""
        raise NotImplementedError

    def models(self) -> list[ModelSource]:
        return [*super().models(), *(skill.source() for skill in self._skills())]

    def tools(self) -> "list[Tool]":
        return [skill.tool() for skill in self._skills()]

    def files(self) -> list[Path]:
        return [Path(where) for _, where in map(split, self.skill) if not is_address(where)]

    def _skills(self) -> "list[Skill]":
        if not self.skill:
            return []
        from skills.trained.skill import load_skills

        return load_skills(self.robot_name, self.skill)
