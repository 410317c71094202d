"""The operator's side of an episode: the agent's requests, verdicts and the stop.

The agent's tools ask and wait. Only the operator's server calls the methods that answer, abort,
clear a stop or enable motion.
"""

from __future__ import annotations

import contextlib
import secrets
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rpent.errors import BadInput, Fault, Refused
from rpent.operator.notes import Notes
from rpent.safety import Safety

if TYPE_CHECKING:
    from rpent.episode.status import EpisodeStatus

ANSWERS = {"verdict": ("success", "failure", "continue", "abort"), "reset": ("done", "abort")}
"""The valid answers to each kind of request."""
_PAGE_GONE = "The operator's page was closed, or lost its connection."


@dataclass
class Request:
    """One question from the agent to the operator, and its answer once given."""

    kind: str
    question: str
    step: int
    """The step whose observation goes with it."""
    id: str = field(default_factory=lambda: f"r{secrets.token_hex(3)}")
    answer: str | None = None
    note: str = ""
    over: threading.Event = field(default_factory=threading.Event)
    """Set once it is answered or withdrawn."""
    delivered: bool = False
    """Whether the agent has been given the answer."""


class Operator:
    """An episode's pending request, verdict and stop. Any thread may call any method."""

    def __init__(self, episode: EpisodeStatus) -> None:
        self.verdict: str | None = None
        """Success, failure or abort, if that verdict was given on the scene as it is now."""
        self.aborted = False
        self.final: str | None = None
        """The verdict that has ended an exploration, from the moment that it is accepted."""
        self.stopped: str | None = None
        """The reason for the operator's own stop. A guarded env latches it too."""
        self.request: Request | None = None
        """The latest request. It is cleared when the robot next moves."""
        self.last_answered: Request | None = None
        self.notes = Notes(episode)
        self._episode = episode
        self._attendants = 0
        self._lock = threading.RLock()
        self._stops = 0
        # A stop must not wait for `_lock`, which is held while files are written.
        self._latch_lock = threading.Lock()

    @property
    def pending(self) -> Request | None:
        request = self.request
        return request if request is not None and not request.over.is_set() else None

    @property
    def attended(self) -> bool:
        """Whether a console or a dashboard page is attending."""
        return self._attendants > 0

    @contextlib.contextmanager
    def attending(self) -> Iterator[None]:
        with self._lock:
            self._attendants += 1
        try:
            yield
        finally:
            with self._lock:
                self._attendants -= 1

    def safety(self) -> Safety:
        own = self._episode.robot.safety() if self._guarded else Safety()
        return Safety(own.motion_enabled, own.stopped or self.stopped)

    def check_open(self) -> None:
        if self.final is not None:
            raise Refused(f"The operator has ended the exploration with {self.final}. Stop here.")

    def check_may_move(self) -> None:
        self.check_open()
        if self.aborted:
            raise Refused("The operator aborted the episode, so motion is locked. Call finish.")
        self.safety().check()

    def unheard(self, kind: str) -> Request | None:
        """The request of this kind whose answer the agent has not had yet."""
        request = self.request
        return request if request and request.kind == kind and not request.delivered else None

    def ask(self, kind: str, question: str, step: int, **about: str) -> Request:
        with self._lock:
            self.check_open()
            self.void("a new request was made")
            request = self.request = Request(kind, question, step)
            self.note(f"{kind}_requested", request_id=request.id, question=question, **about)
            if self.aborted:
                self._close(request, "abort", "")
            return request

    def void(self, reason: str) -> None:
        """Withdraw the request and the verdict, since the scene may have changed."""
        with self._lock:
            pending, self.request = self.pending, None
            verdict, self.verdict = self.verdict, "abort" if self.aborted else None
            if pending is not None:
                pending.over.set()
                self.note("request_withdrawn", request_id=pending.id, reason=reason)
            if verdict != self.verdict:
                self.note("verdict_cleared", verdict=verdict, reason=reason)

    @contextlib.contextmanager
    def finishing(self) -> Iterator[None]:
        """Keep the verdict as it is while the agent's claim is stored."""
        with self._lock:
            self.check_open()
            judged = self._episode.spec.judged_by_operator
            if judged and self.verdict is None and self._episode.failure is None:
                raise Refused(
                    "finish needs the operator's verdict on the scene as it is now. "
                    "Call request_operator_verdict."
                )
            yield
            if judged:
                self.note("finish", verdict=self.verdict, status=self._episode.claim)

    def answer(self, request_id: str, answer: str, note: str = "") -> None:
        with self._lock:
            request = None if self._episode.finished else self.pending
            if request is None or request.id != request_id:
                waiting = "none is" if request is None else f"{request.id} is"
                raise Refused(
                    f"Request {request_id!r} is not pending; {waiting}. The answer was not kept."
                )
            if answer not in ANSWERS[request.kind]:
                valid = ", ".join(ANSWERS[request.kind])
                raise BadInput(f"A {request.kind} request takes {valid}; not {answer!r}.")
            if answer == "done":
                self.note("reset_response", response=answer, request_id=request.id, notes=note)
                self.notes.add(request.id, answer, note)
                self._close(request, answer, note)
                return
            if answer != "abort":
                # Written first: a success that cannot be recorded does not count.
                self.note("verdict", verdict=answer, **_about(request), notes=note)
                self.notes.add(request.id, answer, note)
                self.verdict = None if answer == "continue" else answer
                self._close(request, answer, note)
                return
        self.abort(note)

    def conclude(self, verdict: str, note: str = "") -> None:
        """End an exploration with a verdict that the agent has not asked for."""
        raise Refused("This run is no exploration. Answer the agent's request, or abort.")

    def settle(self) -> None:
        """Wait until a final verdict that has been accepted is recorded."""

    def abort(self, note: str = "", *, keep_verdict: bool = False) -> None:
        """Stop the robot and lock motion for good. After `finish` the outcome stays as it is."""
        with self._lock:
            if self.aborted or self._episode.finished:
                return
            self.aborted, request = True, self.pending
            replaces = self.verdict is None or not keep_verdict
            self.verdict = "abort" if replaces else self.verdict
            if request is not None:
                self._close(request, "abort", note)
            elif replaces:
                self.request = None
        try:
            self.stop(f"The operator aborted. {note}".strip())
        finally:
            if replaces:
                self.note("verdict", verdict="abort", **_about(request), notes=note)
            if not keep_verdict:
                self.notes.add(request.id if request else None, "abort", note)
            if request is not None and request.delivered:
                self.notes.delivered(request.id)

    def abort_unattended(self) -> None:
        """Abort because the console has closed. A verdict that it gave still holds."""
        self.abort("The console was closed.", keep_verdict=True)

    def stop_unattended(self, reason: str = _PAGE_GONE) -> None:
        """Stop the robot because a watching page has gone, unless someone else is attending."""
        if self.attended:
            return
        if self._episode.closed:
            # This episode's record is closed, but the next episode inherits the stop.
            self.stopped = self.stopped or reason
        else:
            self.stop(reason)

    def stop(self, reason: str) -> None:
        """Latch the stop. The robot is told first, and only then is it recorded."""
        with self._latch_lock:
            self.stopped = self.stopped or reason
            self._stops += 1
        self._episode.interrupt("operator_stop")
        try:
            if self._guarded:
                self._episode.robot.latch(reason)
        finally:
            with contextlib.suppress(Fault):
                self.note("stop", reason=reason, by_operator=True)

    def clear_stop(self) -> None:
        """Clear the latched stop, unless another arrives meanwhile."""
        stops, reason = self._stops, self.safety().stopped
        if self.aborted:
            raise Refused("The episode was aborted, so its stop stays. Start a new run.")
        if reason is None:
            raise Refused("The robot is not stopped.")
        with self._episode.at_rest():
            self.note("stop_cleared", reason=reason)
            if self._guarded:
                self._unlatch(reason)
            with self._latch_lock:
                if stops == self._stops:
                    self.stopped = None
        if self.stopped and self._guarded:
            self._episode.robot.latch(self.stopped)

    def enable_motion(self) -> None:
        if not self._episode.started:
            raise Refused("The robot has not started. Look at it first, then enable motion.")
        self.note("motion_enabled")
        if self._guarded:
            self._episode.robot.enable()

    def note(self, kind: str, **fields: Any) -> None:
        """Record something that the operator did, or was asked."""
        self._episode.note_operator_event(kind, **fields)

    @property
    def _guarded(self) -> bool:
        return self._episode.started and self._episode.info.guarded

    def _unlatch(self, reason: str) -> None:
        """Clear the env's stop. If a device cannot recover, record that it is still latched."""
        try:
            self._episode.robot.unlatch()
        except Fault:
            self.note("stop", reason=reason)
            raise

    def _close(self, request: Request, answer: str, note: str) -> None:
        request.answer, request.note = answer, note
        self.last_answered = request
        request.over.set()


def _about(request: Request | None) -> dict[str, str]:
    return {"request_id": request.id, "question": request.question} if request else {}
