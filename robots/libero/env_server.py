"""The LIBERO env process: `python -m robots.libero.env_server --suite S --task N --seed K`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from robots._shared.refusals import check_episode
from robots._shared.simulation.graphics import select_backend
from robots.libero import rpent_methods
from robots.libero.robot import LiberoRobot
from robots.libero.scene import Scene
from robots.libero.tasks import task_files
from rpent.rpc.program import Backend, run_service, service_parser
from rpent.rpc.remote_robot import robot_methods


class LiberoEnv:
    """LIBERO's env service. It keeps the compiled scene when only the seed changes."""

    robot: LiberoRobot

    def __init__(self, *, stock_stepping: bool = False) -> None:
        self._stock_stepping = stock_stepping
        self._scene: Scene | None = None
        self._meta: dict[str, Any] = {}

    def load(self, suite: str, task: int, seed: int, max_episode_steps: int) -> None:
        """Begin a new episode. One that is refused leaves the present episode as it is."""
        check_episode(seed, max_episode_steps)
        if self._scene is None or (suite, task) != (self._meta["suite"], self._meta["task"]):
            files = task_files(suite, task)
            self.close()
            # Cache only the first scene, or a sweep would write all of its scenes to disk.
            self._scene = Scene(files, stock_stepping=self._stock_stepping, cached=not self._meta)
        self._meta = {"suite": suite, "task": task, "seed": seed}
        self._meta["max_episode_steps"] = max_episode_steps
        self._scene.reset(seed)
        self.robot = LiberoRobot(self._scene, max_episode_steps)

    def close(self) -> None:
        if self._scene is not None:
            self._scene.close()
            self._scene = None

    def methods(self) -> dict[str, Callable[..., Any]]:
        return {
            **robot_methods(lambda: self.robot),
            **{name: partial(self._with_robot, f) for name, f in rpent_methods.METHODS.items()},
            "env.get_env_meta": lambda: self._meta,
            "env.load": self.load,
            "env.reset": self._reset,
        }

    def _with_robot(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return method(self.robot, *args, **kwargs)

    def _reset(self) -> list[Any]:
        self.load(**self._meta)
        return [rpent_methods.observation(self.robot), {}]


def main() -> None:
    parser = service_parser("The LIBERO simulator, served over RPC.")
    parser.add_argument("--suite", required=True)
    parser.add_argument("--task", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--max-episode-steps", type=int, default=10_000)
    parser.add_argument("--stock-stepping", action="store_true", help="use robosuite's own loop")
    flags = parser.parse_args()

    def load() -> Backend:
        select_backend(flags.cuda_device)
        env = LiberoEnv(stock_stepping=flags.stock_stepping)
        env.load(flags.suite, flags.task, flags.seed, flags.max_episode_steps)
        return Backend(env.methods(), close=env.close)

    run_service(flags, load)


if __name__ == "__main__":
    main()
