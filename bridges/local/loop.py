"""Carries out goals with the task-level tools. Each tool looks at what it has done."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

from bridges.local.goals import Goal
from bridges.local.steps import Found, Step, ordered
from bridges.planners.context import GaveUp, TranscribedClient
from rpent.errors import Refused
from rpent.robot import ArmInfo
from skills.perception.words.description import describe

TRIES = 2
_USES = {"put": "pick", "take": "pick", "open": "open", "close": "close"}
_TOOLS = {"open": "open_part", "close": "close_part"}
_STOPPED_FROM_OUTSIDE = ("stopped", "cancelled", "interrupted", "shutdown", "safety_stop")
# Near the end of its reach, an arm can no longer point its hand down.
_EASY_SHARE = 0.85


class Ended(Exception):
    """The simulator has ended the episode as solved."""


class Failed(GaveUp):
    """The planner gives up. `cause` is words, grounding or skill."""

    def __init__(self, cause: str, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


class LocalLoop:
    """One episode's goals, from their words to the last check."""

    def __init__(self, robot: TranscribedClient, arms: Mapping[str, ArmInfo], tries: int) -> None:
        self._robot, self._arms, self._tries = robot, arms, tries
        self._found: dict[str, list[Found]] = {}
        self._loads: set[int] = set()
        self._disturbed: set[int] = set()

    async def run(self, goals: Sequence[Goal]) -> None:
        """Carry out the goals, or raise `Failed` or `Ended`.

        Every thing is found before any is moved, since words like "the left one" describe the scene
        as it was.
        """
        await self._empty_the_hand()
        steps: list[Step] = []
        for goal in goals:
            steps += await self._bind(goal, may_wait=any(s.goal.verb == "open" for s in steps))
        done: list[Step] = []
        for step in ordered(steps):
            for each in [step] if step.thing else await self._bind(step.goal, may_wait=False):
                await self._carry_out(each)
                done.append(each)
        for step in done * (self._tries > 1):
            if step.place and step.thing and step.thing["id"] in self._disturbed:
                self._say(f"{step.goal.thing!r} was pushed after it was set down.")
                await self._carry_out(step)

    async def _empty_the_hand(self) -> None:
        """Set down any load, such as one that a failed Flash plan has left in the hand."""
        log = (await self._robot.call("view_env_state")).data["log"]
        if log["result"] and log["result"].get("holding"):
            spot = (await self._find("the table", "place", set()))[0]
            arm = {key: value for key, value in log["command"].items() if key == "arm"}
            with contextlib.suppress(Refused):
                await self._move("place", arm | {"xyz": spot["world_xyz"]})
            self._found.clear()

    async def _bind(self, goal: Goal, *, may_wait: bool) -> list[Step]:
        use = _USES.get(goal.verb, "turn")
        try:
            things = await self._find(goal.thing, use, self._loads if use == "pick" else set())
        except Failed:
            if not (may_wait and use == "pick"):
                raise
            things = []
        own = {thing["id"] for thing in things}
        self._loads |= own if use == "pick" else set()
        # The top of "the drawer" is that of its chest, whichever drawer is meant.
        chest = goal.relation == "on_top" and describe(str(goal.place)).part == "drawer"
        words = goal.place and "any " * chest + goal.place
        places = await self._find(words, "place", own) if words else []
        place = self._way_in(places[0], goal) if places else None
        return [Step(goal, thing, place) for thing in things] or [Step(goal, None, place)]

    async def _find(self, words: str, use: str, other_than: set[int]) -> list[Found]:
        known = self._found.setdefault(words, [])
        mistaken = use == "place" and any(each["id"] in other_than for each in known)
        if mistaken or not known:
            other_than = other_than | self._loads if mistaken else other_than
            others = {"other_than": sorted(other_than)} if other_than else {}
            try:
                result = await self._move("find", {"prompt": words, "to": use} | others)
            except Refused as refusal:
                raise Failed("grounding", str(refusal)) from None
            if "things" not in result:
                raise Failed("skill", f"The look for {words!r} ended with {_why(result)}.")
            if not result["sure"]:
                ids = ", ".join(str(thing["id"]) for thing in result["things"])
                self._say(f"{words!r} is taken to be id {ids}, which is not certain.")
            if mistaken:
                # This place had been matched to a thing that is to be moved. Earlier steps share
                # the entry, so it is corrected in place.
                known[0].clear()
                known[0].update(result["things"][0])
            else:
                known += result["things"]
        return known

    def _way_in(self, place: Found, goal: Goal) -> Found:
        """Where "in" leads: to the place itself, or to its one drawer or door if that is shut."""
        if goal.relation != "in" or "of" in place or not place.get("fronts"):
            return place
        fronts = [front for front in place["fronts"] if front["open"]] or place["fronts"]
        if len(fronts) > 1:
            ids = ", ".join(str(front["id"]) for front in fronts)
            raise Failed("grounding", f"{goal.place!r} has several drawers ({ids}). Say which.")
        return fronts[0] | {"of": place["id"]} if not fronts[0]["open"] else place

    async def _carry_out(self, step: Step) -> None:
        self._say(f"Next: {step.goal}.")
        problem = ""
        moves = step.goal.verb in ("put", "take")
        for number in range(self._tries):
            try:
                if number and moves:
                    await self._find_again(step)
                problem = await (self._carry(step) if moves else self._work(step))
            except Refused as refusal:
                # Nothing has changed, so the same call would be refused again.
                problem = str(refusal)
                break
            if not problem:
                return
            self._say(problem)
        raise Failed("skill", f"Could not {step.goal}. {problem}")

    async def _find_again(self, step: Step) -> None:
        """Find the step's thing by name if its id is gone. A thing that fell may have a new id."""
        assert step.thing is not None
        ids = {thing["id"] for thing in (await self._robot.call("view_scene")).data["things"]}
        if step.thing["id"] not in ids:
            name = describe(step.goal.thing).name
            self._found.pop(name, None)
            step.thing = (await self._find(name, "pick", self._loads & ids))[0]

    async def _work(self, step: Step) -> str:
        """Open, shut or turn something. Returns what went wrong, if anything."""
        assert step.thing is not None
        verb, part = step.goal.verb, step.thing
        tool = _TOOLS.get(verb, "turn_knob")
        how = {} if verb in _TOOLS else {"to": verb.removeprefix("turn ")}
        result = await self._move(tool, self._arm(self._nearest(part)) | {"id": part["id"]} | how)
        return "" if result["reached"] else f"{tool} ended with {_why(result)}."

    async def _carry(self, step: Step) -> str:
        """Pick, and place if there is a place. Returns what went wrong, if anything."""
        assert step.thing is not None
        thing, ways = step.thing, _ways(step)
        giver, taker = self._choose_arms(thing, step.place or thing)
        suited = {"then_place": ways[0]} if ways and giver == taker else {}
        try:
            result = await self._move("pick", self._arm(giver) | {"id": thing["id"]} | suited)
        except Refused:
            if len(ways) < 2 or not suited:
                raise
            suited = {"then_place": ways[1]}
            result = await self._move("pick", self._arm(giver) | {"id": thing["id"]} | suited)
        if not result["holding"]:
            return f"pick ended with {_why(result)}."
        if giver != taker and not (result := await self._move("handoff", {}))["holding"]:
            raise Failed("skill", f"Could not {step.goal}. handoff ended with {_why(result)}.")
        return await self._place(step, taker, ways) if ways else ""

    async def _place(self, step: Step, arm: str, ways: list[dict[str, Any]]) -> str:
        assert step.thing is not None
        problem = ""
        for way in [*ways, ways[0]][: len(ways) + self._tries - 1]:
            try:
                result = await self._move("place", self._arm(arm) | way)
            except Refused as refusal:
                problem = str(refusal)
                continue
            problem = f"place ended with {_why(result)}."
            if not result["holding"]:
                self._disturbed.discard(step.thing["id"])
                return "" if result["reached"] else problem
        if step.place and step.place.get("kind") == "compartment":
            # A load that does not fit the compartment is laid across its opening, to free the hand.
            *xy, floor = step.place["world_xyz"]
            top = {"xyz": [*xy, floor + step.place["size"][2]]}
            with contextlib.suppress(Refused):
                if not (await self._move("place", self._arm(arm) | top))["holding"]:
                    raise Failed("skill", f"Could not {step.goal}. {problem} It was left on top.")
        raise Failed("skill", f"Could not {step.goal}. {problem} The hand still holds it.")

    def _choose_arms(self, thing: Found, place: Found) -> tuple[str, str]:
        """The arms that pick and that place: one if it easily reaches both, or else the nearest."""
        best = min(self._arms, key=lambda arm: max(self._stretch(arm, e) for e in (thing, place)))
        if max(self._stretch(best, each) for each in (thing, place)) < _EASY_SHARE:
            return best, best
        return self._nearest(thing), self._nearest(place)

    def _nearest(self, found: Found) -> str:
        return min(self._arms, key=lambda arm: self._stretch(arm, found))

    def _stretch(self, arm: str, found: Found) -> float:
        """The share of its reach that an arm needs, and 1 more if that is outside its box."""
        info, xyz = self._arms[arm], found["world_xyz"]
        inside = all(info.low[axis] <= xyz[axis] <= info.high[axis] for axis in (0, 1))
        return math.dist(info.shoulder, xyz) / info.reach + (not inside)

    def _arm(self, name: str) -> dict[str, Any]:
        return {"arm": name} if len(self._arms) > 1 else {}

    async def _move(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        data = (await self._robot.call(tool, arguments)).data
        if data["terminated"]:
            raise Ended
        if data["truncated"]:
            raise Failed("skill", "The episode ran out of control steps.")
        result: dict[str, Any] = data["log"]["result"]
        if result.get("stop_reason") in _STOPPED_FROM_OUTSIDE:
            raise GaveUp(f"{tool} was stopped: {result['stop_reason']}.")
        moves = result.get("disturbed") or ()
        self._disturbed |= {each["id"] for each in moves if (each["moved_m"] or 0) > 0.02}
        return result

    def _say(self, text: str) -> None:
        self._robot.transcript.text("assistant", text)


def _ways(step: Step) -> list[dict[str, Any]]:
    """The arguments of `place` that would meet the goal, the best first."""
    place, relation, thing = step.place, step.goal.relation, step.thing
    if place is None or thing is None:
        return []
    if place["id"] is None:
        return [{"xyz": place["world_xyz"]}]
    whole = place.get("of", place["id"])
    if relation == "on_top":
        return [{"id": whole, "relation": "on"}]
    if relation == "on" and describe(str(step.goal.place)).name.endswith("shelf"):
        # A thing on a shelf stands on its board, under its top.
        return [{"id": whole, "relation": "in"}, {"id": whole, "relation": "on"}]
    if relation == "on" and place.get("kind") in ("drawer", "door"):
        return [{"id": whole, "relation": "on"}]
    if relation == "next_to":
        sides = ["left_of", "right_of", "in_front_of", "behind"]
        if thing["point"] and place["point"] and thing["point"][1] > place["point"][1]:
            sides[:2] = sides[1::-1]
        return [{"id": whole, "relation": side} for side in sides]
    if relation == "to":
        return [{"id": place["id"]}]
    return [{"id": place["id"], "relation": relation}]


def _why(result: Mapping[str, Any]) -> str:
    return str(result["stop_reason"]).replace("_", " ")
