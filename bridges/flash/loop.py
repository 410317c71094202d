"""Runs a plan step by step, checks each one, and says which one failed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bridges.flash.by_words import find_by_words
from bridges.flash.grounding import LocatedAnchor, grounded
from bridges.flash.vla_steps import CarryOffset
from bridges.planners.context import GaveUp, TranscribedClient
from rpent.errors import BadInput, Refused
from rpent.geometry.vectors import UP, Array, length, vector
from skills.flash.plan import GRASPS, LOCATE, MOVES_PART, Anchor, Step
from skills.models.vision import SIGLIP

GRASP_TRIES = 3
# The most steps that lead up to a grasp, and are repeated with it.
_APPROACH_STEPS = 6
_USES = dict.fromkeys(GRASPS, "pick") | {"place": "place", "turn_knob": "turn"}
_USES |= {"open_part": "open", "close_part": "close"}
_GOOD_SCORE, _SAME_THING_M = 0.8, 0.04
_HOVER_M = 0.14
# For RPent's plans, which state no expectations: 10 cm, to the nearest centimetre.
_DEFAULT_WITHIN_M = 0.105
_STOPPED_FROM_OUTSIDE = ("stopped", "cancelled", "interrupted", "shutdown")


class _Ended(Exception):
    """The episode is over."""


class _StepFailed(Exception):
    pass


class _NoHold(_StepFailed):
    """A grasp missed, or the object was dropped. Locating it again may fix that."""


class FlashLoop:
    """Runs a plan's steps on a robot, each moved to where its anchor is found now."""

    def __init__(
        self, robot: TranscribedClient, steps: list[Step], anchors: list[Anchor], cameras: list[str]
    ) -> None:
        self._robot = robot
        self._anchors = {anchor.phrase: anchor for anchor in anchors}
        self._scene_camera = cameras[0]
        self._wrist = next((name for name in cameras if "wrist" in name), None)
        self._found: dict[str, LocatedAnchor] = {}
        self._steps = steps
        self._carry = CarryOffset()
        # A robot that an operator judges may be real, so it makes only the plan's own moves.
        self._supervised = robot.transcript.episode.spec.judged_by_operator

    async def run(self) -> None:
        """Run the plan until it solves the task or awaits a verdict. Else raise `GaveUp`."""
        try:
            await self._locate_unscheduled()
            await self._follow()
            if self._supervised:
                await self._robot.await_verdict("The plan has run. Is the task done?")
                return
            await self._move("set_gripper", self._arm(self._steps[-1]) | {"steps": 20})
        except _Ended:
            return
        except _StepFailed as failure:
            raise GaveUp(f"Flash stopped outside its steps: {failure}") from None
        raise GaveUp("Flash ran every step, but the task is not solved.")

    async def _locate_unscheduled(self) -> None:
        """RPent's plans have no locate steps: all their anchors are found at the start."""
        scheduled = {step.anchor for step in self._steps if step.action == LOCATE}
        for phrase in dict.fromkeys(step.anchor for step in self._steps):
            if phrase is not None and phrase not in scheduled:
                await self._locate(phrase)

    async def _follow(self) -> None:
        index, tries = 0, dict.fromkeys(range(len(self._steps)), 1)
        while index < len(self._steps):
            step = self._steps[index]
            try:
                index = await self._step_from(index, tries)
            except (_StepFailed, Refused) as failure:
                about = f"{step.action}, {step.anchor}" if step.anchor else step.action
                raise GaveUp(
                    f"Flash stopped at step {index + 1} of {len(self._steps)} ({about}): {failure}"
                ) from None

    async def _step_from(self, index: int, tries: dict[int, int]) -> int:
        """Run a step, and return the next: an earlier one if a grasp is to be tried again."""
        try:
            await self._run_step(self._steps[index])
        except _NoHold as failure:
            grasp = next((i for i in range(index, -1, -1) if self._steps[i].closes), None)
            if grasp is None or self._supervised or tries[grasp] == GRASP_TRIES:
                raise
            tries[grasp] += 1
            self._robot.transcript.text("system", f"{failure} Looking again.")
            return await self._back_to(grasp)
        return index + 1

    async def _run_step(self, step: Step) -> None:
        if step.action == LOCATE:
            await self._locate(str(step.anchor))
            return
        if step.anchor is not None and step.anchor not in self._found:
            await self._locate(step.anchor)
        if step.action == "pick" and step.anchor and not self._found[step.anchor].sure:
            await self._look_closer(step)
        found = self._found[step.anchor] if step.anchor else None
        arguments = self._carry.shifted(step, grounded(step, found, self._scene_camera))
        if "then_place" in arguments and not any(dict(arguments["then_place"] or {}).values()):
            arguments["then_place"] = await self._next_destination(step)
        result = await self._move(step.action, arguments)
        _check(step, result)
        self._carry.note(step, result)

    async def _next_destination(self, pick: Step) -> dict[str, Any] | None:
        """Where the `place` after a pick will go in this scene."""
        index = next(n for n, step in enumerate(self._steps) if step is pick)
        place = next((step for step in self._steps[index:] if step.action == "place"), None)
        if place is None:
            return None
        if place.anchor is not None and place.anchor not in self._found:
            await self._locate(place.anchor)
        found = self._found[place.anchor] if place.anchor else None
        arguments = grounded(place, found, self._scene_camera)
        return {key: arguments[key] for key in ("xyz", "id", "relation") if key in arguments}

    async def _locate(self, phrase: str, near: Array | None = None) -> None:
        anchor = self._anchors[phrase]
        arguments = self._description(anchor) | {"camera": self._scene_camera}
        if anchor.signature is not None and anchor.camera not in (None, self._scene_camera):
            arguments["camera"] = arguments["seen_camera"] = anchor.camera
        if near is not None:
            arguments["near"] = near.round(4).tolist()
        try:
            result = (await self._robot.call(LOCATE, arguments)).data
        except Refused:
            if anchor.signature is None and await self._locate_by_words(anchor):
                return
            raise
        except BadInput as error:
            raise BadInput(f"The plan's anchor {phrase!r} cannot be looked for. {error}") from error
        if _in_doubt(anchor, result) and await self._locate_by_words(anchor):
            return
        if not result["found"]:
            raise _StepFailed(f"{phrase!r} is not in view.")
        self._found[phrase] = found = LocatedAnchor.of(result, anchor)
        if anchor.locator == SIGLIP.name and anchor.signature and anchor.signature.kind == "object":
            # The source run meant the thing as a whole, and so gave its id.
            things = (await self._robot.call("view_scene")).data["things"]
            gaps = {thing["id"]: length(found.position - thing["world_xyz"]) for thing in things}
            if near_by := [id for id in gaps if gaps[id] < _SAME_THING_M]:
                self._found[phrase] = replace(found, id=min(near_by, key=gaps.__getitem__))

    def _uses(self, anchor: Anchor) -> list[Step]:
        return [s for s in self._steps if s.anchor == anchor.phrase and s.action != LOCATE]

    async def _locate_by_words(self, anchor: Anchor) -> bool:
        """Whether it was found. The search may move a hand, which only a simulated plan may do."""
        if self._supervised or SIGLIP.name not in self._robot.transcript.episode.models:
            return False
        own = [step.action for step in self._uses(anchor)]
        if not own or anchor.noun in ("object", "spot"):
            return False
        spot = anchor.signature is not None and anchor.signature.kind == "spot"
        if spot and not {*own} <= {"pick", "place", *MOVES_PART}:
            # Waypoints are measured from a spot on the thing, and words find only the thing.
            return False
        self._robot.transcript.text("system", f"Looking for {anchor.phrase!r} by its name.")
        picked = [s.anchor for s in self._steps if s.closes and s.anchor != anchor.phrase]
        taken = {self._found[each].id for each in picked if each in self._found} - {None}
        use = _USES.get(own[0])
        found = await find_by_words(self._robot, self._move, anchor, use, taken)
        if found is not None:
            thing, step = found
            place = vector(thing["world_xyz"]), 0.0, True, thing["point"], self._scene_camera, step
            # What is put on "the drawer" goes on its chest.
            on_top = all(s.arguments.get("relation") == "on" for s in self._uses(anchor))
            id = thing.get("of", thing["id"]) if on_top else thing["id"]
            self._found[anchor.phrase] = LocatedAnchor(*place, id)
        return found is not None

    async def _look_closer(self, step: Step) -> None:
        """Locate the object again with the wrist camera, and use that if it sees all of it."""
        phrase = str(step.anchor)
        found, anchor = self._found[phrase], self._anchors[phrase]
        if self._supervised or self._wrist in (None, found.camera):
            return
        hover = (found.position + _HOVER_M * UP).round(4).tolist()
        await self._move("reach", self._arm(step) | {"xyz": hover, "approach": [0, 0, -1]})
        closer = {"camera": self._wrist, "near": found.position.tolist()}
        result = (await self._robot.call(LOCATE, self._description(anchor) | closer)).data
        if result["found"] and result["sure"]:
            self._found[phrase] = LocatedAnchor.of(result, anchor)

    async def _back_to(self, grasp: int) -> int:
        """Let go, back off, find the grasp's anchor again, and return the step to go on from."""
        arm = self._arm(self._steps[grasp])
        await self._move("set_gripper", arm | {"gripper": "open"})
        approach = vector(self._steps[grasp].arguments.get("approach", -UP))
        away = (-approach / length(approach)).tolist()
        await self._move("push", arm | {"direction": away, "distance": 0.1})

        earliest = grasp if self._steps[grasp].anchor else max(0, grasp - _APPROACH_STEPS)
        before = self._steps[earliest : grasp + 1]
        phrase = next((step.anchor for step in reversed(before) if step.anchor), None)
        start = grasp
        while start > earliest and self._leads_up(self._steps[start - 1], phrase):
            start -= 1
        if phrase is not None and self._anchors[phrase].camera in (None, self._scene_camera):
            await self._locate(phrase, self._found[phrase].position)
        return start

    async def _move(self, tool: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        data = (await self._robot.call(tool, arguments)).data
        if data.get("terminated"):
            raise _Ended
        if data.get("truncated"):
            raise _StepFailed("the episode ran out of control steps.")
        result: dict[str, Any] = data.get("log", {}).get("result", {})
        if result.get("stop_reason") in _STOPPED_FROM_OUTSIDE:
            raise _StepFailed("someone stopped the motion.")
        return result

    def _description(self, anchor: Anchor) -> dict[str, Any]:
        """The arguments that tell `locate` what to look for."""
        if anchor.signature is not None:
            return {"signature": anchor.signature.model_dump(exclude_none=True)}
        # Two mugs are "mug" and "mug 2". The recorded position tells them apart.
        return {
            "prompt": anchor.noun if anchor.noun in self._anchors else anchor.phrase,
            "locator": "segment" if anchor.locator == "segment" else "molmo",
            "near": anchor.position,
        }

    @staticmethod
    def _leads_up(step: Step, phrase: str | None) -> bool:
        moves = step.action not in (LOCATE, "place", "release", "push", "move_arc", *MOVES_PART)
        return moves and not step.closes and step.anchor in (phrase, None)

    @staticmethod
    def _arm(step: Step) -> dict[str, Any]:
        return {"arm": step.arguments["arm"]} if "arm" in step.arguments else {}


def _in_doubt(anchor: Anchor, result: Mapping[str, Any]) -> bool:
    """Whether the anchor's words should decide, after what `locate` has given."""
    if anchor.signature is None:
        # SigLIP, unlike the other models, does better after a closer look.
        return result["locator"] == SIGLIP.name and not result.get("sure")
    if not result["found"] or anchor.locator != SIGLIP.name:
        return not result["found"]
    # These very words found it in the source run, so they outrank a doubtful match of colours.
    doubtful = result["look_alikes"] or result["score"] < _GOOD_SCORE
    return bool(doubtful or anchor.signature.kind == "spot")


def _check(step: Step, result: Mapping[str, Any]) -> None:
    reason = str(result.get("stop_reason")).replace("_", " ")
    must_hold = step.expect.holding if step.expect else step.action in ("pick", "grasp")
    if reason == "dropped" or (must_hold and result.get("holding", False) is False):
        raise _NoHold(f"the hand holds nothing ({'dropped' if reason == 'reached' else reason}).")
    within = step.expect.within_m if step.expect else None
    if step.expect is None and step.action.startswith("move_"):
        within = _DEFAULT_WITHIN_M
    short = result.get("final_dist_m", 0.0)
    if (within is not None and short > within) or (within is None and "phase" in result):
        raise _StepFailed(f"the hand ended {short:.3f} m short of its target ({reason}).")
