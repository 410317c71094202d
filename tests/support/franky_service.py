"""The env process on the real drivers, with methods to begin anew and to freeze a camera."""

import importlib
from pathlib import Path

from robots._shared.cameras import camera_set as cameras
from robots._shared.cameras.realsense import RealSense
from rpent.rpc.program import run_service, service_parser
from tests.support.franky_cell import BACKEND
from tests.support.realsense import freeze


class KeptRealSense(RealSense):
    def __init__(self, *args):
        super().__init__(*args)
        KeptRealSense.newest = self


def load(path, robot):
    cameras.RealSense = KeptRealSense
    server = importlib.import_module(f"robots.{robot}.env_server")
    rig, file = server.BACKENDS.open_rig(BACKEND, path, None), server.BACKENDS.read(path)
    cell = server.Cell(rig, file, task_id=0)
    backend = cell.backend()

    def begin(task_id, *_):
        cell.robot.clear_stop()
        cell.robot.guard.close()
        cell._begin(task_id)

    def freeze_camera():
        limit_s = file.safety.max_camera_age_s
        freeze(KeptRealSense.newest, lambda: max(rig.camera_ages().values()), limit_s)

    backend.methods["test.begin"] = begin
    backend.immediate |= {
        "test.freeze_camera": freeze_camera,
        "test.controller": lambda arm: rig.links[arm]._service.process.pid,
    }
    return backend


if __name__ == "__main__":
    parser = service_parser(__doc__)
    parser.add_argument("robot_config", type=Path)
    parser.add_argument("--robot", default="dual_franka")
    flags = parser.parse_args()
    run_service(flags, lambda: load(flags.robot_config, flags.robot))
