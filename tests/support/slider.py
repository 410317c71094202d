"""A robot that starts at once, for tests of sweeps: a hand on a rail, to be slid to a mark.

Like a robot from another package, it is found through an entry point. It has a `--task-id` and a
seed, and no suites. The mark is `task_id + seed % 2` control steps away.

Its env notes each episode in `<stage>/starts`. It waits before a step while `<stage>/<tag>.hold`
exists, and dies there if `<stage>/<tag>.crash` does. An env that waits for long is a fault, so
`<stage>/<tag>.pause` makes the tool itself wait.
"""

import os
import time
from pathlib import Path
from typing import Any

import numpy as np

from rpent.episode.context import Context
from rpent.episode.models import ModelSource
from rpent.errors import BadInput
from rpent.robot import RobotInfo, RobotState
from rpent.rpc.program import Backend, run_service, service_parser
from rpent.rpc.remote_robot import robot_methods
from rpent.spec import EnvSpec, RobotOptions
from rpent.tool import tool
from rpent.toolkit import Toolkit

STEP_M = 0.01


def install(folder):
    """Make the robot known to any process that has `folder` on its path."""
    info = folder / "slider-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: slider\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[rpent.robots]\nslider = {__name__}\n")


class SliderOptions(RobotOptions):
    task_id: int
    seed: int = 0
    max_episode_steps: int = 100
    stage: str = "."
    one_shot: bool = False
    """Offer no `env.load`."""
    real: bool = False
    with_model: bool = False
    """Each slide asks a model, and notes the id of its process in `<stage>/models`."""

    def models(self):
        return [ModelSource("vla", module="tests.support.scripted_policy")] * self.with_model

    def tag(self):
        return f"t{self.task_id}_s{self.seed}"

    def task_fields(self):
        return self.model_dump(include={"task_id", "seed", "max_episode_steps"})

    def env_flags(self):
        return [*super().env_flags(), f"--stage={self.stage}"] + ["--one-shot"] * self.one_shot

    def simulated(self):
        return not self.real

    def check(self):
        if not 1 <= self.task_id <= 9:
            raise BadInput(f"There is no task {self.task_id}.")


@tool("moves")
def slide(context: Context, steps: int) -> dict[str, Any]:
    """Slide towards the mark.

    Args:
        steps: How many control steps.
    """
    if context.has_model("vla"):
        about = context.use_model("vla", lambda rpc: rpc.call("test.about"))
        with (Path(context.episode.options.stage) / "models").open("a") as models:
            models.write(f"{about['pid']}\n")
    while Path(context.episode.options.stage, f"{context.episode.run.tag}.pause").exists():
        time.sleep(0.02)
    for _ in range(steps):
        context.act(np.array([STEP_M]))
    return {"reached": True, "stop_reason": "reached"}


def get_env_spec():
    return EnvSpec("slider", "A hand on a rail", SliderOptions, __name__)


def get_toolkit():
    return Toolkit([slide], arms=[], cameras=[])


class Slider:
    def __init__(self, stage):
        self.stage = stage

    def load(self, **task):
        self.task, self.count = task, 0
        self.tag = SliderOptions(**task).tag()
        with (self.stage / "starts").open("a") as starts:
            starts.write(f"{self.tag} {os.getpid()} {os.getppid()}\n")

    def info(self):
        return RobotInfo("slide to the mark", {}, [], 0.05, versions={"rail": "1.0"})

    def state(self, action=None):
        solved = self.count >= self.task["task_id"] + self.task["seed"] % 2
        truncated = not solved and self.count >= self.task["max_episode_steps"]
        return RobotState({}, {"x": self.count * STEP_M}, solved, truncated, action)

    def act(self, action):
        while (self.stage / f"{self.tag}.hold").exists():
            (self.stage / f"{self.tag}.held").touch()
            time.sleep(0.02)
        if (self.stage / f"{self.tag}.crash").exists():
            os._exit(9)
        self.count += 1
        return self.state(action.tolist())

    def halt(self):
        pass

    def actions(self):
        return []


def main():
    parser = service_parser(__doc__)
    names = ("task_id", "seed", "max_episode_steps")
    for name in names:
        parser.add_argument(f"--{name.replace('_', '-')}", type=int)
    parser.add_argument("--stage", type=Path)
    parser.add_argument("--one-shot", action="store_true")
    flags = parser.parse_args()
    slider = Slider(flags.stage)
    slider.load(**{name: getattr(flags, name) for name in names})
    methods = robot_methods(lambda: slider) | {"env.get_env_meta": lambda: slider.task}
    if not flags.one_shot:
        methods["env.load"] = slider.load
    run_service(flags, lambda: Backend(methods))


if __name__ == "__main__":
    main()
