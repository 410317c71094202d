"""One arm's controller process, which owns that arm and its gripper.

The env process starts one for each arm. On an arm's own computer, run
`python -m robots._shared.drivers.controller --robot-config FILE --arm right`. A cell of one
arm needs no `--arm`.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robots._shared.cell.cell_file import CellFile
from robots._shared.cell.devices import ArmDevice, Control, key_of
from robots._shared.cell.robot_file import RobotFile
from robots._shared.cell.single_arm_file import SingleArmFile
from robots._shared.cell.site import check_arm, read_token
from robots._shared.drivers.gripper import Gripper, GripperMonitor, home_command
from robots._shared.refusals import check_names
from rpent.errors import BadInput, Fault, RpentError, missing_extra
from rpent.files.yamlfiles import load_yaml
from rpent.geometry.vectors import vector
from rpent.rpc.access import SERVICE_TOKEN_VARIABLE
from rpent.rpc.endpoint import Endpoint
from rpent.rpc.program import Backend, run_service, service_parser
from rpent.rpc.server import Methods

if TYPE_CHECKING:
    from robots._shared.drivers.franky_arm import FrankaArm


class Controller:
    """Serves one arm and its gripper as the `arm.*` RPC methods."""

    def __init__(self, name: str, device: ArmDevice, arm: FrankaArm) -> None:
        self._about = {"arm": name, "franky": metadata.version("franky-control")}
        if arm.model:
            self._about["model"] = arm.model
        self._arm = arm
        try:
            gripper = _connect_gripper(name, device)
        except Fault as fault:
            self._arm.close()
            raise Fault(f"The {name} gripper {fault}") from fault
        self._fingers = GripperMonitor(name, gripper, lambda: self._arm.report().clock_s)

    def backend(self) -> Backend:
        """The RPC methods. Those of a control step or a stop return at once, with a report."""
        immediate: Methods = {
            "arm.about": lambda: self._about,
            "arm.read": self.read,
            "arm.aim": self.aim,
            "arm.stop": self.stop,
        }
        return Backend({"arm.recover": self.recover, "arm.home": self.home}, immediate, self.close)

    def read(self) -> dict[str, Any]:
        report, fingers = self._arm.report(), self._fingers
        # `gripping` is read before the gap, so a finished command always comes with its result.
        whole = replace(
            report,
            gripping=fingers.busy,
            gripper_fault=fingers.fault,
            opening=fingers.opening,
            max_opening=fingers.gripper.max_opening,
        )
        return vars(whole)

    def aim(self, joints: Sequence[float] | None, opening: float | None) -> dict[str, Any]:
        """Send a target. None leaves that part as it is. After a fault nothing moves."""
        if not (self._arm.report().fault or self._fingers.fault):
            if joints is not None:
                self._arm.aim(vector(joints))
            if opening is not None:
                self._fingers.command(opening)
        return self.read()

    def stop(self) -> dict[str, Any]:
        self._arm.stop()
        return self.read()

    def recover(self) -> dict[str, Any]:
        self._arm.recover()
        self._fingers.recover()
        return self.read()

    def home(self) -> dict[str, Any]:
        self._fingers.home()
        return self.read()

    def close(self) -> None:
        self._fingers.close()
        self._arm.close()


def _connect(name: str, device: ArmDevice, control: Control) -> Controller:
    try:
        from robots._shared.drivers.franky_arm import FrankaArm
    except ModuleNotFoundError:
        raise missing_extra("hardware", "An arm's controller") from None
    return Controller(name, device, FrankaArm(name, device.ip, control))


def _connect_gripper(name: str, device: ArmDevice) -> Gripper:
    from robots._shared.drivers.franka_hand import FrankaHand
    from robots._shared.drivers.robotiq import Robotiq

    gripper, advice = device.gripper, home_command(name)
    if gripper.type == "franka":
        return FrankaHand(device.ip, gripper.force, advice)
    return Robotiq(str(gripper.connection), gripper.stroke_m, gripper.force, advice)


def main() -> None:
    parser = service_parser("One Franka arm and its gripper, served over RPC.")
    parser.add_argument("--robot-config", type=Path, required=True)
    parser.add_argument("--arm", help="left or right, in a cell of two arms")
    flags = parser.parse_args()
    try:
        file = _read(flags.robot_config.expanduser())
        if flags.arm is None:
            flags.arm, *others = file.bases()
            if others:
                raise BadInput(f"Give --arm: {' or '.join(file.bases())}.")
        check_names("--arm", [flags.arm], file.bases())
        device = file.robot.by_arm()[flags.arm]
        check_arm(flags.arm, device)
        if not flags.token_stdin:
            _listen_as_the_file_says(flags, device)
    except RpentError as error:
        parser.exit(error.exit_status, f"{error}\n")
    run_service(flags, lambda: _connect(flags.arm, device, file.robot.control).backend())


def _read(path: Path) -> CellFile:
    """The robot file of two arms or of one, whichever it is."""
    robot = load_yaml(path).get("robot")
    return (RobotFile if isinstance(robot, dict) and "arms" in robot else SingleArmFile).read(path)


def _listen_as_the_file_says(flags: Any, device: ArmDevice) -> None:
    """Take the address and token from the file. With no safety layer here, a token is required."""
    if device.controller is None:
        raise BadInput(
            f"{flags.robot_config} has no {key_of(flags.arm, 'controller')}, so the server starts "
            "this controller itself. To run it here, give that section an endpoint and token_file."
        )
    endpoint = Endpoint.parse(device.controller.endpoint)
    flags.transport, flags.host, flags.port = endpoint.transport, endpoint.host, endpoint.port
    os.environ[SERVICE_TOKEN_VARIABLE] = read_token(device.controller)


if __name__ == "__main__":
    main()
