"""A plan from one of our run folders. Whatever the agent measured or clicked becomes an anchor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rpent.errors import BadInput
from rpent.geometry.vectors import Array, length, vector
from rpent.records.frames import load_frame
from rpent.records.run import Run
from skills.flash.instruction import Goal
from skills.flash.naming import moments, unique
from skills.flash.plan import GRASPS, LOCATE, MOVES_PART, Anchor, Expectation, Step
from skills.flash.signature import Signature, object_signature, spot_signature
from skills.perception.survey import Survey

ATTACH_WITHIN_M = 0.30
_SAME_SPOT_M = 0.015
# How much farther from its target than in the source run a move may end.
_SLACK_M = 0.04
_AIMED = ("pick", "place", *MOVES_PART)
_MEASURES = ("segment", "back_project", "fit_shape", "locate", "point")


@dataclass(eq=False)
class _Mark:
    """A candidate anchor, found while reading a run."""

    signature: Signature
    step: int
    camera: str
    phrase: str = ""
    locator: str = "geometry"

    @property
    def position(self) -> Array:
        return vector(self.signature.position)


@dataclass
class _Named:
    """The words that found a thing or a part, and its pixel at a step before it was moved."""

    words: str
    step: int
    pixel: list[int] | None
    whole: bool


class _Marks:
    """The anchors of a run, and which of them the agent looked at last."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._ready = run.last("ready")
        self._scenes: dict[tuple[int, str], Survey] = {}
        self.all: list[_Mark] = []
        self.recent: list[_Mark] = []
        self.named: dict[int, _Named] = {}
        """What `find` has given, by id."""

    def of_object(self, step: int, camera: str | None, pixel: Sequence[int]) -> _Mark | None:
        scene, camera = self._scene(step, camera)
        blob = scene.blob_at(pixel)
        return self._keep(object_signature(scene, blob), step, camera) if blob else None

    def of_spot(self, step: int, camera: str | None, xyz: Sequence[float]) -> _Mark | None:
        scene, camera = self._scene(step, camera)
        signature = spot_signature(scene, vector(xyz))
        return self._keep(signature, step, camera) if signature else None

    def of_target(
        self, step: int, camera: str | None, pixel: Sequence[int], xyz: Sequence[float]
    ) -> _Mark | None:
        """Where something was placed: a container as a whole, or else the spot."""
        blob = self._scene(step, camera)[0].blob_at(pixel)
        hollow = blob is not None and blob.rim is not None
        return self.of_object(step, camera, pixel) if hollow else self.of_spot(step, camera, xyz)

    def nearest(self, xyz: Sequence[float]) -> _Mark | None:
        """The anchor near `xyz`, preferring what the agent measured just before it moved."""
        for marks in (self.recent, self.all[::-1]):
            near = [(length((mark.position - xyz)[:2]), mark) for mark in marks]
            distance, mark = min(near, key=lambda pair: pair[0], default=(0.0, None))
            if mark is not None and distance <= ATTACH_WITHIN_M:
                return mark
        return None

    def _keep(self, signature: Signature, step: int, camera: str) -> _Mark:
        for mark in self.all:
            alike = (mark.step, mark.camera, mark.signature.kind) == (step, camera, signature.kind)
            if alike and length(mark.position - signature.position) < _SAME_SPOT_M:
                return mark
        self.all.append(_Mark(signature, step, camera))
        return self.all[-1]

    def _scene(self, step: int, camera: str | None) -> tuple[Survey, str]:
        camera = camera or str(self._ready["cameras"][0])
        if (step, camera) not in self._scenes:
            frame = load_frame(self._run.folder, step, camera)
            if frame is None:
                raise BadInput(f"{self._run.folder} has lost the {camera} frame of step {step}.")
            self._scenes[step, camera] = Survey(frame, *self._ready["workspace"])
        return self._scenes[step, camera], camera


def plan_from_run(run: Run, goals: Sequence[Goal]) -> tuple[list[Step], list[Anchor]]:
    marks = _Marks(run)
    records: list[dict[str, Any]] = []
    steps: list[Step] = []
    used: list[_Mark | None] = []
    for record in run.attempts[-1].steps[1:]:
        _note_readings(marks, run, record["step"] - 1)
        if record["command"] and record["command"]["action"] == "find":
            words, seen = record["command"]["prompt"], record["result"].get("seen_step")
            for thing in record["result"].get("things", ()):
                marks.named[thing["id"]] = _Named(words, seen, thing["point"], "of" not in thing)
                if "of" in thing:
                    marks.named.setdefault(thing["of"], _Named(words, seen, None, whole=False))
        elif record["command"] and not _in_vain(record):
            step, mark = _step(marks, record)
            records.append(record)
            steps.append(step)
            used.append(mark)
    _finish(steps, records)
    anchors = _name(steps, used, goals)
    plan = []
    waiting = sorted({mark for mark in used if mark}, key=lambda m: (m.step, used.index(m)))
    for index, step in enumerate(steps):
        while waiting and index < len(records) and waiting[0].step < records[index]["step"]:
            plan.append(Step(action=LOCATE, anchor=waiting.pop(0).phrase))
        plan.append(step)
    return plan, anchors


def _in_vain(record: Mapping[str, Any]) -> bool:
    """A grasp that came up empty, or a place by id that kept its load, is not worth repeating."""
    command, result = record["command"], record["result"]
    kept = command["action"] == "place" and "id" in command and result.get("holding")
    return bool((command["action"] in GRASPS or kept) and not result.get("reached"))


