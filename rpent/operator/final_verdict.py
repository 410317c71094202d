"""Lets an exploration's operator end it with a verdict that the agent has not asked for."""

from __future__ import annotations

import contextlib
import threading
from typing import TYPE_CHECKING

from rpent.errors import Fault, Refused, RpentError, unknown
from rpent.operator.operator import Operator

if TYPE_CHECKING:
    from rpent.episode.attempts import Attempts
    from rpent.episode.status import EpisodeStatus

FINAL_VERDICTS = ("success", "failure", "abort")


class ExploringOperator(Operator):
    """An `Operator` whose final verdict ends the whole exploration."""

    def __init__(self, episode: EpisodeStatus, attempts: Attempts) -> None:
        super().__init__(episode)
        self._attempts = attempts
        self._settled = threading.Event()

    def conclude(self, verdict: str, note: str = "") -> None:
        """Refuse further calls, end any motion, observe, and only then record the verdict."""
        with self._lock:
            self._check_final(verdict)
            self.final, self.verdict = verdict, None
            self.aborted |= verdict == "abort"
            pending, self.request = self.pending, None
        try:
            if pending is not None:
                pending.over.set()
            if verdict == "abort":
                self.verdict = verdict
                self.stop(f"The operator aborted. {note}".strip())
            self._episode.stop_motion("operator_verdict")
            observed = self._observe(optional=verdict == "abort")
            self.note("verdict", verdict=verdict, notes=note, source="command", observed=observed)
            self.verdict = verdict
        except RpentError as error:
            fault = Fault(f"The operator's {verdict} could not be recorded. {error}")
            self._episode.fail(fault)
            raise fault from error
        finally:
            self._settled.set()

    def settle(self) -> None:
        with self._lock:
            accepted = self.final is not None
        if accepted:
            self._settled.wait()

    def answer(self, request_id: str, answer: str, note: str = "") -> None:
        if (pending := self.pending) and (pending.kind, answer) == ("reset", "done"):
            safety = self.safety()
            if safety.stopped or not safety.motion_enabled:
                first = "/clear the stop" if safety.stopped else "/enable motion"
                raise Refused(f"The robot resets after done, so {first} first. It was not kept.")
        with self._lock:
            self._check_none_is_final()
            if answer == "success":
                self._check_success()
            if answer != "abort":
                super().answer(request_id, answer, note)
                return
        super().answer(request_id, answer, note)

    def abort(self, note: str = "", *, keep_verdict: bool = False) -> None:
        self.conclude("abort", note)

    def abort_unattended(self) -> None:
        if self.verdict == "success" and self.final is None:
            super().abort("The console was closed.", keep_verdict=True)
            return
        with contextlib.suppress(Refused):
            self.conclude("abort", "The console was closed.")

    def void(self, reason: str) -> None:
        with self._lock:
            if self.final is None:
                super().void(reason)

    def _check_final(self, verdict: str) -> None:
        if verdict not in FINAL_VERDICTS:
            raise unknown("verdict", verdict, FINAL_VERDICTS)
        self._check_none_is_final()
        if self._episode.closed:
            raise Refused(f"The session has just ended, so {verdict} was not kept. Give it again.")
        if verdict == "success":
            self._check_success()

    def _check_none_is_final(self) -> None:
        if self.final is not None:
            raise Refused(f"The verdict {self.final} was given first, and is final.")

    def _check_success(self) -> None:
        if not self._episode.spec.judged_by_operator:
            raise Refused("The simulator judges this robot's success. /failure or /abort ends it.")
        if not self._attempts.scene_ready:
            raise Refused(
                "A success needs a confirmed reset before it, so it was not kept. "
                "/failure or /abort ends the exploration."
            )

    def _observe(self, *, optional: bool) -> bool:
        """Record a step from every camera and both arms. Returns whether there is one."""
        episode = self._episode
        if not episode.started:
            return False
        try:
            if episode.failure is not None:
                raise episode.failure
            with episode.at_rest():
                if episode.info.guarded:
                    episode.robot.check_sensors()
                episode.state = episode.robot.state()
                episode.observations.view(episode.observations.record(episode.state))
        except RpentError:
            if not optional:
                raise
            return False
        return True
