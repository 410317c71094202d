"""A twin with the calibration board, a knocked camera and grainy images: `... ROBOT CAMERA ARM`."""

import importlib
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from robots._shared.calibration.twin_board import with_board
from robots._shared.safety.limits import Limits
from robots._shared.simulation.graphics import select_backend
from rpent.rpc.program import run_service, service_parser

KNOCK_M, KNOCK_DEGREES = 0.03, 4
BLUR_PIXELS, GRAIN_LEVELS = 0.6, 3


def load(robot, camera, arm):
    select_backend()
    server = importlib.import_module(f"robots.{robot}.env_server")
    # Hardware's watchdog of one second would make tests depend on the machine's load.
    file = server.BACKENDS.read(None).model_copy(update={"safety": Limits(watchdog_s=60)})
    twin = with_board(server.BACKENDS.twin(file), file, camera, arm)
    lens, capture, drive = twin.model.camera(camera), twin.capture, twin.drive
    built = lens.pos.copy(), Rotation.from_quat(lens.quat, scalar_first=True)
    random, path, push = np.random.default_rng(0), [], {}

    def grainy(frame):
        soft = gaussian_filter(frame.rgb.astype(float), [BLUR_PIXELS, BLUR_PIXELS, 0])
        rgb = random.normal(soft, GRAIN_LEVELS).clip(0, 255).round().astype(np.uint8)
        # What the twin knows must not reach the solver.
        return replace(frame, rgb=rgb, depth=None, cam2world=np.eye(4))

    def logged(targets):
        drive(targets)
        path.append(twin.read()[arm].pose.position.tolist())
        if len(path) == push.get("after"):
            twin.read()[arm].contacts[:] = 60

    def begin(seed, simulated=True, pushed_after=None):
        """Knock the camera, and return its true pose in the world and the hand's."""
        shift, turn = Rotation.random(2, seed).apply([1, 0, 0])
        knock = Rotation.from_rotvec(KNOCK_DEGREES * turn, degrees=True)
        lens.pos, lens.quat = (
            built[0] + KNOCK_M * shift,
            (knock * built[1]).as_quat(scalar_first=True),
        )
        twin.simulated = cell._meta["simulated"] = simulated
        cell.load(1, seed)
        path.clear()
        push["after"] = pushed_after
        return capture([camera])[camera].cam2world, twin.read()[arm].pose.matrix

    twin.capture = lambda names: {name: grainy(frame) for name, frame in capture(names).items()}
    twin.drive = logged
    cell = server.TwinCell(twin, file, 1, 0)
    backend = cell.backend()
    backend.methods |= {"test.begin": begin}
    backend.immediate |= {"test.path": lambda: list(path)}
    return backend


if __name__ == "__main__":
    parser = service_parser(__doc__)
    parser.add_argument("names", nargs=3)
    flags = parser.parse_args()
    run_service(flags, lambda: load(*flags.names))
