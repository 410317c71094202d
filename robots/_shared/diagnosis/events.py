"""Follows a replay step by step, and notes what is grasped, let go, dropped and knocked about."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from robots._shared.diagnosis.things import MOVED_M, TIPPED_RAD, Thing, touching
from rpent.geometry.vectors import Array, length

# Contacts flicker, so a grasp begins and ends only after this many control steps.
_STEADY_STEPS = 4
# Fingers that have parted by this much have let go on purpose.
_OPENED_M = 0.002


@dataclass
class _History:
    pinched: int = 0
    """The control steps for which it has been between the fingers; negative if it has not."""
    held: bool = False
    fingers: tuple[int, int] = (0, 0)
    gap: float = 0.0
    height: float = 0.0
    tilt: float = 0.0
    """The tilt at which it was last held, so that laying it down is not a knocking over."""
    falling: dict[str, Any] | None = None
    """The event of its release, whose fall is still being measured."""
    touched_by: str | None = None
    noted: set[str] = field(default_factory=set)


class EventLog:
    """Call `watch` after every control step."""

    def __init__(
        self,
        model: Any,
        data: Any,
        things: Mapping[int, Thing],
        hands: Sequence[tuple[str, str]],
    ) -> None:
        """`hands` has the names of each gripper's two finger bodies."""
        self.events: list[dict[str, Any]] = []
        self.control_step = 0
        self._model, self._data, self._things = model, data, things
        welded = [[int(model.body(name).weldid[0]) for name in hand] for hand in hands]
        self._hands = [(left, right) for left, right in welded]
        self._robots = {model.body_rootid[left] for left, _ in self._hands}
        self._histories = {body: _History() for body in things}

    @property
    def held(self) -> set[str]:
        return {self._things[body].name for body, past in self._histories.items() if past.held}

    def watch(self) -> None:
        self.control_step += 1
        normals: dict[int, dict[int, list[Array]]] = {body: {} for body in self._things}
        for other, body, normal in touching(self._model, self._data):
            if other and body in normals:
                normals[body].setdefault(other, []).append(normal)
        for body, thing in self._things.items():
            past = self._histories[body]
            past.touched_by = self._pusher(normals[body]) or past.touched_by
            self._follow_grasp(thing, past, normals[body])
            if not (past.held or past.pinched > 0):
                self._follow_free(thing, past)

    def _follow_grasp(
        self, thing: Thing, past: _History, normals: Mapping[int, list[Array]]
    ) -> None:
        hands = [hand for hand in self._hands if _opposed(*(normals.get(f, []) for f in hand))]
        # A thing that hangs on a finger is still in the hand.
        if hands or (past.held and normals.keys() & set(past.fingers)):
            past.pinched, past.height = max(past.pinched, 0) + 1, float(thing.position[2])
            past.tilt = thing.tilt_rad() if past.held else past.tilt
            if hands:
                past.fingers, past.gap = hands[0], self._gap(hands[0])
        else:
            past.pinched = min(past.pinched, 0) - 1
        if past.pinched == _STEADY_STEPS and not past.held:
            past.held, past.falling = True, None
            past.noted.add("moved")
            self._note("grasped", thing, _STEADY_STEPS - 1)
        elif past.pinched == -_STEADY_STEPS and past.held:
            past.held = False
            opened = not thing.loose or self._gap(past.fingers) > past.gap + _OPENED_M
            event = self._note("released" if opened else "dropped", thing, _STEADY_STEPS - 1)
            past.falling = event if thing.loose else None

    def _follow_free(self, thing: Thing, past: _History) -> None:
        if past.falling is not None:
            fall = round(past.height - float(thing.position[2]), 4)
            past.falling["fall_m"] = max(past.falling.get("fall_m", 0.0), fall)
        if "knocked_over" not in past.noted and thing.tilt_rad() - past.tilt >= TIPPED_RAD:
            past.noted |= {"knocked_over", "moved"}
            self._note("knocked_over", thing)["by"] = past.touched_by
        elif "moved" not in past.noted and past.touched_by and thing.moved_m() >= MOVED_M:
            past.noted.add("moved")
            self._note("moved", thing)["by"] = past.touched_by

    def _pusher(self, bodies: Collection[int]) -> str | None:
        """The robot, or else a thing that has been set moving, among these bodies."""
        if any(self._model.body_rootid[body] in self._robots for body in bodies):
            return "the robot"
        moving = (body for body in bodies if body in self._things and self._histories[body].noted)
        return next((self._things[body].name for body in moving), None)

    def _gap(self, fingers: tuple[int, int]) -> float:
        return length(self._data.xpos[fingers[0]] - self._data.xpos[fingers[1]])

    def _note(self, kind: str, thing: Thing, steps_ago: int = 0) -> dict[str, Any]:
        event = {"event": kind, "thing": thing.name, "control_step": self.control_step - steps_ago}
        self.events.append(event)
        return event


def _opposed(left: Sequence[Array], right: Sequence[Array]) -> bool:
    """Whether two fingers squeeze a thing. Shut fingers that push it press the same way."""
    return any(one @ other < -0.5 for one in left for other in right)
