"""Checks that a robot file is complete enough to drive hardware. The twin needs none of this."""

from __future__ import annotations

from robots._shared.cell.cell_file import CellFile
from robots._shared.cell.devices import ArmDevice, RemoteController, key_of
from rpent.errors import BadInput
from rpent.files.jsonfiles import read_text
from rpent.rpc.access import is_loopback

_SHORTEST_TOKEN = 16


def check_site(file: CellFile) -> None:
    """Raise `BadInput` unless the file describes every device. It opens none of them."""
    arms, cameras = file.robot.by_arm(), file.cameras.devices()
    for name, device in arms.items():
        check_arm(name, device)
    for name in file.cameras.inline():
        if name not in cameras:
            raise BadInput(
                f"cameras.agent_observation.inline_cameras has {name}, for which the robot file "
                f"gives no device. It gives: {', '.join(cameras) or 'none'}."
            )
    if not cameras:
        raise BadInput("The robot file gives no camera. Add one under cameras.perception.d455.")
    rehearsal = all(is_loopback(device.ip) for device in arms.values())
    for name, camera in cameras.items():
        if camera.recording and not (rehearsal and camera.type == "realsense"):
            raise BadInput(
                f"The {name} camera has a recording. One may stand in only for a RealSense, and "
                "only beside simulated arms, whose ip is a loopback address."
            )


def check_arm(name: str, device: ArmDevice) -> None:
    if device.is_placeholder():
        raise BadInput(
            f"{key_of(name, 'ip')} is {device.ip}, the example's placeholder. Give the arm's "
            "address, or add --backend twin to try the file's layout and limits on the twin."
        )
    if device.gripper.type == "robotiq" and not device.gripper.connection:
        raise BadInput(
            f"{key_of(name, 'gripper.connection')} is missing. Give the Robotiq's serial port, "
            "such as /dev/serial/by-id/usb-FTDI_..."
        )


def check_arms_apart(file: CellFile) -> None:
    """Refuse arms with the same IP address, unless one is on a computer of its own."""
    left, right = file.robot.by_arm().values()
    if left.ip == right.ip and left.controller is None and right.controller is None:
        raise BadInput(
            f"Both arms have the ip {left.ip}. If one is wired to another computer, give its "
            "robot.arms.ARM.controller, or use --backend rlinf."
        )


def read_token(controller: RemoteController) -> str:
    token = read_text(controller.token_file).strip()
    if len(token) < _SHORTEST_TOKEN:
        raise BadInput(
            f"{controller.token_file} must hold a random token of {_SHORTEST_TOKEN} characters or "
            "more. `openssl rand -hex 24` makes one."
        )
    return token
