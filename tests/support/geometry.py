"""Hypothesis strategies for geometry, and rotations worked out with no help from scipy."""

import math

import numpy as np
from hypothesis import strategies as st


def numbers(low, high):
    return st.floats(low, high, allow_subnormal=False)


def rodrigues(turn):
    angle = np.linalg.norm(turn)
    if angle < 1e-100:
        return np.eye(3)
    x, y, z = np.asarray(turn) / angle
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + math.sin(angle) * cross + (1 - math.cos(angle)) * cross @ cross


vectors = st.tuples(*[numbers(-2, 2)] * 3).map(np.array)
axes = vectors.filter(lambda v: np.linalg.norm(v) > 0.1).map(lambda v: v / np.linalg.norm(v))
angles = numbers(-math.pi, math.pi)
rotations = st.builds(lambda axis, angle: rodrigues(axis * angle), axes, angles)
generators = st.integers(0, 2**32).map(np.random.default_rng)
