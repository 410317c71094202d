"""Gives each camera of a cell its calibration, in the world frame."""

from __future__ import annotations

import logging
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from robots._shared.calibration import frames
from robots._shared.calibration.formats import Calibration, read_calibrations
from robots._shared.calibration.roles import roles_of
from robots._shared.cell.cell_file import CellFile
from robots._shared.cell.robot_file import RobotFile
from rpent.errors import BadInput
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array

DEFAULT_PATH = Path("~/.ros/easy_handeye/hand_eye_calibration.json")

_WIDEST_VIEW_RAD = math.radians(45)

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Mount:
    """A camera's calibrated pose: fixed in the world, or carried by an arm's hand."""

    pose: Pose
    """The colour optical frame, in the world or on the hand of `arm`."""
    arm: str | None = None
    by_flange: bool = False
    """Whether `pose` is relative to a Franka Hand on the flange, and not to Desk's end effector."""
    lens_offset: Pose | None = None
    """The assumed pose of the colour lens from the depth origin, if `pose` depends on one."""

    def with_lens_offset(self, measured: Pose) -> Mount:
        """The mount with a camera's own factory calibration in place of the assumed offset."""
        if self.lens_offset is None:
            return self
        origin = self.pose.carrying(self.lens_offset.inverse)
        return replace(self, pose=origin.carrying(measured), lens_offset=measured)

    def cam2world(self, hands: Mapping[str, Pose]) -> Array:
        """(4, 4), given each hand's pose in the world."""
        pose = self.pose if self.arm is None else hands[self.arm].carrying(self.pose)
        return pose.matrix


def read_mounts(
    robot_config: Path | None, calibration_path: Path | None, kind: type[CellFile] = RobotFile
) -> dict[str, Mount]:
    """A mount for every camera that is fixed or has depth, and for any other that is calibrated.

    `calibration_path` comes first, then the files that the robot file names. With neither, the
    default path is read. `kind` is the robot file's.
    """
    file = kind.read(robot_config)
    roles = roles_of(file)
    if calibration_path is None and not roles.files:
        calibration_path = _default_path()
    found = assign(file, read_calibrations(calibration_path)) if calibration_path else {}
    for camera, name in roles.named_files().items():
        if camera not in found:
            found[camera] = _only(camera, file, read_calibrations(named_path(robot_config, name)))
    for camera, device in file.cameras.devices().items():
        role = roles.cameras[camera]
        if camera not in found and (role.arm is None or device.type == "realsense"):
            raise BadInput(
                f"The {camera} camera has no calibration. Name its file in the robot file, as "
                f"perception.calibration.{role.key}, or give a --calibration-path that has it. "
                "`rpent calibration run` makes one."
            )
    return {camera: mount(file, camera, calibration) for camera, calibration in found.items()}


def named_path(robot_config: Path | None, name: str) -> Path:
    """The path of a file under `perception.calibration`."""
    return (robot_config or Path()).parent / Path(name).expanduser()


def assign(file: CellFile, calibrations: list[Calibration]) -> dict[str, Calibration]:
    """The calibrations by the camera that each is for."""
    found: dict[str, Calibration] = {}
    for calibration in calibrations:
        camera = _camera_of(file, calibration)
        if camera in found:
            raise BadInput(f"The {camera} camera has two: {found[camera]} and {calibration}.")
        found[camera] = calibration
    return found


def mount(file: CellFile, camera: str, calibration: Calibration) -> Mount:
    record, device = calibration.record, file.cameras.devices().get(camera)
    if device and record.serial_number and record.serial_number != device.serial:
        raise BadInput(
            f"{calibration}: serial_number is {record.serial_number}, and the robot file's "
            f"{camera} camera is {device.serial}. Calibrate the camera that is in the cell."
        )
    carrier = roles_of(file).cameras[camera].arm
    if record.on_hand != bool(carrier):
        kinds = ("is fixed", "on a hand") if record.on_hand else ("is on a hand", "that is fixed")
        raise BadInput(f"The {camera} camera {kinds[0]}, and {calibration} is for one {kinds[1]}.")
    if calibration.lens_offset and device and device.type != "realsense":
        raise BadInput(
            f"{calibration}: tracking_base_frame is {record.frames.tracking_base_frame}, and the "
            f"{camera} camera is no RealSense. Calibrate its optical frame."
        )
    if carrier:
        return _on_hand(carrier, calibration)
    named = (base for arm, base in file.bases().items() if arm in record.parent_frame.lower())
    base = next(named, Pose(np.zeros(3), np.eye(3)))
    pose = base.carrying(calibration.pose)
    if not _faces_workspace(file, pose):
        raise BadInput(
            f"{calibration}: the {camera} camera would look away from every workspace box. "
            "The file must give the camera in the base frame, not the base in the camera's."
        )
    return Mount(pose, lens_offset=calibration.lens_offset)


def _on_hand(arm: str, calibration: Calibration) -> Mount:
    name, pose = calibration.record.parent_frame, calibration.pose
    if effector := frames.flange_frame(name):
        return Mount(effector.carrying(pose), arm, True, calibration.lens_offset)
    if frames.is_other_link(name):
        raise BadInput(
            f"{calibration}: robot_effector_frame is {name}, whose place on the hand is not "
            "known. Calibrate against the flange (link8) or the end effector."
        )
    if not frames.is_end_effector(name):
        log.warning(
            "%s: %s is taken to be the end effector that is set in Desk.", calibration, name
        )
    return Mount(pose, arm, False, calibration.lens_offset)


def _default_path() -> Path:
    if not (path := DEFAULT_PATH.expanduser()).exists():
        raise BadInput(
            f"The cameras need a calibration, and there is none at {path}. Give "
            "--calibration-path, or name the files under perception.calibration in the robot file. "
            "`rpent calibration run` makes them."
        )
    return path


def _only(camera: str, file: CellFile, calibrations: list[Calibration]) -> Calibration:
    if len(calibrations) == 1 and calibrations[0].key is None:
        return calibrations[0]
    if (found := assign(file, calibrations).get(camera)) is None:
        raise BadInput(f"{calibrations[0].path} has no calibration of the {camera} camera.")
    return found


def _camera_of(file: CellFile, calibration: Calibration) -> str:
    roles, path, record = roles_of(file), calibration.path, calibration.record
    if calibration.key:
        return roles.camera_of(calibration.key, path)
    for camera, name in roles.named_files().items():
        if Path(name).name == path.name:
            return camera
    names = (
        f"{path.stem} {record.frames.tracking_base_frame} {record.parent_frame * record.on_hand}"
    )
    alike = {name: role for name, role in roles.cameras.items() if bool(role.arm) == record.on_hand}
    fitting = [camera for camera, role in alike.items() if re.search(role.clue, names, re.I)]
    if len(fitting) != 1:
        raise BadInput(
            f"{path} does not say which camera it is for. Name it in the robot file, under "
            f"perception.calibration, as {' or '.join(role.key for role in alike.values())}."
        )
    return fitting[0]


def _faces_workspace(file: CellFile, camera: Pose) -> bool:
    for box in file.boxes().values():
        spans = np.linspace(*box.world_bounds(), 5).T
        seen = camera.to_local(np.stack(np.meshgrid(*spans), axis=-1).reshape(-1, 3))
        if (seen[:, 2] > math.cos(_WIDEST_VIEW_RAD) * np.linalg.norm(seen, axis=1)).any():
            return True
    return False
