"""What a policy and a robot must agree on. Both sides import this, so it needs only numpy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rpent.errors import BadInput, ModelFault

Observation = Mapping[str, Any]
"""One observation, with no batch axis. For a VLA: `main_images`, `wrist_images` or
`extra_view_images` (uint8 RGB), `states` (float32) and `task_descriptions` (the instruction)."""


@dataclass(frozen=True)
class Contract:
    """The observation shapes and the action layout that a policy and a robot share."""

    embodiment: str
    observation: Mapping[str, Sequence[int | None]]
    """The shape of each array. None stands for any size."""
    action_dim: int
    action_convention: str

    def declaration(self, **more: Any) -> dict[str, Any]:
        """What a policy's server gives as its `Backend.declares`.

        `more` may hold `horizon`, the actions in a chunk, and `stateful`, if it serves `vla.reset`.
        """
        return {"model": "vla", **asdict(self), **more}

    def check(self, declared: Mapping[str, Any], where: object) -> None:
        """Refuse a policy whose handshake contradicts this. What it leaves out is not checked."""
        wanted = self.declaration()
        problems = [
            f"its {key} is {declared[key]!r}, not {wanted[key]!r}"
            for key in ("model", "embodiment", "action_dim", "action_convention")
            if declared.get(key, wanted[key]) != wanted[key]
        ]
        for key, shape in declared.get("observation", {}).items():
            if key not in self.observation:
                problems.append(f"it needs {key}, which this robot does not give")
            elif not fits(shape, self.observation[key]):
                problems.append(f"its {key} is {list(shape)}, not {list(self.observation[key])}")
        if problems:
            resizable = self.embodiment == "libero" and "_images is" in problems[-1]
            raise BadInput(
                f"The policy at {where} does not fit this robot: {'; '.join(problems)}. "
                f"Serve one for the embodiment {self.embodiment}"
                f"{', or give its --vla-image-size' * resizable}."
            )

    def chunk(self, reply: Any, steps: int | None = None) -> NDArray[np.float64]:
        """(T, action_dim): a policy's reply, if all of it is fit to run. `steps` is the exact T."""
        if (actions := as_numbers(reply)) is None:
            raise ModelFault(f"The policy's reply is not an array of numbers: {reply!r:.80}.")
        if actions.ndim == 3 and len(actions) == 1:
            actions = actions[0]
        if not (actions.size and fits(actions.shape, (steps, self.action_dim))):
            raise ModelFault(
                f"The policy's chunk has the shape {actions.shape}, but {self.embodiment} takes "
                f"({steps or 'T'}, {self.action_dim}). Check the server's embodiment."
            )
        if len(bad := np.argwhere(~np.isfinite(actions))):
            row, column = bad[0]
            raise ModelFault(
                f"The policy's chunk is not finite: value {column} of action {row} is "
                f"{actions[row, column]}. Check the checkpoint and its normalisation statistics."
            )
        return actions.astype(np.float64)


def batch_of_one(observation: Observation) -> dict[str, Any]:
    return {
        key: value[None] if isinstance(value, np.ndarray) else [value]
        for key, value in observation.items()
    }


def as_numbers(reply: Any) -> NDArray[Any] | None:
    """A reply as an array, if it is one of numbers."""
    try:
        array = np.asarray(reply)
    except ValueError:
        return None
    return array if array.dtype.kind in "fiu" else None


def fits(one: Sequence[int | None], other: Sequence[int | None]) -> bool:
    """Whether two shapes agree. None stands for any size."""
    sizes = zip(one, other, strict=False)
    return len(one) == len(other) and all(None in pair or pair[0] == pair[1] for pair in sizes)


LIBERO = Contract(
    embodiment="libero",
    observation={"main_images": (256, 256, 3), "wrist_images": (256, 256, 3), "states": (8,)},
    action_dim=7,
    action_convention="delta_xyz_axis_angle_grip",
)
DUAL_FRANKA = Contract(
    embodiment="dual_franka",
    observation={
        "main_images": (224, 224, 3),
        "extra_view_images": (2, 224, 224, 3),
        "states": (20,),
    },
    action_dim=20,
    action_convention="absolute_xyz_rot6d_grip_left_right",
)
