"""Writes recordings as a LeRobot data set, in its format v3.0. Each episode has its own files."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from rpent.errors import BadInput
from rpent.files.jsonfiles import write_json
from rpent_apps.datasets.recording import Recording, Video

_DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_VIDEO = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
_FILES_PER_CHUNK = 1000
_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}

Columns = dict[str, NDArray[Any]]


def write_dataset(root: Path, robot: str, recordings: Sequence[Recording]) -> None:
    """The recordings' videos are moved into `root`."""
    first = recordings[0]
    if len({recording.actions.shape[1] for recording in recordings}) > 1:
        raise BadInput("These runs' actions differ in length, so no one data set can hold them.")
    tasks = list(dict.fromkeys(recording.task for recording in recordings))
    episodes, tables, start = [], [], 0
    for index, recording in enumerate(recordings):
        tables.append(_columns(recording, index, start, tasks.index(recording.task)))
        episodes.append(_write_episode(root, recording, tables[-1], index, start))
        start += len(recording.actions)
    pq.write_table(
        pa.Table.from_pylist(episodes), _new(root, "meta/episodes/chunk-000/file-000.parquet")
    )
    listed = pd.DataFrame({"task_index": range(len(tasks))}, pd.Index(tasks, name="task"))
    listed.to_parquet(root / "meta" / "tasks.parquet")

    features: dict[str, Any] = {}
    stats = {name: _stats(np.concatenate([table[name] for table in tables])) for name in tables[0]}
    for name, column in tables[0].items():
        names = first.state_names if name == "observation.state" else None
        features[name] = {
            "dtype": column.dtype.name,
            "shape": column.shape[1:] or [1],
            "names": names,
        }
    for camera, video in first.videos.items():
        features[_key(camera)] = _video_feature(video, first.fps)
        counts = np.sum([recording.videos[camera].counts for recording in recordings], axis=0)
        stats[_key(camera)] = _pixel_stats(counts) | {"count": [start]}
    write_json(root / "meta" / "stats.json", stats)
    info = {
        "codebase_version": "v3.0",
        "robot_type": robot,
        "fps": first.fps,
        "total_episodes": len(episodes),
        "total_frames": start,
        "total_tasks": len(tasks),
        "chunks_size": _FILES_PER_CHUNK,
        "data_files_size_in_mb": 100,
        "video_files_size_in_mb": 200,
        "splits": {"train": f"0:{len(episodes)}"},
        "data_path": _DATA,
        "video_path": _VIDEO,
        "features": features,
    }
    write_json(root / "meta" / "info.json", info)


def _columns(recording: Recording, episode: int, start: int, task: int) -> Columns:
    frames = np.arange(len(recording.actions), dtype=np.int64)
    return {
        "observation.state": recording.states.astype(np.float32),
        "action": recording.actions.astype(np.float32),
        "timestamp": (frames / recording.fps).astype(np.float32),
        "frame_index": frames,
        "episode_index": np.full_like(frames, episode),
        "index": start + frames,
        "task_index": np.full_like(frames, task),
    }


def _write_episode(
    root: Path, recording: Recording, columns: Columns, index: int, start: int
) -> dict[str, Any]:
    """Returns the episode's row in the table of episodes."""
    place = dict(zip(("chunk_index", "file_index"), divmod(index, _FILES_PER_CHUNK), strict=True))
    arrays = {
        name: pa.FixedSizeListArray.from_arrays(v.ravel(), v.shape[1]) if v.ndim > 1 else v
        for name, v in columns.items()
    }
    pq.write_table(pa.table(arrays), _new(root, _DATA.format(**place)))
    length = len(recording.actions)
    row: dict[str, Any] = {"episode_index": index, "tasks": [recording.task], "length": length}
    row |= {"dataset_from_index": start, "dataset_to_index": start + length}
    row |= {f"data/{name}": value for name, value in place.items()}
    row |= {f"meta/episodes/{name}": 0 for name in place}
    span = {"from_timestamp": 0.0, "to_timestamp": length / recording.fps}
    for camera, video in recording.videos.items():
        video.path.rename(_new(root, _VIDEO.format(video_key=_key(camera), **place)))
        row |= {f"videos/{_key(camera)}/{name}": value for name, value in (place | span).items()}
    return row


def _key(camera: str) -> str:
    return f"observation.images.{camera}"


def _new(root: Path, name: str) -> Path:
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    return root / name


def _video_feature(video: Video, fps: int) -> dict[str, Any]:
    axes = ["height", "width", "channels"]
    about = {f"video.{axis}": size for axis, size in zip(axes, video.shape, strict=True)}
    about |= {"video.fps": fps}
    coding = {"video.codec": "h264", "video.pix_fmt": "yuv420p", "has_audio": False}
    return {"dtype": "video", "shape": video.shape, "names": axes, "info": about | coding}


def _stats(column: NDArray[Any]) -> dict[str, Any]:
    values = column.reshape(len(column), -1).astype(float)
    stats = {name: getattr(values, name)(axis=0) for name in ("min", "max", "mean", "std")}
    quantiles = {name: np.quantile(values, share, axis=0) for name, share in _QUANTILES.items()}
    return stats | quantiles | {"count": [len(values)]}


def _pixel_stats(counts: NDArray[np.int64]) -> dict[str, Any]:
    """Of each channel, on a scale of 0 to 1, and shaped (3, 1, 1)."""
    levels, shares = np.linspace(0, 1, 256), counts / counts.sum(axis=1, keepdims=True)
    mean, below = shares @ levels, counts.cumsum(axis=1)
    stats = {"mean": mean, "std": np.sqrt(np.maximum(shares @ levels**2 - mean**2, 0))}
    for name, share in {"min": 0, "max": 1, **_QUANTILES}.items():
        stats[name] = levels[(below >= np.maximum(share * below[:, -1:], 1)).argmax(axis=1)]
    return {name: values.reshape(3, 1, 1) for name, values in stats.items()}
