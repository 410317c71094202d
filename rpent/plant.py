"""What an evaluator gives a policy: arms that take joint targets, and colour images."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from rpent.geometry.vectors import Array


@dataclass(frozen=True, eq=False)
class Posture:
    """One arm, as it is measured or as it is commanded."""

    joints: Array
    """In radians."""
    grip: float
    """A command, never a measurement: 0 is closed and 1 is open."""


class Plant(Protocol):
    """Arms and colour cameras behind one interface: a twin, or an evaluator's simulator."""

    def instruction(self) -> str: ...

    def read(self) -> Mapping[str, Posture]: ...

    def drive(self, targets: Mapping[str, Posture]) -> None:
        """Run one control step, with a target for every arm, and return once it is observed."""

    def pictures(self, cameras: Sequence[str]) -> Mapping[str, NDArray[np.uint8]]:
        """Each camera's upright RGB image of this moment."""
