"""RPent's env methods, for clients written against them.

`env.raw_obs` is left out, because it holds the objects' true poses.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from robots._shared.simulation import mujoco_camera
from robots.libero.names import CAMERAS
from robots.libero.robot import LiberoRobot, simulator_camera
from rpent.errors import BadInput
from rpent.geometry.vectors import vector

POLICY_IMAGE_SIZE = 256
_MAX_IMAGE_SIZE = 2048


def observation(robot: LiberoRobot) -> dict[str, Any]:
    """A policy's observation. Its images are rotated 180°, so they cannot be back-projected."""
    main, wrist = (
        robot.scene.render(camera, POLICY_IMAGE_SIZE, POLICY_IMAGE_SIZE)[0][::-1, ::-1].copy()
        for camera in CAMERAS.values()
    )
    shown = robot.state().shown
    turn = Rotation.from_quat(shown["robot0_eef_quat"]).as_rotvec()
    if turn[0] < 0:
        # Policies are trained on rotations near +pi about x, where the shortest one flips sign.
        turn *= 1 - 2 * np.pi / np.linalg.norm(turn)
    states = [*shown["robot0_eef_pos"], *turn, *shown["robot0_gripper_qpos"]]
    return {
        "main_images": main,
        "wrist_images": wrist,
        "states": np.array(states, np.float32),
        "task_descriptions": robot.scene.instruction,
    }


def step(robot: LiberoRobot, action: Any) -> list[Any]:
    state = robot.act(vector(action))
    return [observation(robot), float(state.terminated), state.terminated, state.truncated, {}]


def chunk_step(robot: LiberoRobot, actions: Any, return_all_frames: bool = False) -> list[Any]:
    """Run a chunk of actions. Those after the episode's end are skipped, and repeat its flags."""
    chunk = vector(actions)
    if chunk.ndim != 2 or chunk.shape[1] != 7 or not np.isfinite(chunk).all():
        raise BadInput(f"A chunk is (T, 7) finite numbers; this one has the shape {chunk.shape}.")
    state, frames, flags = robot.state(), [], []
    for action in chunk:
        if not (state.terminated or state.truncated):
            state = robot.act(action)
        flags.append((state.terminated, state.truncated))
        if return_all_frames:
            frames.append(observation(robot))
    terminated, truncated = np.array(flags, bool).reshape(-1, 2).T
    seen = frames if return_all_frames else observation(robot)
    return [seen, terminated.astype(np.float32), terminated, truncated, {}]


def render_camera(
    robot: LiberoRobot, camera_name: str, height: int = 1024, width: int = 1024, depth: bool = False
) -> Any:
    if not (0 < height <= _MAX_IMAGE_SIZE and 0 < width <= _MAX_IMAGE_SIZE):
        raise BadInput(f"An image's sides must be from 1 to {_MAX_IMAGE_SIZE} pixels.")
    rgb, buffer = robot.scene.render(simulator_camera(camera_name), height, width)
    return [rgb, buffer] if depth else rgb


def get_camera_meta(
    robot: LiberoRobot, camera_name: str, height: int = 256, width: int = 256
) -> dict[str, Any]:
    camera, scene = simulator_camera(camera_name), robot.scene
    near, far = mujoco_camera.clip_planes(scene.model)
    return {
        "intrinsic_K": mujoco_camera.intrinsics(scene.model, camera, height, width),
        "extrinsic_cam2world": mujoco_camera.cam2world(scene.data, camera),
        "depth_near": near,
        "depth_far": far,
    }


METHODS: dict[str, Callable[..., Any]] = {
    "env.step": step,
    "env.chunk_step": chunk_step,
    "env.render_camera": render_camera,
    "env.get_camera_meta": get_camera_meta,
    "env.policy_observation": observation,
    "env.cached_image": lambda robot: observation(robot)["main_images"],
    "env.get_task_language": lambda robot: robot.scene.instruction,
}
