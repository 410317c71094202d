"""The RoboCasa env process: `python -m robots.robocasa.env_server --task-name T --seed K`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from robots._shared.refusals import check_episode
from robots._shared.simulation.graphics import select_backend
from robots.robocasa.names import IMAGE_SIZE, STAND_IN
from robots.robocasa.robot import MobilePanda
from robots.robocasa.scene import close_task, open_task
from rpent.geometry.vectors import vector
from rpent.rpc.program import Backend, run_service, service_parser
from rpent.rpc.remote_robot import robot_methods, state_to_wire


class RoboCasaEnv:
    """RoboCasa's env service, which runs one episode at a time."""

    robot: MobilePanda

    def __init__(self, scene_size: int = IMAGE_SIZE) -> None:
        self._scene_size = scene_size
        self._env: Any = None
        self._meta: dict[str, Any] = {}

    def load(self, task_name: str, split: str, seed: int, max_episode_steps: int) -> None:
        """Begin a new episode. A kitchen is built anew, since the seed chooses its layout."""
        check_episode(seed, max_episode_steps)
        if task_name == STAND_IN == self._meta.get("task_name"):
            self._env.begin(seed)
        else:
            self.close()
            self._env = open_task(task_name, split, seed)
        self._meta = {"task_name": task_name, "split": split, "seed": seed}
        self._meta["max_episode_steps"] = max_episode_steps
        self.robot = MobilePanda(self._env, max_episode_steps, self._scene_size)

    def close(self) -> None:
        if self._env is not None:
            vars(self).pop("robot", None)
            env, self._env, self._meta = self._env, None, {}
            close_task(env)

    def methods(self) -> dict[str, Callable[..., Any]]:
        return {
            **robot_methods(lambda: self.robot),
            "robot.drive": lambda speeds, opening: state_to_wire(
                self.robot.drive(vector(speeds), opening)
            ),
            "robot.perform": lambda action: state_to_wire(self.robot.perform(vector(action))),
            "robot.observe": lambda: self.robot.observe(),
            "env.get_env_meta": lambda: self._meta,
            "env.load": self.load,
        }


def main() -> None:
    parser = service_parser("The RoboCasa simulator, served over RPC.")
    parser.add_argument("--task-name", required=True)
    parser.add_argument("--split", default="target")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--max-episode-steps", type=int, default=10_000)
    parser.add_argument("--hi-res", type=int, default=0, help="the scene camera's size in pixels")
    flags = parser.parse_args()

    def load() -> Backend:
        select_backend(flags.cuda_device)
        env = RoboCasaEnv(flags.hi_res or IMAGE_SIZE)
        env.load(flags.task_name, flags.split, flags.seed, flags.max_episode_steps)
        return Backend(env.methods(), close=env.close)

    run_service(flags, load)


if __name__ == "__main__":
    main()
