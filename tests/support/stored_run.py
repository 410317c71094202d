"""Run folders written by hand, with every kind of result that the page draws."""

import json

import numpy as np

from rpent.files.jsonfiles import write_whole
from rpent.records.frames import image_path, jpeg
from rpent.records.writer import RunWriter
from tests.support.browser import MARKUP

ROWS, COLUMNS = 240, 320
BOWL, HANDLE = [60, 240], [180, 80]
"""The pixels of a red and of a blue square in each image of the camera `front`."""
SCENE = {
    "step": 0,
    "camera": "front",
    "things": [
        {"id": 3, "point": BOWL, "world_xyz": [0.1, 0.2, 0.03], "size": [0.1, 0.1, 0.05]}
        | {"colour": "red and white", "on": "table"},
        {"id": 4, "point": [120, 80], "world_xyz": [0, -0.2, 0.1], "size": [0.2, 0.2, 0.2]}
        | {"colour": MARKUP, "in": 3, "parts": [{"id": 7, "kind": "drawer", "point": HANDLE}]},
    ],
    "unseen": ["Thing 4 goes on beyond the images, so it may be larger.", MARKUP],
}
RESULTS = [
    {"blocked_by": {"part": "link6", "xyz": [0.1, 0.2, 0.3], "id": 3}, "disturbed": []},
    {"blocked_by": {"part": "joint 7"}, "disturbed": None, "placed": None},
    {"blocked_by": {"part": "load", "xyz": [0, 0, 0.1]}, "placed": False},
    {"disturbed": [{"id": 3, "moved_m": 0.04, "xyz": [0.1, 0, 0]}, {"id": 4, "moved_m": None}]},
    {"blocked_by": {"part": "arm", "reason": "No way to hold it is within the arm's reach."}},
    {"disturbed": [{"id": 3, "moved_m": 0.01, "tipped": True}]},
    {"placed": True, "disturbed": []},
]


def begun(folder, *, cameras=(), tag="t1", task=None, planner=None, language="Slide.", **options):
    options["task_id"] = 1
    header = {"robot": "slider", "task": task or {}, "options": options, "planner": planner}
    run = RunWriter(folder, tag, header)
    run.event("start")
    add_step(run, 0, cameras=cameras)
    run.event("ready", task_language=language, cameras=cameras, versions={"rail": "1.0"})
    return run


def add_step(run, step, command=None, *, cameras=(), **result):
    reached = "blocked_by" not in result
    result = {"reached": reached, "stop_reason": "reached" if reached else "stalled"} | result
    fields = {"state": {"x": step}, "terminated": False, "truncated": False, "elapsed_s": 0.5}
    outcome = command and result | {"steps_used": 2}
    run.step({"step": step, "command": command, "result": outcome, "actions": 2 * step, **fields})
    for camera in cameras:
        rgb = np.full((ROWS, COLUMNS, 3), 200 - step, np.uint8)
        for (row, column), colour in ((BOWL, (255, 0, 0)), (HANDLE, (0, 0, 255))):
            rgb[row - 12 : row + 12, column - 12 : column + 12] = colour
        write_whole(image_path(run.folder, step, camera), jpeg(rgb))


def add_motion(run, step, *, cameras=(), **result):
    command = {"action": "slide", "steps": step}
    run.event("intent", step=step, command=command)
    add_step(run, step, command, cameras=cameras, **result)


def stored_run(folder, motions=40, **options):
    """An outside agent looks at the scene and moves. Its first motions end as in `RESULTS`."""
    cameras = ["front", "wrist"]
    run = begun(folder, cameras=cameras, language=f"Slide. {MARKUP}", **options)
    run.event("reading", step=0, tool="view_scene", arguments={}, result=SCENE)
    for step, result in enumerate([*RESULTS, *[{}] * motions][:motions], 1):
        add_motion(run, step, cameras=cameras, **result)
    run.event("claim", status="stuck", summary=f"claim {MARKUP}")
    run.event("outcome", success=False)
    return run


def backdate(folder, started):
    header = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(header | {"started": started}))
