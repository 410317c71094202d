"""The LIBERO env process with extra methods that know the scene, to measure the tools against.

Only benchmarks and tests start it. The product's own env process has none of these methods.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from robots._shared.simulation.graphics import select_backend
from robots.libero.env_server import LiberoEnv
from rpent.rpc.program import Backend, run_service, service_parser
from rpent.rpc.service import Service


def start(log: Path) -> Service:
    """Start it with no task. `env.load` gives it one."""
    return Service("env", "benchmarks.truth_env", [], log)


def _goal(env: LiberoEnv) -> list[str]:
    """The object and the container that the task's first goal names."""
    task = env.robot.scene.env.env
    named = task.parsed_problem["goal_state"][0][1:]
    return [next(name for name in task.objects_dict if goal.startswith(name)) for goal in named]


def _clicks(env: LiberoEnv) -> list[list[int]]:
    """For each goal object, the visible pixel that is nearest to the middle of those it covers."""
    import mujoco

    model, data = env.robot.scene.model, env.robot.scene.data
    frame = env.robot.capture(["agentview"])["agentview"]
    drawn, geom = np.array([0, 1, 0, 0, 0, 0], np.uint8), np.zeros(1, np.int32)
    clicks = []
    for name in _goal(env):
        body = env.robot.scene.env.env.obj_body_id[name]
        middle = frame.project(data.xpos[body])[0].astype(int)
        hits = []
        for pixel in middle + np.mgrid[-42:43:6, -42:43:6].reshape(2, -1).T:
            ray = frame.points[tuple(np.clip(pixel, 0, 511))] - frame.origin
            mujoco.mj_ray(model, data, frame.origin.copy(), ray, drawn, 1, -1, geom)
            if geom[0] >= 0 and model.body_rootid[model.geom_bodyid[geom[0]]] == body:
                hits.append(pixel)
        offsets = np.array(hits) - np.mean(hits, axis=0)
        clicks.append(hits[np.argmin((offsets**2).sum(axis=1))].tolist())
    return clicks


def _masks(env: LiberoEnv, camera: str = "agentview") -> dict[str, Any]:
    """The pixels of each loose object: those whose depth changes when it is not drawn."""
    model, task = env.robot.scene.model, env.robot.scene.env.env
    groups, roots = model.geom_group.copy(), model.body_rootid[model.geom_bodyid]
    depth, masks = env.robot.capture([camera])[camera].depth, {}
    for name in task.objects_dict:
        model.geom_group[roots == task.obj_body_id[name]] = 0
        masks[name] = env.robot.capture([camera])[camera].depth != depth
        model.geom_group[:] = groups
    return masks


def _move_goal_object(env: LiberoEnv, xy: list[float], turn: float = 0.0) -> None:
    """Put the goal's object somewhere else, turned about the vertical by `turn` radians."""
    import mujoco

    scene = env.robot.scene
    pose = scene.data.joint(scene.env.env.objects_dict[_goal(env)[0]].joints[-1]).qpos
    pose[:2] = xy
    spin = np.array([np.cos(turn / 2), 0, 0, np.sin(turn / 2)])
    mujoco.mju_mulQuat(pose[3:], spin, pose[3:].copy())
    mujoco.mj_forward(scene.model, scene.data)


def _load() -> Backend:
    select_backend()
    env = LiberoEnv()
    truth: dict[str, Any] = {
        "truth.clicks": lambda: _clicks(env),
        "truth.masks": lambda *args: _masks(env, *args),
        "truth.move_goal_object": lambda *args: _move_goal_object(env, *args),
    }
    return Backend(env.methods() | truth, close=env.close)


if __name__ == "__main__":
    run_service(service_parser(__doc__).parse_args(), _load)
