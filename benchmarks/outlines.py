"""How well a click outlines an object in LIBERO: `python -m benchmarks.outlines [CHECKPOINT]`.

The simulator gives the true masks and chooses the clicks. SAM gets the image and the click.
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks import truth_env
from robots.libero.options import LiberoOptions
from rpent.episode.env_process import load_task
from rpent.geometry.vectors import Mask
from rpent.rpc.client import RpcClient
from rpent.rpc.remote_robot import RemoteRobot
from rpent.rpc.service import Service
from skills.models.sam import SamClient
from skills.perception.masks import blob_in, meant, overlap
from skills.perception.phrases import MIN_SCORE
from skills.perception.survey import Survey

SAM2 = "facebook/sam2.1-hiera-tiny"
SCENES = [
    ("libero_spatial_swap", 3),
    ("libero_spatial_swap", 5),
    ("libero_object_swap", 6),
    ("libero_goal_swap", 8),
    ("libero_10_swap", 1),
]
SEED = 21
GOOD_IOU = 0.8
WAYS = ("depth", "SAM", "both")
_MIN_PIXELS = 100


def click_on(mask: Mask) -> list[int]:
    """The pixel that is farthest from the mask's edge."""
    return list(divmod(int(np.argmax(ndimage.distance_transform_edt(mask))), mask.shape[1]))


def overlaps(env: RpcClient, sam: SamClient) -> Iterator[tuple[str, list[float]]]:
    """Each visible loose object of the loaded scene, with its IoU in each of the `WAYS`."""
    robot = RemoteRobot(env)
    frame = robot.capture(["agentview"])["agentview"]
    scene = Survey(frame, *robot.info().workspace)
    for name, truth in env.call("truth.masks", timeout_s=300).items():
        if truth.sum() < _MIN_PIXELS:
            continue
        pixel = click_on(truth)
        readings = sam.segment(frame.rgb, pixel, MIN_SCORE).matches
        depth = scene.blob_at(pixel) if scene.shows(pixel) else None
        both = blob_in(scene, meant(scene, pixel, readings).mask) if readings else None
        outlines = depth, readings[0] if readings else None, both
        yield name, [overlap(each.mask, truth) if each else 0.0 for each in outlines]


def main(checkpoint: str = SAM2) -> None:
    rows, flags = [], [f"--model-path={checkpoint}"]
    with (
        tempfile.TemporaryDirectory() as scratch,
        truth_env.start(Path(scratch, "env.log")) as env,
        Service("sam3", "skills.models.sam_server", flags, Path(scratch, "sam.log")) as sam,
    ):
        for suite, task in SCENES:
            options = LiberoOptions(suite=suite, task=task, seed=SEED)
            load_task(env.connect(), options)
            for name, row in overlaps(env.connect(), SamClient(sam.connect())):
                print(options.tag(), name, *(f"{iou:.2f}" for iou in row), flush=True)
                rows.append(row)
    for way, ious in zip(WAYS, np.transpose(rows), strict=True):
        good = (ious >= GOOD_IOU).sum()
        print(f"{way}: {good} of {len(ious)} reach IoU {GOOD_IOU}; the mean is {ious.mean():.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
