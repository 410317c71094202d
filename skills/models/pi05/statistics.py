"""A checkpoint's `norm_stats.json`, which gives the model's outputs their units."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rpent.errors import BadInput
from skills.models.contract import Contract
from skills.models.pi05.embodiments import Array

# openpi adds this to every range. A column that stays below it is padding.
_TINY = 1e-6


@dataclass(frozen=True, eq=False)
class ActionRange:
    """The 1st and 99th percentile of each action value in training: the model's -1 and 1."""

    low: Array
    high: Array

    @classmethod
    def read(cls, path: Path, robot: Contract) -> ActionRange:
        try:
            actions = json.loads(path.read_bytes())["norm_stats"]["actions"]
            bounds = np.array([actions["q01"], actions["q99"]], dtype=np.float64)
        except OSError as error:
            raise BadInput(f"Cannot read {path}: {error.strerror}.") from error
        except KeyError as error:
            raise _unfit(path, f"it has no {error}") from error
        except (ValueError, TypeError) as error:
            raise _unfit(path, str(error)) from error
        if bounds.ndim != 2 or not np.isfinite(bounds).all() or (bounds[0] > bounds[1]).any():
            raise _unfit(path, "they are missing, not finite or the wrong way round")
        # Statistics may be padded with zeros, and an action's last two values may truly be zero.
        used = 1 + int(np.nonzero(np.abs(bounds) > _TINY)[1].max(initial=-1))
        if bounds.shape[1] < robot.action_dim or not 0 <= robot.action_dim - used <= 2:
            raise BadInput(
                f"{path} is for actions of {used} values, but {robot.embodiment} takes "
                f"{robot.action_dim}. Check the embodiment and the repo id against the checkpoint."
            )
        return cls(*bounds[:, : robot.action_dim])

    def unnormalised(self, outputs: Array) -> Array:
        """(T, D), from the model's padded (T, 32)."""
        share = (outputs[:, : len(self.low)].astype(np.float64) + 1.0) / 2.0
        return np.asarray(self.low + share * (self.high - self.low + _TINY))


def _unfit(path: Path, why: str) -> BadInput:
    return BadInput(
        f"{path} must be JSON with two lists of equal length, norm_stats.actions.q01 and q99, but: "
        f"{why}. Use the file that the checkpoint was trained with."
    )
