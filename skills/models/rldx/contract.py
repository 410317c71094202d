"""What RLDX-1's RoboCasa365 checkpoint sees and does. The env imports this too."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rpent.errors import BadInput, ModelFault
from skills.models.contract import Contract

CAMERAS = ("robot0_agentview_left", "robot0_agentview_right", "robot0_eye_in_hand")
IMAGE_SIZE = 256
STATES = {
    "gripper_qpos": ("robot0_gripper_qpos", 2),
    "base_position": ("robot0_base_pos", 3),
    "base_rotation": ("robot0_base_quat", 4),
    "end_effector_position_relative": ("robot0_base_to_eef_pos", 3),
    "end_effector_rotation_relative": ("robot0_base_to_eef_quat", 4),
}
"""For each key, robosuite's name and the count of its values."""
INSTRUCTION = "annotation.human.task_description"
ACTIONS = {
    "end_effector_position": 3,
    "end_effector_rotation": 3,
    "gripper_close": 1,
    "base_motion": 4,
    "control_mode": 1,
}
"""The parts of a reply, in the order in which they are joined."""
CLOSE, BASE_MOTION = 6, slice(7, 11)

ROBOCASA = Contract(
    embodiment="robocasa",
    observation={
        **{f"video.{camera}": (None, IMAGE_SIZE, IMAGE_SIZE, 3) for camera in CAMERAS},
        **{f"state.{key}": (1, size) for key, (_, size) in STATES.items()},
    },
    action_dim=sum(ACTIONS.values()),
    action_convention="delta_xyz_axis_angle_close_base_torso_mode",
)


def check_keys(keys: Mapping[str, Sequence[str]], where: object) -> None:
    """Refuse a checkpoint whose keys, by modality, are those of another robot."""
    given = {"video": CAMERAS, "state": STATES, "language": [INSTRUCTION]}
    problems = [
        f"it needs the {modality} {key}"
        for modality, ours in given.items()
        for key in keys[modality]
        if key not in ours
    ]
    problems += [f"it gives no action {key}" for key in ACTIONS if key not in keys["action"]]
    if problems:
        raise BadInput(
            f"The policy at {where} does not fit this robot: {'; '.join(problems)}. "
            "Serve a RoboCasa365 checkpoint, like RLWRLD/RLDX-1-FT-RC365."
        )


def joined(reply: Any) -> NDArray[Any]:
    """(T, 12): the parts of a reply, each of which is (1, T, D)."""
    if not isinstance(reply, Mapping):
        raise ModelFault(f"The policy's reply is not a map of action parts: {reply!r:.80}.")
    parts: list[NDArray[Any]] = []
    for key, size in ACTIONS.items():
        name = f"action.{key}"
        if name not in reply:
            raise ModelFault(f"The policy's reply lacks {name}. It has {list(reply)!s:.200}.")
        shape = reply[name].shape if isinstance(reply[name], np.ndarray) else "of no array"
        steps = len(parts[0]) if parts else "T"
        if shape[::2] != (1, size) or len(shape) != 3 or steps not in ("T", shape[1]):
            raise ModelFault(
                f"The policy's {name} has the shape {shape}, not (1, {steps}, {size}). "
                "Check that its checkpoint is for RoboCasa365."
            )
        parts.append(reply[name][0])
    return np.concatenate(parts, axis=1)