def _note_readings(marks: _Marks, run: Run, step: int) -> None:
    """Mark what the agent measured after this step, in images of the last attempt."""
    found = [
        _measured(marks, event)
        for event in run.all("reading")
        if event["step"] == step
        and event["tool"] in _MEASURES
        and event["result"].get("world_xyz")
        and event["result"]["step"] >= run.attempts[-1].start
    ]
    marks.recent = [mark for mark in found if mark] or marks.recent


def _measured(marks: _Marks, event: Mapping[str, Any]) -> _Mark | None:
    result, tool = event["result"], event["tool"]
    where = result["step"], result["camera"]
    if "point" not in result or tool == "point":
        return marks.of_spot(*where, result["world_xyz"])
    clicked = event["arguments"] if tool == "segment" else {}
    return marks.of_object(*where, clicked.get("point", result["point"]))


def _step(marks: _Marks, record: Mapping[str, Any]) -> tuple[Step, _Mark | None]:
    """A recorded motion, with its pixels and step numbers replaced by an anchor."""
    arguments, result = dict(record["command"]), record["result"]
    action, pixel = arguments.pop("action"), arguments.pop("point", None)
    seen, camera = arguments.pop("step", -1) % record["step"], arguments.get("camera")
    named = marks.named.get(arguments.get("id", 0))
    if pixel is None and action in _AIMED and "xyz" not in arguments:
        # An id or a prompt chose the target. The plan must work without them, so it takes a pixel.
        pixel, seen, camera = result.get("point"), record["step"] - 1, None
        if named and named.pixel and (named.whole or pixel is None):
            # Words like "the left one" describe the scene before anything was moved.
            pixel, seen = named.pixel, named.step
            named.pixel = None if action == "pick" else pixel
        if pixel is None and action == "pick":
            raise BadInput(f"Step {record['step']} picks a thing that the scene camera missed.")
    if action in _AIMED or pixel:
        arguments = {k: v for k, v in arguments.items() if k not in ("id", "prompt", "camera")}
    if "then_place" in arguments:
        # When the plan runs, this is filled in from the next `place`.
        arguments["then_place"] = {}
    step = Step(action=action, arguments=arguments, expect=_expectation(result))
    mark = None
    if action == "pick":
        mark = marks.of_object(seen, camera, pixel)
    elif action in MOVES_PART:
        mark = marks.of_spot(seen, camera, result["aim_xyz"])
        if mark is None and named and pixel:
            mark = marks.of_object(seen, camera, pixel)
        if mark is None:
            raise BadInput(f"Step {record['step']} works a part that the image does not show.")
    elif action == "place" and "xyz" not in arguments and "target_xyz" in result:
        spot = result["target_xyz"]
        if relation := result.get("relation"):
            spot, step.arguments["relation"] = result["aim_xyz"], relation
        step.arguments["xyz"] = spot
        mark = marks.of_object(seen, camera, pixel) if pixel and named and named.whole else None
        mark = mark or (marks.of_target(seen, camera, pixel, spot) if pixel else None)
        mark = mark or marks.of_spot(seen, camera, spot)
    elif pixel:
        raise BadInput(f"Step {record['step']} gives {action} a pixel, which a plan cannot keep.")
    if mark is not None:
        marks.recent = [mark]
        if named and not mark.phrase:
            mark.phrase = unique(named.words, [each.phrase for each in marks.all])
            mark.locator = "siglip"
    if key := step.position_key:
        mark = mark or marks.nearest(step.arguments[key])
        if mark is not None:
            step.offset = (vector(step.arguments[key]) - mark.position).tolist()
    return step, mark


def _expectation(result: Mapping[str, Any]) -> Expectation | None:
    ended = result.get("terminated")
    holding = bool(result.get("holding")) and not ended
    if "final_dist_m" in result and not ended:
        return Expectation(holding=holding, within_m=round(result["final_dist_m"] + _SLACK_M, 3))
    return Expectation(holding=True) if holding else None


def _finish(steps: list[Step], records: Sequence[Mapping[str, Any]]) -> None:
    """Add what other scenes need and the source run did not: a fixed grasp, and a release."""
    for step, record, following in zip(steps, records, steps[1:], strict=False):
        result = record["result"]
        # Waypoints after a pick assume the same grasp, so it is fixed. `place` adapts to any.
        adapts = following.action == "place" and following.arguments.keys() <= {
            "xyz",
            "arm",
            "relation",
        }
        if step.action == "pick" and not adapts and "grasp_yaw" in result:
            side = result.get("grasp_side")
            step.arguments.update({"yaw": result["grasp_yaw"]} if side is None else {"side": side})
    # The source run was solved while still holding. Another scene may need a release.
    if records and records[-1]["result"].get("holding") and steps[-1].action != "place":
        arm = {key: value for key, value in steps[-1].arguments.items() if key == "arm"}
        steps.append(Step(action="release", arguments=arm))


def _name(
    steps: Sequence[Step], used: Sequence[_Mark | None], goals: Sequence[Goal]
) -> list[Anchor]:
    marks = list(dict.fromkeys(mark for mark in used if mark))
    for moment in moments(steps, goals):
        mark = next((mark for mark in reversed(used[: moment.index + 1]) if mark), None)
        if mark is not None and not mark.phrase:
            mark.phrase = unique(moment.phrase, [each.phrase for each in marks])
    for mark in marks:
        mark.phrase = mark.phrase or unique(mark.signature.kind, [each.phrase for each in marks])
    for step, mark in zip(steps, used, strict=False):
        step.anchor = mark.phrase if mark else None
    return [
        Anchor(
            phrase=mark.phrase,
            locator=mark.locator,
            camera=mark.camera,
            median_xy=mark.signature.position[:2],
            z_top=mark.signature.position[2],
            readings=[mark.signature.position],
            signature=mark.signature,
        )
        for mark in marks
    ]
