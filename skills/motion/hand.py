"""What is remembered of each hand from call to call."""

from __future__ import annotations

from dataclasses import dataclass, field

from rpent.episode.context import Context
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array
from rpent.robot import ArmState
from skills.motion.load import Load


@dataclass(frozen=True, eq=False)
class Obstruction:
    """Where a move met its force limit."""

    pose: Pose
    direction: Array
    """In which the hand was going."""
    limit: float


@dataclass
class Hand:
    """One hand's last command, its load, and what it has done in the running call."""

    opening: float | None = None
    load: Load | None = None
    obstruction: Obstruction | None = None
    let_go: tuple[Load, Pose] | None = None
    """A load that has left it, and where it was then, until the scene has been told."""
    trace: list[ArmState] = field(default_factory=list)


def hands_of(context: Context) -> dict[str, Hand]:
    scratch = context.episode.scratch
    return {name: scratch.setdefault(f"hand/{name}", Hand()) for name in context.info.arms}
