"""The flags of an episode on Franka arms."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import AfterValidator, Field

from robots._shared.franka.backends import Backends, require_drivers
from robots._shared.franka.doctor import cell_checks
from robots._shared.franka_twin import require_extra
from robots._shared.guarded.task import Task, task_among
from rpent.arguments import Seed
from rpent.errors import BadInput, Refused
from rpent.spec import Check
from skills.models.options import WordsOptions
from skills.policy.trained.options import SkillOptions

if TYPE_CHECKING:
    from rpent.episode.context import Context
    from rpent.geometry.pose import Pose

UserPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class CellOptions(SkillOptions, WordsOptions):
    """An episode's task, and the real cell or twin that it runs on."""

    backends: ClassVar[Backends]
    tasks: ClassVar[Mapping[int, Task]]

    task_id: Annotated[int, Field(ge=0)] = 0
    """0 is the smoke test, with small moves only; 1 tidies the table."""
    robot_config: UserPath | None = None
    """The robot file of a real cell. Without it, the twin runs."""
    backend: str | None = None
    """What drives the arms. With a robot file the default is franky; twin simulates its cell."""
    calibration_path: UserPath | None = None
    """The cameras' hand-eye calibration. Default: the files that the robot file names, or else
    ~/.ros/easy_handeye/hand_eye_calibration.json."""
    seed: Seed = 0
    """Lays out the twin's table."""

    def tag(self) -> str:
        # The operator judges by the instruction, so another one is another task.
        told = self.own_instruction
        own = f"_{hashlib.sha256(told.encode()).hexdigest()[:8]}" if told else ""
        return f"{self.robot_name}{own}_t{self.task_id}" + f"_s{self.seed}" * self.simulated()

    def task_fields(self) -> dict[str, Any]:
        if self.simulated():
            return {"task_id": self.task_id, "seed": self.seed, "simulated": True}
        return {"task_id": self.task_id, "simulated": False}

    def replay_fields(self, halts: Sequence[int]) -> dict[str, Any]:
        if not self.simulated():
            raise BadInput("This run was on real arms, so no simulator can replay it.")
        cell = self.robot_config and str(self.robot_config)
        return self.load_fields() | {"halts": list(halts), "robot_config": cell}

    def prompt_fields(self) -> dict[str, Any]:
        task = task_among(self.tasks, self.task_id).told(self.own_instruction)
        return self.task_fields() | {
            "kind": "a simulated twin of the real cell" if self.simulated() else "real hardware",
            "instruction": task.instruction,
            "success_criteria": task.success_criteria,
            "constraints": "\n".join(f"- {line}" for line in task.constraints),
        }

    def env_flags(self) -> list[str]:
        names = {"task_id", "seed", "robot_config", "backend", "calibration_path", "cuda_device"}
        given = self.model_dump(include=names)
        return [f"--{name.replace('_', '-')}={v}" for name, v in given.items() if v is not None]

    def simulated(self) -> bool:
        return self.robot_config is None or self.backend == "twin"

    def check(self) -> None:
        task_among(self.tasks, self.task_id)
        if self.robot_config is not None:
            self.backends.read(self.robot_config)
        real = self._real_cell()
        if self.env_endpoint:
            return
        if real:
            self.backends.check_files(*real)
        if not self.env_python:
            (require_drivers if real else require_extra)()

    def doctor(self) -> Iterable[Check] | None:
        if real := self._real_cell():
            return cell_checks(self.backends, *real)
        if self.robot_config is not None:
            self.check()
        return None

    def check_env(self, meta: Mapping[str, Any]) -> None:
        if meta.get("explicit_reset_only") is not True:
            raise Refused(
                f"The env server at {self.env_endpoint} does not declare explicit_reset_only, so "
                "it might move the robot unasked. Run "
                f"`python -m robots.{self.robot_name}.env_server`."
            )
        # An env server of release 0.1.0 reports no `robot`, and is always the dual Franka.
        if (robot := meta.get("robot", "dual_franka")) != self.robot_name:
            raise BadInput(f"The env server at {self.env_endpoint} is for --robot {robot}.")

    def arm_base(self, context: "Context", arm: str) -> "Pose":
        from robots._shared.tools.setup import cell_setup
        from rpent.geometry.pose import Pose

        base = cell_setup(context)["base_poses"][arm]
        return Pose.from_xyz_quat(base)

    def _real_cell(self) -> tuple[str, Path, Path | None] | None:
        """The backend, the robot file and the calibration, unless the twin is to run."""
        if self.backend == "twin" or not (self.backend or self.robot_config):
            return None
        if self.robot_config is None:
            raise BadInput(f"--backend {self.backend} needs --robot-config.")
        return self.backend or "franky", self.robot_config, self.calibration_path
