"""The cameras that a kind of cell can have, and the names that calibration files give them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from robots._shared.cell.cell_file import CellFile
from robots._shared.cell.names import ARMS, EXTERNAL, SINGLE_ARM, WRIST
from robots._shared.cell.robot_file import RobotFile
from robots._shared.cell.single_arm_file import SingleArmFile
from rpent.errors import BadInput


@dataclass(frozen=True)
class Role:
    """One place for a camera in a cell."""

    key: str
    """Its usual key under `perception.calibration`."""
    clue: str = ""
    """A pattern that tells its file by the names in it, where the file has no key."""
    arm: str | None = None
    """The arm that carries it, unless it is fixed."""


@dataclass(frozen=True)
class Roles:
    """A cell's roles by camera, and the calibration files that its robot file names."""

    cameras: Mapping[str, Role]
    files: Mapping[str, str]
    """The robot file's `perception.calibration`."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """The camera of each key that the robot file defines."""

    def camera_of(self, key: str, where: object) -> str:
        if (camera := self.aliases.get(key, key.removesuffix("_camera"))) not in self.cameras:
            keys = ", ".join(role.key for role in self.cameras.values())
            raise BadInput(f"{where}: {key} is not one of {keys}.")
        return camera

    def named_files(self) -> dict[str, str]:
        """`files` by camera."""
        return {self.camera_of(key, "perception.calibration"): v for key, v in self.files.items()}


def roles_of(file: CellFile) -> Roles:
    if isinstance(file, SingleArmFile):
        cameras = {EXTERNAL: Role(EXTERNAL), WRIST: Role(WRIST, arm=SINGLE_ARM)}
        return Roles(cameras, {str(key): v for key, v in file.perception.calibration.items()})
    assert isinstance(file, RobotFile)
    cameras = {"d455": Role("d455_camera", "d455"), "base": Role("base_camera", "third|base_cam")}
    cameras |= {f"{arm}_wrist": Role(f"{arm}_wrist_camera", arm, arm) for arm in ARMS}
    aliases = {
        view.calibration_key: name for name, view in file.perception.projection_views.items()
    }
    return Roles(cameras, file.perception.calibration, aliases)
