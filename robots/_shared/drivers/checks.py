"""What `rpent doctor` finds of a real cell's devices. It reads them, and moves nothing."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

import numpy as np

from robots._shared.arms.kinematics import Kinematics
from robots._shared.cameras.camera_set import open_stream
from robots._shared.cell.cell_file import CellFile
from robots._shared.cell.devices import CameraDevice
from robots._shared.checks import attempt
from robots._shared.drivers.link import ArmLink
from robots._shared.drivers.report import ArmReport
from rpent.errors import Fault, RpentError
from rpent.spec import Check


def arm_checks(file: CellFile, link_to: Callable[[str], ArmLink]) -> Iterator[Check]:
    for arm, device in file.robot.by_arm().items():
        try:
            with contextlib.closing(link_to(arm)) as link:
                report = link.read()
        except RpentError as error:
            yield Check(f"{arm} arm", False, str(error))
            continue
        model = link.model or "model unknown, taken for an fr3"
        about = f"{device.ip}, {model}, franky {link.version} on {link.where}"
        yield attempt(f"{arm} arm", _arm, file, arm, report, about)
        gap = f"{device.gripper.type}, open {report.opening:.3f} of {report.max_opening:.3f} m"
        yield Check(f"{arm} hand", not report.gripper_fault, report.gripper_fault or gap)


def camera_checks(file: CellFile) -> Iterator[Check]:
    """Check the cameras all streaming at once, since a USB port may have bandwidth for only one."""
    with contextlib.ExitStack() as streams:
        for name, device in file.cameras.devices().items():
            yield attempt(name, _camera, name, device, file.safety.max_camera_age_s, streams)


def _arm(file: CellFile, arm: str, report: ArmReport, about: str) -> str:
    if report.arm_fault:
        raise Fault(report.arm_fault)
    reading, box = report.reading(file.bases()[arm]), file.boxes()[arm]
    Kinematics(file.bases(), file.rest()).fit_hand(arm, reading)
    outside = ", outside its box" * bool(box.excess(reading.pose).any())
    return f"{about}; fingertips at {(reading.pose.position.round(3) + 0).tolist()}{outside}"


def _camera(name: str, device: CameraDevice, timeout_s: float, keep: contextlib.ExitStack) -> str:
    stream = keep.enter_context(contextlib.closing(open_stream(name, device)))
    picture, _ = stream.next_picture(timeout_s)
    rows, cols = picture.rgb.shape[:2]
    about = f"{device.type} {device.serial}{' (a recording)' * bool(device.recording)}"
    if picture.depth is None:
        return f"{about}, {cols}x{rows}"
    if not len(depths := picture.depth[picture.depth > 0]):
        raise Fault(f"The {name} camera measures no depth. Uncover it, or move it farther away.")
    share, median = len(depths) / (rows * cols), np.median(depths)
    return f"{about}, {cols}x{rows}; depth in {share:.0%} of it, median {median:.2f} m"
