"""The gantry's env process: a probe that moves in x, y and z over a table, under one camera."""

from collections.abc import Mapping, Sequence

import numpy as np

from rpent import (
    ArmInfo,
    ArmState,
    Backend,
    BadInput,
    Frame,
    Pose,
    RobotInfo,
    RobotState,
    Setpoint,
    robot_methods,
    run_service,
    service_parser,
)
from rpent.geometry.camera import pinhole
from rpent.geometry.pose import DOWN
from rpent.geometry.vectors import Array, capped, length

LIMITS = ArmInfo(low=[-0.3, -0.3, 0.0], high=[0.3, 0.3, 0.3], shoulder=[0, 0, 0], reach=0.6)
STEP_M = 0.01
BUTTON_RADIUS_M = 0.03
CAMERA_HEIGHT_M = 0.8
IMAGE_SIZE = 256


class Gantry:
    """Implements `rpent.robot.Robot`. The button's place leaves it only as pixels."""

    def __init__(self, seed: int) -> None:
        self._button = np.random.default_rng(seed).uniform(-0.2, 0.2, 2)
        self._tip = np.array([0.0, 0.0, 0.2])
        self._pressed = False
        self._actions: list[list[float]] = []

    def info(self) -> RobotInfo:
        arms = {"probe": LIMITS}
        return RobotInfo("press the red button", arms, ["top"], tick_s=0.05, senses_force=False)

    def state(self, action: list[float] | None = None) -> RobotState:
        arms = {"probe": ArmState(Pose(self._tip, DOWN), opening=0.0)}
        return RobotState(arms, {"tip": self._tip.tolist()}, self._pressed, action=action)

    def tick(self, setpoints: Mapping[str, Setpoint]) -> RobotState:
        goal = setpoints["probe"].pose.position if "probe" in setpoints else self._tip
        return self.act(goal - self._tip)

    def act(self, action: Array) -> RobotState:
        """The native action is a displacement in metres. Every motion meets its limits here."""
        if action.shape != (3,) or not np.isfinite(action).all():
            raise BadInput(f"A gantry action is 3 finite numbers, not {action.tolist()}.")
        self._tip = np.clip(self._tip + capped(action, STEP_M), LIMITS.low, LIMITS.high)
        over = length(self._tip[:2] - self._button) < BUTTON_RADIUS_M
        self._pressed |= bool(over and self._tip[2] < 0.005)
        self._actions.append(action.tolist())
        return self.state(self._actions[-1])

    def halt(self) -> None:
        """This gantry moves only when it is stepped. A real one would brake here."""

    def capture(self, cameras: Sequence[str]) -> dict[str, Frame]:
        cam2world = np.eye(4)
        cam2world[:3, :3], cam2world[2, 3] = DOWN, CAMERA_HEIGHT_M
        rgb = np.full((IMAGE_SIZE, IMAGE_SIZE, 3), 200, np.uint8)
        depth = np.full(rgb.shape[:2], CAMERA_HEIGHT_M, np.float32)
        frame = Frame(rgb, depth, pinhole(IMAGE_SIZE, IMAGE_SIZE, 0.8), cam2world)
        table = frame.points[..., :2]
        rgb[np.linalg.norm(table - self._button, axis=-1) < BUTTON_RADIUS_M] = (220, 30, 30)
        rgb[np.linalg.norm(table - self._tip[:2], axis=-1) < 0.008] = (40, 40, 40)
        return dict.fromkeys(cameras, frame)

    def actions(self) -> list[list[float]]:
        return self._actions


def main() -> None:
    parser = service_parser("The gantry, served over RPC.")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()

    def load() -> Backend:
        gantry = Gantry(flags.seed)
        meta = {"env.get_env_meta": lambda: {"seed": flags.seed}}
        return Backend(robot_methods(lambda: gantry) | meta)

    run_service(flags, load)


if __name__ == "__main__":
    main()
