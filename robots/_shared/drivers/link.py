"""The env process's connection to one arm's controller, be that a child process or remote."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from robots._shared.cell.cell_file import CellFile
from robots._shared.cell.devices import key_of
from robots._shared.cell.site import read_token
from robots._shared.drivers.report import ArmReport
from rpent.errors import BadInput, Fault
from rpent.rpc.client import RpcClient
from rpent.rpc.directory import state_dir
from rpent.rpc.endpoint import Endpoint
from rpent.rpc.service import Service

_MODULE = "robots._shared.drivers.controller"
_REPLY_MARGIN_S = 0.3
_SLOW_CALL_TIMEOUT_S = 25.0


class ArmLink:
    """A client of one arm's controller. Any thread may call. If the controller stops answering,
    `read` gives its last report, with a fault and a growing age, until `recover`."""

    def __init__(self, arm: str, file: CellFile, path: Path) -> None:
        self._arm, self._path = arm, path
        device = file.robot.by_arm()[arm]
        self._remote, self._named_model = device.controller, device.model
        self.where = self._remote.endpoint if self._remote else "this computer"
        self._timeout_s = file.safety.max_state_age_s + _REPLY_MARGIN_S
        self._service: Service | None = None
        self.lost: str | None = None
        self._open()

    def read(self) -> ArmReport:
        return self._exchange("arm.read")

    def aim(self, joints: list[float] | None, opening: float | None) -> ArmReport:
        return self._exchange("arm.aim", joints, opening)

    def stop(self) -> ArmReport:
        return self._exchange("arm.stop")

    def recover(self) -> ArmReport:
        if self.lost:
            self.close()
            self._open()
        return self._call("arm.recover", timeout_s=_SLOW_CALL_TIMEOUT_S)

    def home(self) -> ArmReport:
        return self._call("arm.home", timeout_s=_SLOW_CALL_TIMEOUT_S)

    def close(self) -> None:
        self._client.close()
        if self._service is not None:
            self._service.stop()

    def _open(self) -> None:
        with self._connecting() as self._client, contextlib.ExitStack() as undo:
            undo.callback(self.close)
            about = self._ask("arm.about", timeout_s=_SLOW_CALL_TIMEOUT_S)
            if about["arm"] != self._arm:
                raise BadInput(
                    f"{key_of(self._arm, 'controller')} is {self._client.endpoint}, which drives "
                    f"the {about['arm']} arm. Start it with --arm {self._arm}."
                )
            self.version: str = about["franky"]
            self.model: str | None = about.get("model") or self._named_model
            """What the arm says it is, or else what the robot file says."""
            if self._named_model not in (None, self.model):
                raise BadInput(
                    f"{key_of(self._arm, 'model')} is {self._named_model}, and the {self._arm} "
                    f"arm says it is {self.model}. Their joints' ranges differ. Mend the file."
                )
            self._call("arm.read", timeout_s=_SLOW_CALL_TIMEOUT_S)
            undo.pop_all()
        self.lost = None

    @contextlib.contextmanager
    def _connecting(self) -> Iterator[RpcClient]:
        """Connect to the controller, or start it. One started here ends if the block fails."""
        name = f"{self._arm} arm's controller"
        if self._remote is not None:
            endpoint = Endpoint.parse(self._remote.endpoint)
            client = RpcClient(name, endpoint, read_token(self._remote))
            client.handshake()
            yield client
            return
        flags = [f"--robot-config={self._path}", f"--arm={self._arm}"]
        state_dir().mkdir(parents=True, exist_ok=True)
        self._service = Service(name, _MODULE, flags, state_dir() / f"{self._arm}_controller.log")
        with contextlib.ExitStack() as undo:
            undo.callback(self._service.stop)
            yield self._service.connect()
            undo.pop_all()

    def _exchange(self, method: str, *args: Any) -> ArmReport:
        if not self.lost:
            try:
                return self._call(method, *args, timeout_s=self._timeout_s)
            except (Fault, BadInput) as error:
                self.lost = f"{error} The arm goes no farther than its last target."
        report, received_at = self._last
        age_s = report.age_s + time.monotonic() - received_at
        return replace(report, age_s=age_s, arm_fault=self.lost)

    def _call(self, method: str, *args: Any, timeout_s: float) -> ArmReport:
        report = ArmReport(**self._ask(method, *args, timeout_s=timeout_s))
        self._last = report, time.monotonic()
        return report

    def _ask(self, method: str, *args: Any, timeout_s: float) -> Any:
        return self._client.call(method, *args, timeout_s=timeout_s, watch=False)
