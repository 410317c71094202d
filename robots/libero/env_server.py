"""The LIBERO env process: `python -m robots.libero.env_server --suite S --task N --seed K`."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from robots._shared.refusals import check_episode
from robots._shared.simulation.graphics import select_backend
from robots.libero import rpent_methods
from robots.libero.names import OWN_SUITE, SETTLING_STEPS
from robots.libero.robot import LiberoRobot
from robots.libero.scene import Scene
from robots.libero.tasks import files_for
from rpent.files.task_file import TaskFile
from rpent.heap import importing, reuse_freed_memory
from rpent.rpc.program import Backend, run_service, service_parser
from rpent.rpc.remote_robot import robot_methods

_USUAL = (("settling_steps", SETTLING_STEPS), ("wording", "file"), ("start", "stock"))


class LiberoEnv:
    """LIBERO's env service. It keeps the compiled scene when only the seed changes."""

    robot: LiberoRobot

    def __init__(self, *, stock_stepping: bool = False) -> None:
        self._stock_stepping = stock_stepping
        self._scene: Scene | None = None
        self._loaded: dict[str, Any] = {}

    def load(
        self,
        suite: str,
        task: int | str,
        seed: int,
        max_episode_steps: int,
        until_finish: bool = False,
        bddl_text: str | None = None,
        settling_steps: int = SETTLING_STEPS,
        wording: str = "file",
        start: str = "stock",
    ) -> None:
        """Begin a new episode. With `bddl_text`, the task is that, and `task` is its name.

        A task that does not exist leaves the present episode as it is.
        """
        check_episode(seed, max_episode_steps)
        which = {"suite": suite, "task": task, "bddl_text": bddl_text}
        which |= {"settling_steps": settling_steps, "wording": wording, "start": start}
        if self._scene is None or not which.items() <= self._loaded.items():
            files = files_for(which)
            self.close()
            # Cache only the first scene, or a sweep would write all of its scenes to disk.
            self._scene = Scene(files, stock_stepping=self._stock_stepping, cached=not self._loaded)
        episode = {"seed": seed, "max_episode_steps": max_episode_steps}
        self._loaded = which | episode | ({"until_finish": True} if until_finish else {})
        self._scene.reset(seed)
        self.robot = LiberoRobot(self._scene, max_episode_steps, until_finish=until_finish)

    def close(self) -> None:
        if self._scene is not None:
            self._scene.close()
            self._scene = None

    def methods(self) -> dict[str, Callable[..., Any]]:
        return {
            **robot_methods(lambda: self.robot),
            **{name: partial(self._with_robot, f) for name, f in rpent_methods.METHODS.items()},
            "env.get_env_meta": self._meta,
            "env.load": self.load,
            "env.reset": self._reset,
        }

    def _meta(self) -> dict[str, Any]:
        """A task file holds the goal, so only its hash is given."""
        meta = {key: value for key, value in self._loaded.items() if (key, value) not in _USUAL}
        if (text := meta.pop("bddl_text", None)) is not None:
            meta["bddl_sha256"] = TaskFile(meta["task"], text).sha256
        return meta

    def _with_robot(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return method(self.robot, *args, **kwargs)

    def _reset(self) -> list[Any]:
        self.load(**self._loaded)
        return [rpent_methods.observation(self.robot), {}]


def main() -> None:
    parser = service_parser("The LIBERO simulator, served over RPC.")
    parser.add_argument("--suite")
    parser.add_argument("--task")
    parser.add_argument("--bddl", type=Path, help="a task file in UTF-8, in place of those two")
    parser.add_argument("--bddl-text", help="such a file's text; --task is then its name")
    parser.add_argument("--until-finish", action="store_true", help="go on after the goal is met")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--max-episode-steps", type=int, default=10_000)
    parser.add_argument("--settling-steps", type=int, default=SETTLING_STEPS)
    parser.add_argument("--wording", choices=["file", "benchmark"], default="file")
    parser.add_argument("--start", choices=["stock", "stored"], default="stock")
    parser.add_argument("--stock-stepping", action="store_true", help="use robosuite's own loop")
    flags = parser.parse_args()
    if flags.bddl is not None and flags.bddl.is_file():
        flags.suite, flags.task = OWN_SUITE, flags.bddl.stem
        flags.bddl_text = flags.bddl.read_text(encoding="utf-8-sig")
    if not (flags.suite and flags.task and (flags.bddl_text or flags.task.isdecimal())):
        parser.error("give --suite and a number as --task, or a file as --bddl")
    task = flags.task if flags.bddl_text else int(flags.task)

    def load() -> Backend:
        reuse_freed_memory()
        select_backend(flags.cuda_device)
        # If LIBERO is missing, loading the task says how to install it.
        with importing(), contextlib.suppress(ImportError):
            importlib.import_module("libero.libero.envs")
        env = LiberoEnv(stock_stepping=flags.stock_stepping)
        episode = flags.seed, flags.max_episode_steps, flags.until_finish
        protocol = flags.settling_steps, flags.wording, flags.start
        env.load(flags.suite, task, *episode, flags.bddl_text, *protocol)
        return Backend(env.methods(), close=env.close)

    run_service(flags, load)


if __name__ == "__main__":
    main()
