"""The env process of a Franka cell: its twin or its drivers, under the safety layer."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from robots._shared.cell.cell_file import CellFile
from robots._shared.drivers.rig import Rig, models_of
from robots._shared.franka.backends import Backends
from robots._shared.franka_twin import require_extra
from robots._shared.guarded.task import Task, task_among
from robots._shared.simulation.graphics import select_backend
from rpent.errors import BadInput
from rpent.rpc.program import Backend, run_service, service_parser
from rpent.rpc.remote_robot import frames_to_wire, pose_from_wire, robot_methods, state_to_wire
from rpent.rpc.server import Methods

if TYPE_CHECKING:
    from robots._shared.franka_twin.rig import Twin
    from robots._shared.guarded.robot import GuardedRobot


class CellService:
    """The env service of any rig. It never moves or resets the rig on its own."""

    robot_name: ClassVar[str]
    tasks: ClassVar[Mapping[int, Task]]
    robot: GuardedRobot

    def __init__(self, rig: Rig, file: CellFile, task_id: int) -> None:
        from robots._shared.arms.franka_models import arm_model
        from robots._shared.arms.kinematics import Kinematics

        self._rig, self._file = rig, file
        arms = arm_model({**file.models(), **models_of(rig)})
        self._kinematics = Kinematics(file.bases(), file.rest(), arms)
        if not rig.simulated:
            for arm, reading in rig.read().items():
                self._kinematics.fit_hand(arm, reading, file.robotiq_strokes().get(arm))
        self._meta: dict[str, Any] = {"explicit_reset_only": True, "simulated": rig.simulated}
        self._meta["robot"] = self.robot_name
        self._begin(task_id)

    def backend(self) -> Backend:
        methods: Methods = {
            **robot_methods(lambda: self.robot),
            "env.get_env_meta": lambda: self._meta,
            "franka.setup": lambda: self.robot.setup(),
            "franka.relax": lambda share=1.0: state_to_wire(self.robot.relax(share)),
            "safety.check_path": lambda arm, goal: self.robot.check_path(arm, pose_from_wire(goal)),
            "franka.begin_reset": lambda: self.robot.begin_reset(),
            "safety.check_sensors": lambda: self.robot.guard.check_sensors(),
            "safety.preview": lambda cameras: frames_to_wire(self.robot.guard.preview(cameras)),
            "safety.pause": lambda: self.robot.guard.interlock.pause(),
            "safety.greet": lambda: self.robot.guard.interlock.greet(),
            "safety.enable": lambda: self.robot.guard.interlock.enable(),
            "safety.clear": lambda: self.robot.clear_stop(),
        }
        immediate: Methods = {
            "safety.stop": lambda reason: self.robot.guard.interlock.stop(str(reason) or "Stop."),
            "safety.status": lambda: asdict(self.robot.guard.interlock.safety()),
        }
        return Backend(methods, immediate, self._close)

    def _begin(self, task_id: int) -> None:
        from robots._shared.guarded.robot import GuardedRobot

        task = task_among(self.tasks, task_id)
        self.robot = GuardedRobot(self._rig, self._kinematics, self._file, task)
        self._meta["task_id"] = task_id

    def _close(self) -> None:
        self.robot.guard.close()
        self._rig.close()


class TwinService(CellService):
    """The twin's env service. It adds `env.load`, which hardware must never have."""

    def __init__(self, twin: Twin, file: CellFile, task_id: int, seed: int) -> None:
        self._twin = twin
        twin.reset(seed)
        super().__init__(twin, file, task_id)
        self._meta["seed"] = seed

    def backend(self) -> Backend:
        backend = super().backend()
        backend.methods = {**backend.methods, "env.load": self.load}
        return backend

    def load(self, task_id: int, seed: int, simulated: bool = True) -> None:
        """Begin a new episode."""
        task_among(self.tasks, task_id)
        if not simulated:
            raise BadInput("This env process is the twin, not hardware.")
        self.robot.guard.close()
        self._twin.reset(seed)
        self._begin(task_id)
        self._meta["seed"] = seed


def serve(backends: Backends, real: type[CellService], twin: type[TwinService]) -> None:
    parser = service_parser(f"{real.robot_name} and its safety layer, served over RPC.")
    parser.add_argument("--task-id", type=int, default=0)
    parser.add_argument("--robot-config", type=Path)
    parser.add_argument("--backend", choices=backends.names)
    parser.add_argument("--calibration-path", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--uncalibrated", action="store_true", help="Read no calibration.")
    parser.add_argument(
        "--board", nargs=2, metavar=("CAMERA", "ARM"), help="Give the twin the calibration board."
    )
    flags = parser.parse_args()

    def load() -> Backend:
        file = backends.read(flags.robot_config)
        if flags.robot_config and flags.backend != "twin":
            files = flags.robot_config, flags.calibration_path
            rig = backends.open_rig(
                flags.backend or "franky", *files, calibrated=not flags.uncalibrated
            )
            with contextlib.ExitStack() as undo:
                undo.callback(rig.close)
                backend = real(rig, file, flags.task_id).backend()
                undo.pop_all()
            return backend
        if flags.backend not in (None, "twin"):
            raise BadInput(f"--backend {flags.backend} needs --robot-config.")
        require_extra()
        select_backend(flags.cuda_device)
        simulation = backends.twin(file)
        if flags.board:
            from robots._shared.calibration.twin_board import with_board

            simulation = with_board(simulation, file, *flags.board)
        return twin(simulation, file, flags.task_id, flags.seed).backend()

    run_service(flags, load)
