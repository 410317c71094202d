"""The base class that adapts a robot to a policy's observations and actions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from rpent.episode.context import Context
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array
from skills.models.contract import Contract, Observation
from skills.motion.arm import Arm
from skills.motion.servo import Servo


class PolicyAdapter(ABC):
    """Observes and acts for a policy during one tool call. Each robot with one has a subclass."""

    contract: ClassVar[Contract]
    usual_steps: ClassVar[int | None] = None
    """The length of a chunk, if this robot's checkpoints agree on one."""
    pressing_s: ClassVar[float] = 0.0
    """How long a hand may press with more than its arm's `max_force`."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.hands = {name: Arm(context, name) for name in context.info.arms}

    @abstractmethod
    def observe(self, instruction: str) -> Observation:
        """The present observation, in the form that the policy was trained on."""

    def admit(self, chunk: Array) -> Array:
        """Check a finite chunk of the right shape, and return the actions to run, or raise."""
        return chunk

    @abstractmethod
    def act(self, action: Array) -> None:
        """Run one action through the context."""

    def go_home(self, starts: Mapping[str, Pose]) -> str:
        """Return to where a policy begins, given each hand's first pose. Gives the stop reason."""
        for name, hand in self.hands.items():
            if (ending := hand.move(starts[name], Servo()).stop_reason) != "reached":
                return ending
        return "reached"

    @property
    def overloaded(self) -> bool:
        pressing = any(hand.state.force > hand.info.max_force for hand in self.hands.values())
        return pressing and self.context.info.senses_force
