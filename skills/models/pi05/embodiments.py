"""What differs between robots: the cameras' order, the horizon and what the outputs mean."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rpent.errors import BadInput, unknown
from skills.models import contract
from skills.models.contract import Contract, Observation

Array = NDArray[Any]


@dataclass(frozen=True)
class Embodiment:
    """How Pi0.5's inputs and outputs map to one robot."""

    contract: Contract
    config_name: str
    """Its name in openpi and RLinf."""
    horizon: int
    """How many actions the model predicts."""
    steps: int
    """How many of those are run before the policy observes again."""
    views: Callable[[Observation], list[Array]]
    """The images in the model's order: the scene, the left wrist, and any right wrist."""
    to_native: Callable[[Array, Array], Array] = lambda actions, state: actions
    """The robot's actions, from the model's (T, D) and the state (S,)."""
    repo_id: str | None = None
    """Where its checkpoints usually keep their statistics."""


def embodiment_named(name: str) -> Embodiment:
    names = {one.contract.embodiment: one for one in (LIBERO, DUAL_FRANKA)}
    names |= {one.config_name: one for one in names.values()}
    if name not in names:
        raise unknown("embodiment", name, names)
    return names[name]


def _for_any_image_size(robot: Contract) -> Contract:
    shapes = {
        key: (*shape[:-3], None, None, 3) if key.endswith("_images") else shape
        for key, shape in robot.observation.items()
    }
    return replace(robot, observation=shapes)


def _from_hand_frames(actions: Array, state: Array) -> Array:
    """Make the actions absolute. The model gives each relative to the observed hand."""
    absolute = actions.copy()
    for arm, hand in zip(np.split(absolute, 2, axis=1), state[2:].reshape(2, 9), strict=True):
        if np.linalg.norm(np.cross(hand[3:6], hand[6:])) < 0.1:
            raise BadInput(
                f"states has {hand[3:].tolist()} where two columns of a rotation belong. Its order "
                "is both grips, then the position and rotation of the left hand, then the right's."
            )
        rotation = _rotations(hand[3:])
        turned = rotation @ _rotations(arm[:, 3:9])
        arm[:, :9] = np.hstack([hand[:3] + arm[:, :3] @ rotation.T, turned[..., 0], turned[..., 1]])
    return absolute


def _rotations(columns: Array) -> Array:
    """(..., 3, 3), from rough first and second columns (..., 6)."""
    x, z = columns[..., :3], np.cross(columns[..., :3], columns[..., 3:])
    axes = np.stack([x, np.cross(z, x), z], axis=-1)
    return np.asarray(axes / np.linalg.norm(axes, axis=-2, keepdims=True))


LIBERO = Embodiment(
    contract=_for_any_image_size(contract.LIBERO),
    config_name="pi05_libero",
    horizon=10,
    steps=5,
    views=lambda seen: [seen["main_images"], seen["wrist_images"]],
    repo_id="physical-intelligence/libero",
)
DUAL_FRANKA = Embodiment(
    contract=_for_any_image_size(contract.DUAL_FRANKA),
    config_name="pi05_dualfranka_tcp_rot6d",
    horizon=20,
    steps=20,
    views=lambda seen: [
        seen["extra_view_images"][0],
        seen["main_images"],
        seen["extra_view_images"][1],
    ],
    to_native=_from_hand_frames,
)
