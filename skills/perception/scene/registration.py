"""Finds how a thing has moved, by fitting its earlier points to what is seen now."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from rpent.geometry.neighbours import nearest
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array

_SAMPLES, _ROUNDS = 250, 12


def register(model: KDTree, seen: Array, guess: Pose, reach: float) -> tuple[Pose, float]:
    """The motion near `guess` that puts the model on points (N, 3), and their typical miss.

    It uses iterative closest points, and ignores those farther than `reach` from the model.
    """
    seen, motion = seen[:: 1 + len(seen) // _SAMPLES], guess
    for _ in range(_ROUNDS):
        gaps, matches = nearest(model, motion.to_local(seen), reach)
        if (near := np.isfinite(gaps)).sum() < 10:
            return guess, reach
        target, source = seen[near], model.data[matches[near]]
        turn = Rotation.align_vectors(target - target.mean(axis=0), source - source.mean(axis=0))[0]
        before = motion.to_world(source)
        motion = Pose(target.mean(axis=0) - turn.apply(source.mean(axis=0)), turn.as_matrix())
        if np.abs(motion.to_world(source) - before).max() < 0.0004:
            break
    return motion, misfit(model, seen, motion, reach)


def misfit(model: KDTree, seen: Array, motion: Pose, reach: float) -> float:
    gaps = nearest(model, motion.to_local(seen[:: 1 + len(seen) // _SAMPLES]), reach)[0]
    return float(np.minimum(gaps, reach).mean())
