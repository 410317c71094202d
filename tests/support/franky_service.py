"""The env process on the real drivers, with methods to begin anew and to freeze a camera."""

from pathlib import Path

from robots._shared.cameras.realsense import RealSense
from robots.dual_franka.backends import open_rig
from robots.dual_franka.env_server import Cell
from robots.dual_franka.hardware import cameras
from robots.dual_franka.robot_file import RobotFile
from rpent.rpc.program import run_service, service_parser
from tests.support.franky_cell import BACKEND


class PausableRealSense(RealSense):
    def __init__(self, *args):
        super().__init__(*args)
        PausableRealSense.playback = self.pipeline.get_active_profile().get_device().as_playback()


def load(path):
    cameras.RealSense = PausableRealSense
    rig = open_rig(BACKEND, path, None)
    cell = Cell(rig, RobotFile.read(path), task_id=0)
    backend = cell.backend()

    def begin(task_id, *_):
        cell.robot.clear_stop()
        cell.robot.guard.close()
        cell._begin(task_id)

    backend.methods["test.begin"] = begin
    backend.immediate |= {
        "test.freeze_camera": lambda: PausableRealSense.playback.pause(),
        "test.camera_age": lambda: rig.camera_ages()["d455"],
        "test.left_controller": lambda: rig.links["left"]._service.process.pid,
    }
    return backend


if __name__ == "__main__":
    parser = service_parser(__doc__)
    parser.add_argument("robot_config", type=Path)
    flags = parser.parse_args()
    run_service(flags, lambda: load(flags.robot_config))
