"""A frame on disk: a JPEG, a 16-bit PNG of depth, and the camera's calibration."""

from __future__ import annotations

import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rpent.files.jsonfiles import dumps, read_json, write_whole
from rpent.geometry.camera import Frame
from rpent.records import FORMAT_VERSION, FRAMES

DEPTH_UNIT_M = 1e-4
"""One count of the depth PNG. Depths beyond its range of 6.5 m are stored as unknown."""


def jpeg(rgb: NDArray[np.uint8]) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(rgb).save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


def image_path(folder: Path, step: int, camera: str) -> Path:
    return folder / FRAMES / f"{step:04d}_{camera}.jpg"


def saved_images(folder: Path, step: int, cameras: Iterable[str]) -> dict[str, Path]:
    """The image of each of these cameras that was read at this step."""
    paths = {camera: image_path(folder, step, camera) for camera in cameras}
    return {camera: path for camera, path in paths.items() if path.exists()}


def save_frame(folder: Path, step: int, camera: str, frame: Frame) -> None:
    """Save a frame. Its image is written last, so a frame whose image exists is complete."""
    path = image_path(folder, step, camera)
    if frame.depth is not None:
        counts = np.rint(np.where(frame.valid, frame.depth, 0) / DEPTH_UNIT_M)
        counts[counts > 65535] = 0
        buffer = io.BytesIO()
        Image.fromarray(counts.astype(np.uint16)).save(buffer, "PNG", compress_level=1)
        write_whole(path.with_suffix(".depth.png"), buffer.getvalue())
    calibration = {
        "format_version": FORMAT_VERSION,
        "intrinsic_K": frame.intrinsics,
        "extrinsic_cam2world": frame.cam2world,
        "depth_unit_m": None if frame.depth is None else DEPTH_UNIT_M,
        "robot_boxes": frame.body,
    }
    if frame.timestamp is not None:
        calibration["timestamp"] = frame.timestamp
    write_whole(path.with_suffix(".json"), dumps(calibration))
    write_whole(path, jpeg(frame.rgb))


def load_frame(folder: Path, step: int, camera: str) -> Frame | None:
    """The frame as it was saved, or None if that camera was not read at that step."""
    path = image_path(folder, step, camera)
    if not path.exists():
        return None
    calibration = read_json(path.with_suffix(".json"), FORMAT_VERSION)
    depth = None
    if unit := calibration["depth_unit_m"]:
        depth = (_pixels(path.with_suffix(".depth.png")) * unit).astype(np.float32)
    return Frame(
        _pixels(path),
        depth,
        np.array(calibration["intrinsic_K"], float),
        np.array(calibration["extrinsic_cam2world"], float),
        np.array(calibration["robot_boxes"], float).reshape(-1, 15),
        calibration.get("timestamp"),
    )


def _pixels(path: Path) -> NDArray[np.uint8]:
    with Image.open(path) as image:
        return np.asarray(image)
