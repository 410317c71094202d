"""The observations and actions that a policy may use if it is to become a tool.

Training and the tool compute them with this same code. Arrays may have a batch axis in front.
Everything is in the arm's base frame, or in the push frame: x from the object towards its
target, and y to the left of that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rpent.geometry.vectors import Array, vector
from rpent.rl.description import Action, Term


@dataclass(frozen=True, eq=False)
class Situation:
    """The state that observations are computed from. A real robot can measure all of it."""

    hand: Array
    """(3,): the point between the fingertips."""
    hand_velocity: Array
    """(3,): the mean over the last control step."""
    target: Array
    """(3,): for a push, the object's destination, at the height of the fingertips."""
    last_action: Array
    object_centre: Array = field(default_factory=lambda: np.zeros(2))
    """(2,): as seen from above."""
    object_radius: Array = field(default_factory=lambda: np.zeros(1))

    @cached_property
    def push(self) -> Array:
        """(2,): from the object to its target."""
        return self.target[..., :2] - self.object_centre

    def to_push_frame(self, vectors: Array) -> Array:
        return _turned(vectors, -self._heading)

    def from_push_frame(self, vectors: Array) -> Array:
        return _turned(vectors, self._heading)

    @cached_property
    def _heading(self) -> Array:
        return np.arctan2(self.push[..., 1], self.push[..., 0])


@dataclass(frozen=True)
class Signal:
    """One term of an observation: its size, and the function that computes it."""

    size: int | None
    """None for as many as an action has."""
    read: Callable[[Situation], Array]
    needs_object: bool = False


def norms(vectors: Array) -> Array:
    """Each vector's length, with its axis kept."""
    return vector(np.linalg.norm(vectors, axis=-1, keepdims=True))


TERMS: Mapping[str, Signal] = {
    "hand_position": Signal(3, lambda now: now.hand),
    "hand_velocity": Signal(3, lambda now: now.hand_velocity),
    "hand_to_target": Signal(3, lambda now: now.target - now.hand),
    "last_action": Signal(None, lambda now: now.last_action),
    "object_radius": Signal(1, lambda now: now.object_radius, needs_object=True),
    "push_distance": Signal(1, lambda now: norms(now.push), needs_object=True),
    "push_hand_position": Signal(
        2, lambda now: now.to_push_frame(now.hand[..., :2] - now.object_centre), needs_object=True
    ),
    "push_hand_velocity": Signal(
        2, lambda now: now.to_push_frame(now.hand_velocity), needs_object=True
    ),
}
STEPS: Mapping[str, int] = {"hand_step": 3, "push_step": 2}
"""The size of each kind of action. `hand_step` moves the hand. `push_step` does so in the push
frame, and keeps it at the target's height. Neither turns the hand or works the fingers."""


def observe(terms: Iterable[Term], now: Situation) -> Array:
    return np.concatenate([TERMS[term.name].read(now) * term.scale for term in terms], axis=-1)


def bounded(action: Array) -> Array:
    """An action as it is run: each value clipped to ±1, and then its length to 1."""
    clipped = np.clip(action, -1.0, 1.0)
    return clipped / np.maximum(norms(clipped), 1.0)


def hand_setpoint(meaning: Action, action: Array, now: Situation) -> Array:
    """Where a bounded action sends the hand."""
    if meaning.kind == "hand_step":
        return now.hand + meaning.scale * action
    level = now.hand[..., :2] + now.from_push_frame(meaning.scale * action)
    return np.concatenate([level, now.target[..., 2:]], axis=-1)


def _turned(vectors: Array, angle: Array) -> Array:
    """The x and y of vectors, turned about the vertical."""
    x, y, cos, sin = vectors[..., 0], vectors[..., 1], np.cos(angle), np.sin(angle)
    return np.stack([cos * x - sin * y, sin * x + cos * y], axis=-1)
