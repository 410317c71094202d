"""An episode's video: re-simulated from the action log, or for a real robot its step images."""

from __future__ import annotations

import contextlib
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from rpent.errors import Fault
from rpent.geometry.vectors import vector
from rpent.records import VIDEO
from rpent.records.frames import image_path, save_frame
from rpent.records.run import Attempt, Run
from rpent.rpc.remote_robot import RemoteRobot
from rpent.spec import EnvSpec
from rpent_apps.evaluation.sweep.worker import WarmEnv

Rgb = NDArray[np.uint8]
Progress = Callable[[int, int], None]
"""A callback that gets the number of control steps replayed so far, and their total."""

FPS = 10
MAX_FRAMES = 240
_TILE_PX = 512
_CAPTION_PX = 32


def make_video(
    run: Run, spec: EnvSpec, progress: Callable[[str], None], python: str | None = None
) -> Path | None:
    """`Renderer.video` for one run, with its progress in words."""
    with rendering(spec, python) as renderer:
        return renderer.video(run, lambda done, total: progress(in_words(done, total)))


def in_words(done: int, total: int) -> str:
    return f"rendering the video: control step {done} of {total}"


@contextlib.contextmanager
def rendering(spec: EnvSpec, python: str | None = None) -> Iterator[Renderer]:
    """A renderer whose simulator, in the interpreter `python`, lasts for the block."""
    with tempfile.TemporaryDirectory() as scratch:
        env = WarmEnv(spec, Path(scratch, "env.log"))
        try:
            yield Renderer(spec, env, python)
        finally:
            env.stop()


@dataclass(frozen=True)
class Renderer:
    """Makes the videos of runs that differ only in their task, such as a sweep's episodes."""

    spec: EnvSpec
    env: WarmEnv
    python: str | None

    def video(self, run: Run, progress: Progress) -> Path | None:
        """Write `episode.mp4`, and any step images that nobody asked for during the run."""
        if not (run.steps and run.last("ready").get("cameras")):
            return None
        options = run.options(self.spec.options)
        if not (options.simulated() and run.attempts):
            return encode_video(run.folder / VIDEO, _slides(run))
        # A run folder may come from someone else, so the interpreter that it names is never run.
        options = options.model_copy(update={"env_endpoint": None, "env_python": self.python})
        options.check()
        shots = (
            shot
            for attempt in run.attempts
            for shot in _replayed(run, attempt, RemoteRobot(self.env.load(options)), progress)
        )
        return encode_video(run.folder / VIDEO, shots)


def _replayed(run: Run, attempt: Attempt, robot: RemoteRobot, progress: Progress) -> Iterator[Rgb]:
    info, total = robot.info(), len(attempt.actions)
    steps = [s | {"actions": s["actions"] - attempt.earlier_actions} for s in attempt.steps]
    which = f"attempt {attempt.number}, " * (len(run.attempts) > 1)
    stride = max(round(1.5 / FPS / info.tick_s), math.ceil(len(run.actions) / MAX_FRAMES), 1)
    state = robot.state()
    for count in range(total + 1):
        if count:
            state = robot.act(vector(attempt.actions[count - 1]))
        ending = [step["step"] for step in steps if step["actions"] == count]
        if ending:
            robot.halt()
        if count % stride and not ending and count < total:
            continue
        progress(attempt.earlier_actions + count, len(run.actions))
        frames = robot.capture(info.cameras)
        if run.is_replaced():
            raise Fault(f"{run.folder} was moved or started again while it was being rendered.")
        for step in ending:
            for camera, frame in frames.items():
                if not image_path(run.folder, step, camera).exists():
                    save_frame(run.folder, step, camera, frame)
        doing = next((step for step in steps if step["actions"] >= count), steps[-1])
        caption = "solved" if state.terminated else _caption(doing["step"], doing["command"])
        caption += ", solved" * state.solved
        shot = _compose(
            [frame.rgb for frame in frames.values()], f"{run.task_language}  |  {which}{caption}"
        )
        yield from [shot] * (FPS if count == total else 1)
    if state.terminated != steps[-1]["terminated"] and total == steps[-1]["actions"]:
        raise Fault("Re-simulating the actions gave another outcome. Check `rpent doctor`.")


def _slides(run: Run) -> Iterator[Rgb]:
    cameras = run.last("ready").get("cameras", [])
    for step in run.steps:
        paths = run.images(step["step"])
        if len(paths) == len(cameras):
            images = [np.asarray(Image.open(path)) for path in paths.values()]
            yield from [_compose(images, _caption(step["step"], step["command"]))] * FPS


def _caption(step: int, command: dict[str, object] | None) -> str:
    return f"step {step}: {command['action']}" if command else "observation" if step else "start"


def _compose(images: list[Rgb], caption: str) -> Rgb:
    """Tile the images in two columns, above a caption."""
    across, down = min(2, len(images)), math.ceil(len(images) / 2)
    tall = 2 * round(_TILE_PX * images[0].shape[0] / images[0].shape[1] / 2)
    shot = Image.new("RGB", (across * _TILE_PX, down * tall + _CAPTION_PX), "#15181d")
    for index, rgb in enumerate(images):
        tile = Image.fromarray(rgb).resize((_TILE_PX, tall))
        shot.paste(tile, (index % 2 * _TILE_PX, index // 2 * tall))
    place = (10, down * tall + _CAPTION_PX // 2)
    ImageDraw.Draw(shot).text(place, caption, "white", ImageFont.load_default(16), anchor="lm")
    return np.asarray(shot)


def encode_video(path: Path, shots: Iterable[Rgb], fps: float = FPS) -> Path | None:
    draft = path.with_name(f".{path.name}")
    writer = None
    try:
        for shot in shots:
            if writer is None:
                writer = imageio_ffmpeg.write_frames(
                    str(draft),
                    shot.shape[1::-1],
                    fps=fps,
                    macro_block_size=2,
                    quality=None,
                    output_params=["-preset", "veryfast", "-movflags", "+faststart"],
                )
                writer.send(None)
            writer.send(shot)
        if writer is None:
            return None
        writer.close()
        return draft.replace(path)
    except OSError as error:
        raise Fault(f"Cannot write {path}: {error}") from error
    finally:
        if writer is not None:
            writer.close()
        draft.unlink(missing_ok=True)
