"""Keeps every link above the table, out of the keep-out boxes and clear of every other."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np

from robots._shared.arms.kinematics import BASE, Kinematics, near_pairs
from robots._shared.safety.limits import Fixtures, Limits
from rpent.body import FINGERS
from rpent.errors import Refused
from rpent.geometry.vectors import Array

_ROUNDING = 1e-6
# These turn about the arm's mounting, which may be below the table's top.
_MOUNTED = (BASE, "link1", "link2")
# Fingers come close to the other hand when they pass something over.
_FINGERS_SHARE = 1 / 3
# An arm's own links pass close to each other by design.
_OWN_GAP_M = 0.003

Shapes = Mapping[str, Mapping[str, Array]]
"""The corners (N, 3) of each part of each arm."""


class ClearanceCheck:
    """Refuses a change of posture that leaves a part too close to something, and closer than it
    was. So an arm that starts too close can always move away."""

    def __init__(self, kinematics: Kinematics, fixtures: Fixtures, *, folds: bool = False) -> None:
        """An arm that `folds` rests with its links together, so they are not kept apart."""
        self._kinematics, self._fixtures, self._folds = kinematics, fixtures, folds

    def check(
        self,
        after: Mapping[str, Array],
        before: Mapping[str, Array],
        openings: Mapping[str, float],
        limits: Limits,
    ) -> None:
        """`after` and `before` hold every arm's joints."""

        def too_close(joints: Mapping[str, Array]) -> dict[str, float]:
            shapes = {n: self._kinematics.shapes(n, joints[n], openings[n]) for n in joints}
            checks = self._between_arms, self._over_table, self._from_boxes
            found = {problem: gap for check in checks for problem, gap in check(shapes, limits)}
            moving = (arm for arm in after if after[arm] is not before[arm] and not self._folds)
            return found | {p: gap for arm in moving for p, gap in _within_arm(arm, shapes[arm])}

        if found := too_close(after):
            earlier = too_close(before)
            for problem in sorted(found, key=found.__getitem__):
                if found[problem] < earlier.get(problem, np.inf) - _ROUNDING:
                    raise Refused(problem.replace("GAP", f"{max(found[problem], 0):.3f}"))

    def _between_arms(self, shapes: Shapes, limits: Limits) -> Iterator[tuple[str, float]]:
        least = limits.min_arm_gap_m
        for one, other in combinations(shapes, 2):
            for part, other_part, gap in near_pairs(shapes[one], shapes[other], least):
                fingers = (part, other_part).count(FINGERS)
                if fingers == 0 or (fingers == 1 and gap < _FINGERS_SHARE * least):
                    problem = (
                        f"The arms would come within GAP m of each other, at the {one} arm's "
                        f"{part} and the {other} arm's {other_part}; min_arm_gap_m is {least:g}. "
                        "Move the other arm away first."
                    )
                    yield problem, gap

    def _over_table(self, shapes: Shapes, limits: Limits) -> Iterator[tuple[str, float]]:
        """Fingers may touch the table, since they pick from it and feel it."""
        table_z, least = self._fixtures.table_z, limits.min_clearance_m
        for arm, parts in shapes.items():
            for part in (name for name in parts if name not in _MOUNTED):
                height = float(parts[part][:, 2].min()) - table_z
                if part == FINGERS and height < -self._kinematics.grippers[arm].tip_beyond:
                    what = f"go into the table, at z {table_z:g}"
                elif part != FINGERS and height < least:
                    what = f"come within GAP m of the table, at z {table_z:g}"
                    what += f"; min_clearance_m is {least:g}"
                else:
                    continue
                advice = "Stay higher, or point the hand further down."
                yield f"The {arm} arm's {part} would {what}. {advice}", height

    def _from_boxes(self, shapes: Shapes, limits: Limits) -> Iterator[tuple[str, float]]:
        boxes, least = self._fixtures.keep_out, limits.min_clearance_m
        for arm, parts in shapes.items() if boxes else ():
            for part, name, gap in near_pairs(parts, boxes, least):
                low, high = boxes[name].min(axis=0), boxes[name].max(axis=0)
                problem = (
                    f"The {arm} arm's {part} would come within GAP m of the keep-out box {name!r}, "
                    f"{low.tolist()} to {high.tolist()}; min_clearance_m is {least:g}. Go round it."
                )
                yield problem, gap


def _within_arm(arm: str, parts: Mapping[str, Array]) -> Iterator[tuple[str, float]]:
    """The forearm and all beyond it against the mounting, and the hand against the forearm."""
    *_, forearm, _, _, _, _ = names = list(parts)
    for ones, others in ((_MOUNTED, names[-5:]), ([forearm], names[-3:])):
        shapes = ({name: parts[name] for name in group} for group in (ones, others))
        for part, other, gap in near_pairs(next(shapes), next(shapes), _OWN_GAP_M):
            problem = f"The {arm} arm's {other} would run into its own {part}."
            yield f"{problem} Move back, or call recover_joint_posture.", gap
