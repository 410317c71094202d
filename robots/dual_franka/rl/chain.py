"""Batched arm kinematics in numpy, since mink solves for only one arm at a time."""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np

from robots._shared.arms import fr3
from robots.dual_franka.rl.model import ARM
from rpent.geometry.vectors import Array

_DAMPING = 1e-4 * np.eye(6)
# As on the robot, the elbow drifts towards its rest posture while the hand travels.
_RELAX = 0.05
# Near full stretch, a short step of the hand would otherwise fling the joints.
_LARGEST_TURN = 0.3


class Posture:
    """The joints (N, 7) and forward kinematics of a batch of arms."""

    def __init__(self, joints: Array, frames: Array) -> None:
        """`frames` is (8, N, 4, 4): each joint's frame, with z its axis, and then the hand's."""
        self.joints = joints
        self.hand: Array = frames[-1, :, :3, 3]
        self.rotation: Array = frames[-1, :, :3, :3]
        self._frames = frames

    def jacobian(self) -> Array:
        """(N, 6, 7)"""
        axes, anchors = self._frames[:-1, :, :3, 2], self._frames[:-1, :, :3, 3]
        columns = np.concatenate([np.cross(axes, self.hand - anchors), axes], axis=-1)
        return columns.transpose(1, 2, 0)


class BatchedKinematics:
    """Forward kinematics and damped least-squares IK for a batch of FR3 arms."""

    def __init__(self, model: Any, rest: Array) -> None:
        self.rest = rest
        self._low, self._high = model.jnt_range[:7].T
        data = mujoco.MjData(model)
        data.qpos[:7] = 0
        mujoco.mj_kinematics(model, data)
        parts = [data.body(f"{ARM}/{link}") for link in fr3.LINKS[1:8]]
        frames = [np.eye(4), *map(_frame, [*parts, data.site(f"{ARM}/{fr3.TCP}")])]
        self._offsets = np.linalg.inv(frames[:-1]) @ frames[1:]
        self._upright = self.posture(rest[None]).rotation[0]

    def posture(self, joints: Array) -> Posture:
        frames = np.tile(np.eye(4), (8, len(joints), 1, 1))
        cos, sin = np.cos(joints.T), np.sin(joints.T)
        frames[:7, :, 0, 0], frames[:7, :, 0, 1] = cos, -sin
        frames[:7, :, 1, 0], frames[:7, :, 1, 1] = sin, cos
        frames = self._offsets[:, None] @ frames
        for link in range(1, 8):
            frames[link] = frames[link - 1] @ frames[link]
        return Posture(joints, frames)

    def step(self, now: Posture, goals: Array) -> Array:
        """(N, 7): joints that bring each hand to a nearby goal, in its rest orientation."""
        turn = self._upright @ now.rotation.transpose(0, 2, 1)
        twist = (turn - turn.transpose(0, 2, 1))[:, [2, 0, 1], [1, 2, 0]] / 2
        jacobian, drift = now.jacobian(), _RELAX * (self.rest - now.joints)[..., None]
        error = np.concatenate([goals - now.hand, twist], axis=1)[..., None] - jacobian @ drift
        across = jacobian.transpose(0, 2, 1)
        change = drift + across @ np.linalg.solve(jacobian @ across + _DAMPING, error)
        change /= np.maximum(np.abs(change).max(axis=1, keepdims=True) / _LARGEST_TURN, 1.0)
        joints: Array = np.clip(now.joints + change[..., 0], self._low, self._high)
        return joints

    def solve(self, goals: Array, steps: int = 8) -> Array:
        """(N, 7): joints for goals anywhere, found by walking there from the rest posture."""
        joints = np.tile(self.rest, (len(goals), 1))
        for left in (*range(steps, 0, -1), 1):
            now = self.posture(joints)
            joints = self.step(now, now.hand + (goals - now.hand) / left)
        return joints


def _frame(part: Any) -> Array:
    frame = np.eye(4)
    frame[:3, :3], frame[:3, 3] = part.xmat.reshape(3, 3), part.xpos
    return frame
