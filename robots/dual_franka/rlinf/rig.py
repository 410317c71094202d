"""Two arms under RLinf as a `Rig`. They follow the poses that the safety layer has checked."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from robots._shared.cameras.camera_set import CameraSet
from robots._shared.cell.names import ARMS
from robots._shared.cell.robot_file import RobotFile
from robots._shared.drivers.franky_rig import FrankyRig
from robots._shared.drivers.link import ArmLink
from robots._shared.drivers.report import ArmReport
from robots._shared.drivers.rig import Target
from robots._shared.guarded.actions import to_place
from robots.dual_franka.rlinf import NODE_OF, PYTHON_VARIABLE, missing_environment
from rpent.errors import Fault
from rpent.installation import stack_python
from rpent.rpc.client import RpcClient
from rpent.rpc.directory import state_dir
from rpent.rpc.service import Service

_STEP_TIMEOUT_S = 2.0
# Added to our timeouts, so that the worker times out first and can name the silent controller.
_RELAY_S = 0.5


class Worker:
    """Starts RLinf's env worker, which connects to both arms and moves nothing."""

    def __init__(self, file: RobotFile, path: Path) -> None:
        self._file, self._path = file, path
        if not (python := os.environ.get(PYTHON_VARIABLE) or stack_python("rlinf")):
            raise missing_environment()
        state_dir().mkdir(parents=True, exist_ok=True)
        module, flags = "robots.dual_franka.rlinf.worker", [f"--robot-config={path}"]
        self._service = Service("RLinf", module, flags, state_dir() / "rlinf.log", python)
        with contextlib.ExitStack() as undo:
            undo.callback(self.close)
            self.client = self._service.connect()
            about = self.client.call("rlinf.about")
            undo.pop_all()
        self.cluster: str = about["cluster"]
        self.versions: Mapping[str, str] = about["versions"]

    def link_to(self, arm: str) -> ArmLink:
        return _RelayedLink(self.client, arm, self._file, self._path)

    def close(self) -> None:
        self._service.stop()


class _RelayedLink(ArmLink):
    """A link to a controller that is a Ray actor, relayed through the worker."""

    def __init__(self, worker: RpcClient, arm: str, file: RobotFile, path: Path) -> None:
        self._worker = worker
        super().__init__(arm, file, path)
        self.where = f"Ray node {NODE_OF[arm]}"

    def close(self) -> None:
        """Do nothing, since the worker outlives its links."""

    @contextlib.contextmanager
    def _connecting(self) -> Iterator[RpcClient]:
        yield self._worker

    def _ask(self, method: str, *args: Any, timeout_s: float) -> Any:
        call = (timeout_s, self._arm, method, *args)
        return super()._ask("rlinf.ask", *call, timeout_s=timeout_s + _RELAY_S)


class RlinfRig(FrankyRig):
    """A cell whose arms are driven by RLinf's controllers on a Ray cluster."""

    give = (0.006, 0.04)

    def __init__(self, file: RobotFile, path: Path, cameras: CameraSet) -> None:
        self._worker = Worker(file, path)
        super().__init__(file, self._worker.link_to, cameras)
        self.versions = {**self.versions, **self._worker.versions}

    def close(self) -> None:
        super().close()
        self._worker.close()

    def _send(self, targets: Mapping[str, Target]) -> dict[str, ArmReport]:
        """Send gaps and joints to each controller, and then poses through RLinf's env."""
        moving = []

        def prepare(arm: str) -> ArmReport:
            joints, opening = self._order(arm, targets[arm])
            if joints is not None and not targets[arm].by_joints:
                moving.append(arm)
                joints = None
            return self.links[arm].aim(joints, opening)

        self._check(reports := self._for_each(prepare))
        places = {arm: to_place(targets[arm].pose, self._bases[arm]) for arm in ARMS}
        try:
            self._worker.client.call("rlinf.step", places, moving, timeout_s=_STEP_TIMEOUT_S)
        except Fault:
            # RLinf's error does not name the controller that failed, so ask each one.
            self._check(self._reports())
            raise
        return reports
