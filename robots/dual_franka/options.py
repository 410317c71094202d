"""The flags of a dual Franka episode."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from robots.dual_franka.doctor import require_extra
from robots.dual_franka.tasks import find_task
from robots.dual_franka.vla_options import VlaOptions
from rpent.errors import BadInput, Refused

NO_DRIVER = (
    "--robot-config describes hardware, for which this release has no driver. "
    "Add --backend twin to try the file's layout and limits on the twin."
)


class DualFrankaOptions(VlaOptions):
    task_id: Annotated[int, Field(ge=0)] = 0
    """0 is the smoke test, with small moves only; 1 clears the desk."""
    robot_config: Annotated[Path, AfterValidator(lambda p: p.expanduser().absolute())] | None = None
    """The robot file of a real cell. Without it, the twin runs."""
    backend: Literal["twin"] | None = None
    """What drives the arms. Give twin to simulate the cell of a robot file."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Lays out the twin's table."""

    def tag(self) -> str:
        return f"dual_franka_t{self.task_id}" + f"_s{self.seed}" * self.simulated()

    def task_fields(self) -> dict[str, Any]:
        if self.simulated():
            return {"task_id": self.task_id, "seed": self.seed, "simulated": True}
        return {"task_id": self.task_id, "simulated": False}

    def prompt_fields(self) -> dict[str, Any]:
        task = find_task(self.task_id)
        return self.task_fields() | {
            "kind": "a simulated twin of the real cell" if self.simulated() else "real hardware",
            "instruction": task.instruction,
            "success_criteria": task.success_criteria,
            "constraints": "\n".join(f"- {line}" for line in task.constraints),
        }

    def env_flags(self) -> list[str]:
        given = self.model_dump(include={"task_id", "seed", "robot_config", "backend"})
        return [f"--{name.replace('_', '-')}={v}" for name, v in given.items() if v is not None]

    def simulated(self) -> bool:
        return self.robot_config is None or self.backend == "twin"

    def check(self) -> None:
        find_task(self.task_id)
        if self.robot_config is not None:
            from robots.dual_franka.robot_file import RobotFile

            RobotFile.read(self.robot_config)
        if self.env_endpoint:
            return
        if not self.simulated():
            raise BadInput(NO_DRIVER)
        if not self.env_python:
            require_extra()

    def check_env(self, meta: Mapping[str, Any]) -> None:
        if meta.get("explicit_reset_only") is not True:
            raise Refused(
                f"The env server at {self.env_endpoint} does not declare explicit_reset_only, so "
                "it might move the robot unasked. Run `python -m robots.dual_franka.env_server`."
            )
