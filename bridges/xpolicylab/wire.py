"""Converts XPolicyLab's observations and joint actions to and from those of a `Plant`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rpent.errors import BadInput
from rpent.geometry.vectors import Array
from rpent.plant import Posture

Action = dict[str, NDArray[np.float32]]

_JOINTS, _GRIP, _CAMERA = "_arm_joint_state", "_ee_joint_state", "cam_"


@dataclass(frozen=True, eq=False)
class Observation:
    """The part of an observation that the contract allows: no depth, poses or calibration."""

    instruction: str
    postures: Mapping[str, Posture]
    pictures: Mapping[str, NDArray[np.uint8]]


def read_observation(obs: Mapping[str, Any]) -> Observation:
    try:
        state, words = obs["state"], obs["instruction"]
        arms = [key.removesuffix(_JOINTS) for key in state if key.endswith(_JOINTS)]
        if not arms:
            raise KeyError(f"left{_JOINTS}")
        return Observation(
            words if isinstance(words, str) else " ".join(words),
            {arm: _posture(state, arm) for arm in arms},
            {key.removeprefix(_CAMERA): _picture(key, view) for key, view in obs["vision"].items()},
        )
    except KeyError as error:
        raise BadInput(f"The observation has no {error}.") from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise BadInput(f"The observation is not in XPolicyLab's form: {error}.") from error


def write_action(targets: Mapping[str, Posture]) -> Action:
    action = {}
    for arm, target in targets.items():
        action[arm + _JOINTS] = np.array(target.joints, np.float32)
        action[arm + _GRIP] = np.array([target.grip], np.float32)
    return action


def _posture(state: Mapping[str, Any], arm: str) -> Posture:
    joints, grip = _numbers(state, arm + _JOINTS), _numbers(state, arm + _GRIP)
    return Posture(joints, float(np.clip(grip[0], 0, 1)))


def _numbers(state: Mapping[str, Any], key: str) -> Array:
    values = np.array(state[key], float).ravel()
    if not (values.size and np.isfinite(values).all()):
        raise BadInput(f"The observation's {key} should be finite numbers, not {values.tolist()}.")
    return values


def _picture(camera: str, view: Mapping[str, Any]) -> NDArray[np.uint8]:
    rgb = np.array(view["color"])
    if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,):
        raise BadInput(
            f"The observation's {camera} should be a decoded RGB image, (rows, columns, 3) of "
            f"uint8, not {rgb.shape} of {rgb.dtype}."
        )
    return rgb
