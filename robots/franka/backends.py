"""The single Franka's backends: the twin and franky."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from robots._shared.franka.backends import Backends

if TYPE_CHECKING:
    from robots._shared.calibration.mounts import Mount
    from robots._shared.cell.cell_file import CellFile
    from robots._shared.cell.single_arm_file import SingleArmFile
    from robots._shared.franka_twin.rig import Twin


class SingleBackends(Backends):
    """Opens a cell of one arm."""

    def read(self, robot_config: Path | None) -> SingleArmFile:
        from robots._shared.cell.single_arm_file import SingleArmFile

        return SingleArmFile.read(robot_config)

    def read_mounts(self, robot_config: Path, calibration_path: Path | None) -> dict[str, Mount]:
        from robots._shared.calibration.mounts import read_mounts
        from robots._shared.cell.single_arm_file import SingleArmFile

        return read_mounts(robot_config, calibration_path, SingleArmFile)

    def twin(self, file: CellFile) -> Twin:
        from robots._shared.franka_twin.rig import Twin
        from robots._shared.franka_twin.tabletop import Tabletop

        return Twin(file, Tabletop())


BACKENDS = SingleBackends()
