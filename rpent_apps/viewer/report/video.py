"""An episode's video: re-simulated from the action log, or for a real robot its step images."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from rpent.episode.env_process import load_task, start_env
from rpent.errors import Fault
from rpent.geometry.vectors import vector
from rpent.records import VIDEO
from rpent.records.frames import image_path, save_frame
from rpent.records.run import Attempt, Run
from rpent.rpc.remote_robot import RemoteRobot
from rpent.spec import EnvSpec, RobotOptions

Rgb = NDArray[np.uint8]

FPS = 10
MAX_FRAMES = 240
_TILE_PX = 512
_CAPTION_PX = 32


def make_video(
    run: Run, spec: EnvSpec, progress: Callable[[str], None], python: str | None = None
) -> Path | None:
    """Write `episode.mp4`, and any step images that nobody asked for during the run."""
    if not (run.steps and run.last("ready").get("cameras")):
        return None
    options = run.options(spec.options)
    if not (options.simulated() and run.attempts):
        return encode_video(run.folder / VIDEO, _slides(run))
    # A run folder may come from someone else, so the interpreter that it names is never run.
    options = options.model_copy(update={"env_endpoint": None, "env_python": python})
    return encode_video(run.folder / VIDEO, _resimulated(run, spec, options, progress))


def _resimulated(
    run: Run, spec: EnvSpec, options: RobotOptions, progress: Callable[[str], None]
) -> Iterator[Rgb]:
    options.check()
    progress("starting the simulator for the video")
    with (
        tempfile.TemporaryDirectory() as scratch,
        start_env(spec, options, Path(scratch, "env.log")) as service,
    ):
        for attempt in run.attempts:
            if attempt.start:
                load_task(service.connect(), options)
            yield from _replayed(run, attempt, RemoteRobot(service.connect()), progress)


def _replayed(
    run: Run, attempt: Attempt, robot: RemoteRobot, progress: Callable[[str], None]
) -> Iterator[Rgb]:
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
        progress(f"rendering the video: control step {count} of {total}")
        frames = robot.capture(info.cameras)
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
