"""Screens many hand poses at once for whether an arm can take them. A prediction then decides."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from rpent.body import ArmBody
from rpent.geometry.vectors import Array, Mask, vector

_ROUNDS, _LONGEST_STEP_RAD, _DAMPING = 18, 0.5, 0.002
_METRES_PER_RADIAN = 0.25
_WITHIN_M = 0.004
_LIMIT_MARGIN_RAD = 0.04
# An arm may lock straight where a joint is this near its limit, and the hand moves less than this
# many metres for each radian in some direction.
_NEAR_LIMIT_RAD, _SINGULAR = 0.25, 0.068


@dataclass(frozen=True, eq=False)
class Postures:
    """For each of N poses, the joints that come nearest to it."""

    joints: Array
    reached: Mask
    room: Array
    """(N, J): each joint's distance from the nearer end of its range."""

    def strain(self) -> Array:
        """(N,): 0 in the middle of every range, and 3 with a joint at its end."""
        nearness = np.clip(1 - self.room.min(axis=1) / 0.4, 0, 1)
        return vector(nearness + 2 * nearness**3)


def solve(body: ArmBody, hands: Array) -> Postures:
    """Damped least squares for the frames (N, 4, 4), with the spare joint near its rest."""
    low, high = body.limits.T + _LIMIT_MARGIN_RAD * vector([[1], [-1]])
    joints = np.tile(body.rest, (len(hands), 1))
    weights, middle = np.repeat([1, _METRES_PER_RADIAN], 3), body.limits[-1].mean()
    for left in range(_ROUNDS, -1, -1):
        frames = body.frames(joints)
        turns = Rotation.from_matrix(
            hands[:, :3, :3] @ frames[:, -1, :3, :3].transpose(0, 2, 1), assume_valid=True
        )
        errors = (
            np.column_stack([hands[:, :3, 3] - frames[:, -1, :3, 3], turns.as_rotvec()]) * weights
        )
        if not left:
            break
        jacobians = body.jacobians(frames) * weights[:, None]
        drift = 0.3 * (left > 4) * (body.rest - joints)[..., None]
        drift[:, -1] = 0
        across = jacobians.transpose(0, 2, 1)
        damping = (_DAMPING if left > 4 else _DAMPING / 10) * np.eye(6)
        steps = drift + across @ np.linalg.solve(
            jacobians @ across + damping, errors[..., None] - jacobians @ drift
        )
        joints += (
            steps / np.maximum(1, np.abs(steps).max(axis=1, keepdims=True) / _LONGEST_STEP_RAD)
        )[..., 0]
        # The wrist may have to go the long way round.
        joints[:, -1] = middle + (joints[:, -1] - middle + math.pi) % math.tau - math.pi
        joints[:, :-1] = np.clip(joints[:, :-1], low[:-1], high[:-1])
    room = np.minimum(joints - body.limits[:, 0], body.limits[:, 1] - joints)
    reached = (np.linalg.norm(errors, axis=1) < _WITHIN_M) & (room[:, -1] > _LIMIT_MARGIN_RAD)
    weakest = np.linalg.eigvalsh(jacobians @ jacobians.transpose(0, 2, 1))[:, 0]
    stretched = (weakest < _SINGULAR**2) & (room[:, :-1].min(axis=1) < _NEAR_LIMIT_RAD)
    span = np.linalg.norm(body.offsets[1:, :3, 3], axis=1).sum()
    stretched &= np.linalg.norm(hands[:, :3, 3] - body.offsets[0, :3, 3], axis=1) > span / 2
    return Postures(joints, reached & ~stretched, room)
