"""Replays a run in its simulator, and records every control step."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from numpy.typing import NDArray

from rpent.demonstration import Demonstration
from rpent.errors import BadInput
from rpent.geometry.vectors import Array, vector
from rpent.records.run import Run
from rpent.rpc.remote_robot import RemoteRobot
from rpent.spec import EnvSpec
from rpent_apps.evaluation.sweep.worker import WarmEnv

# A key frame every two, as in LeRobot's own videos: training reads frames at random.
_ENCODING = ["-g", "2", "-crf", "18", "-preset", "veryfast"]


class NotReproduced(BadInput):
    """A solved run's actions, in the policies' convention, no longer solve its task."""


@dataclass(frozen=True)
class Video:
    """One camera's file for an episode, and its pixels' statistics."""

    path: Path
    shape: tuple[int, ...]
    counts: NDArray[np.int64]
    """(3, 256): how often each channel had each value."""


@dataclass(frozen=True)
class Recording:
    """One episode. Each state and image is from just before the action of its index."""

    task: str
    fps: int
    state_names: list[str]
    states: Array
    actions: Array
    videos: dict[str, Video]


def record(run: Run, spec: EnvSpec, env: WarmEnv, folder: Path, python: str | None) -> Recording:
    """Record the run's last attempt. Its videos go in `folder`."""
    # A run folder may come from someone else, so the interpreter that it names is never run.
    options = run.options(spec.options).model_copy(
        update={"env_endpoint": None, "env_python": python}
    )
    options.check()
    kind, attempt = spec.demonstration() if spec.demonstration else Demonstration, run.attempts[-1]
    halts = set(attempt.halts)
    shown = kind(RemoteRobot(env.load(options)))
    # Round the actions as the data set will store them, since the last digits can decide a contact.
    actions = vector(kind.actions(vector(attempt.actions)).astype(np.float32))
    if run.success and not spec.judged_by_operator:
        for _ in _stepping(shown.robot, actions, halts):
            pass
        if not ((state := shown.robot.state()).terminated or state.solved):
            raise NotReproduced("its exported actions do not solve the task")
        shown = kind(RemoteRobot(env.load(options)))
    fps, states, videos = round(1 / shown.info.tick_s), [], {}
    with contextlib.ExitStack() as stack:
        writers: dict[str, Callable[[NDArray[np.uint8]], object]] = {}
        for _ in _stepping(shown.robot, actions, halts):
            images, values = shown.observe()
            states.append(values)
            for camera, rgb in images.items():
                if camera not in videos:
                    counts = np.zeros((3, 256), np.int64)
                    videos[camera] = Video(folder / f"{camera}.mp4", rgb.shape, counts)
                    writers[camera] = stack.enter_context(_writing(videos[camera], fps))
                writers[camera](rgb)
    names = shown.state_names()
    return Recording(run.task_language, fps, names, vector(states), actions[: len(states)], videos)


def _stepping(robot: RemoteRobot, actions: Array, halts: set[int]) -> Iterator[None]:
    """Yields before each action, until the episode ends."""
    for count, action in enumerate(actions, 1):
        yield
        state = robot.act(action)
        if state.terminated or state.truncated:
            return
        if count in halts:
            robot.halt()


@contextlib.contextmanager
def _writing(video: Video, fps: int) -> Iterator[Callable[[NDArray[np.uint8]], None]]:
    video.path.parent.mkdir(parents=True, exist_ok=True)
    settings = {"fps": fps, "macro_block_size": 2, "quality": None, "output_params": _ENCODING}
    writer = imageio_ffmpeg.write_frames(str(video.path), video.shape[1::-1], **settings)

    def write(rgb: NDArray[np.uint8]) -> None:
        writer.send(np.ascontiguousarray(rgb))
        for channel in range(3):
            video.counts[channel] += np.bincount(rgb[..., channel].ravel(), minlength=256)

    with contextlib.closing(writer):
        writer.send(None)
        yield write
