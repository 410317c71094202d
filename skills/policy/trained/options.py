"""The `--skill` flag, which adds trained policies as tools. Without it their code is not loaded."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import AfterValidator

from rpent.episode.models import ModelSource
from skills.models.options import ModelOptions
from skills.policy.trained.flag import is_address, split

if TYPE_CHECKING:
    from rpent.episode.context import Context
    from rpent.geometry.pose import Pose
    from rpent.tool import Tool
    from skills.policy.trained.skill import Skill


class SkillOptions(ModelOptions):
    """The `--skill` flag, for a robot that has `rl_tasks`."""

    robot_name: ClassVar[str]
    trains_as: ClassVar[str | None] = None
    """Another robot with the same arm, whose policies this one runs too."""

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
        from skills.policy.trained.skill import load_skills

        return load_skills(self.robot_name, self.skill, self.trains_as)
