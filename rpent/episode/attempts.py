"""The attempts of one exploration session, and whether the scene is ready for one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rpent.errors import Refused
from rpent.records import RESETS

if TYPE_CHECKING:
    from rpent.episode.status import EpisodeStatus
    from rpent.records.exploration import Exploration


@dataclass(frozen=True)
class Session:
    """An episode's number in an exploration, and its limit on attempts."""

    exploration: Exploration
    number: int
    max_attempts: int
    """0 is no limit."""


class Attempts:
    """Counts attempts. A simulator starts in its first; with an operator, each needs a reset."""

    def __init__(self, episode: EpisodeStatus, session: Session) -> None:
        self.session = session
        self.scene_ready = not episode.spec.judged_by_operator
        episode.attempt = int(self.scene_ready)
        self.start_step = 0
        self._episode = episode

    @property
    def number(self) -> int:
        return self._episode.attempt

    def status(self) -> dict[str, Any]:
        return {
            "session": self.session.number,
            "attempt": self.number,
            "attempts_per_session": self.session.max_attempts,
            "scene_ready": self.scene_ready,
        }

    def check_one_is_left(self) -> None:
        if 0 < self.session.max_attempts <= self.number:
            raise Refused(
                f"This session has had its {self.number} attempts. Carry on with this one, or "
                "write your notes and call finish."
            )

    def check_may_move(self, tool: str, arguments: Mapping[str, Any]) -> None:
        if tool in RESETS:
            self.check_one_is_left()
        elif not self.scene_ready:
            raise Refused("Motion is off until the scene is reset. Call request_scene_reset.")
        elif self._episode.observations.index(step := arguments.get("step", -1)) < self.start_step:
            raise Refused(
                f"Step {step} shows the scene before the last reset. "
                f"Use the image of step {self.start_step} or a later one."
            )

    def after(self, step: int, result: Mapping[str, Any]) -> None:
        """Begin a new attempt if the motion that was just recorded was a successful reset."""
        if result["name"] not in RESETS or not result["reached"]:
            return
        episode = self._episode
        episode.run.event("attempt", attempt=self.number + 1, step=step)
        episode.attempt, self.start_step = self.number + 1, step
        if episode.spec.judged_by_operator:
            episode.note_operator_event("reset_completed")
        self.session.exploration.refresh()
        self.scene_ready = True
