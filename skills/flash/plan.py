"""The two files of a Flash plan. RPent's own, which have fewer keys, are read as well."""

from __future__ import annotations

import json
import logging
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from rpent.arguments import Number, Xy, Xyz
from rpent.errors import BadInput, unknown
from rpent.files.jsonfiles import plain, read_json, write_whole
from rpent.files.validation import Model, validated
from skills.flash.appearance import StoredModel
from skills.flash.signature import Signature

FORMAT_VERSION = 1
PLAN_SUFFIX, ANCHORS_SUFFIX = "_plan.json", "_anchors.json"
LOCATE = "locate"
GRASPS = ("pick", "grasp", "pi0_pick")
MOVES_PART = ("open_part", "close_part", "turn_knob")
_IDLE_KEYS = {"anchor_distance", "comment", "_comment", "note", "_note"}
"""Keys that are ignored: one of RPent's, and people's comments."""
_OPERATES = re.compile(r"\W*(open|close|shut|turn|switch|twist|pull|push|slide|press)\b", re.I)

log = logging.getLogger(__name__)


class Expectation(StoredModel, extra="forbid"):
    """What must hold after a step for the plan to go on."""

    holding: bool = False
    within_m: Number | None = None
    """How far from its target the hand may end."""


class Step(StoredModel):
    """One tool call of a plan, with the anchor that it follows and the result that it expects."""

    action: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    anchor: str | None = None
    """The phrase of the anchor that this step finds, or moves with."""
    offset: Annotated[list[Number], Field(min_length=2, max_length=3)] | None = None
    """From the anchor to the step's `xyz` or `pivot`. With two numbers, the height is fixed."""
    expect: Expectation | None = None

    @property
    def operates(self) -> bool:
        """Whether it is a `pi0_pick` whose prompt asks to work a drawer, door or knob."""
        prompt = str(self.arguments.get("prompt"))
        return self.action == "pi0_pick" and _OPERATES.match(prompt) is not None

    @property
    def closes(self) -> bool:
        """Whether the step grasps something."""
        shuts = str(self.arguments.get("gripper")).lower() in ("1", "1.0", "close")
        grasps = self.action in GRASPS and not self.operates
        return grasps or (self.action == "set_gripper" and shuts)

    @property
    def opens(self) -> bool:
        """Whether the step releases something."""
        asked = str(self.arguments.get("gripper")).lower() in ("-1", "-1.0", "open")
        return self.action in ("place", "release") or (self.action == "set_gripper" and asked)

    @property
    def position_key(self) -> str | None:
        return next((key for key in ("xyz", "pivot") if key in self.arguments), None)


class Anchor(StoredModel):
    """An object or place that a plan's steps are relative to, and how to find it again."""

    phrase: str
    locator: str = "geometry"
    """Ours is "geometry", or "siglip" if the phrase is what found the thing in the source run.
    RPent's "segment" and "molmo" find the phrase with a model."""
    camera: str | None = None
    median_xy: Xy
    z_top: Number | None = None
    readings: list[Xyz] = Field(default_factory=list)
    signature: Signature | None = None

    @property
    def noun(self) -> str:
        """Its phrase without the number that tells two of a name apart, as in "mug 2"."""
        return re.sub(r" \d+$", "", self.phrase)

    @property
    def position(self) -> list[float]:
        return [*self.median_xy, self.z_top or 0.0]


class _File(StoredModel):
    format_version: int = FORMAT_VERSION
    task: str = ""
    language: str = ""
    source: dict[str, Any] = Field(default_factory=dict)


class PlanFile(_File):
    """The contents of a plan's file: its steps."""

    goal_graph: dict[str, Any] = Field(default_factory=dict)
    plan: Annotated[list[Step], Field(min_length=1)]


class AnchorsFile(_File):
    """The contents of the anchors file that lies beside a plan."""

    anchors: list[Anchor]
    prompts_without_readings: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _phrases_differ(self) -> Self:
        phrases = [anchor.phrase for anchor in self.anchors]
        if twice := [phrase for phrase in phrases if phrases.count(phrase) > 1]:
            raise ValueError(f"two anchors have the phrase {twice[0]!r}")
        return self


def anchors_path(plan_path: Path) -> Path:
    """The anchors file that belongs to a plan file."""
    return plan_path.with_name(
        plan_path.name.removesuffix(PLAN_SUFFIX).removesuffix(".json") + ANCHORS_SUFFIX
    )


def read_plan(path: Path) -> tuple[PlanFile, AnchorsFile]:
    plan = _read(PlanFile, path)
    if not anchors_path(path).is_file():
        raise BadInput(f"{path} needs its anchors beside it, in {anchors_path(path).name}.")
    anchors = _read(AnchorsFile, anchors_path(path))
    if plan.task and anchors.task and plan.task != anchors.task:
        raise BadInput(f"{path} is for {plan.task}, but its anchors are for {anchors.task}.")
    phrases = [anchor.phrase for anchor in anchors.anchors]
    for number, step in enumerate(plan.plan, 1):
        if step.anchor not in phrases and (step.anchor is not None or step.action == LOCATE):
            raise BadInput(
                f"{path}, step {number}: {anchors_path(path).name} has no anchor {step.anchor!r}. "
                f"It has: {', '.join(phrases) or 'none'}."
            )
    return plan, anchors


def write_plan(folder: Path, cell: str, plan: PlanFile, anchors: AnchorsFile) -> list[Path]:
    """Write both files. The plan goes last, so a plan that exists has its anchors."""
    paths = [folder / f"{cell}{PLAN_SUFFIX}", folder / f"{cell}{ANCHORS_SUFFIX}"]
    write_whole(paths[1], _text(anchors))
    write_whole(paths[0], _text(plan))
    return paths


def _read(model: type[Model], path: Path) -> Model:
    content = read_json(path, FORMAT_VERSION)
    parsed = validated(model, content, path)
    for number, step in enumerate(content["plan"] if model is PlanFile else [], 1):
        for key in sorted(step.keys() - Step.model_fields.keys() - _IDLE_KEYS):
            problem = unknown("key", key, Step.model_fields)
            log.warning("%s, step %d: %s It is left out.", path, number, problem)
    return parsed


def _text(content: _File) -> str:
    """JSON with one line for each step or anchor."""
    entries = []
    for key, value in plain(content.model_dump(exclude_none=True), 4).items():
        text = json.dumps(value, ensure_ascii=False)
        if key in ("plan", "anchors") and value:
            lines = [f"    {json.dumps(item, ensure_ascii=False)}" for item in value]
            text = "[\n" + ",\n".join(lines) + "\n  ]"
        entries.append(f'  "{key}": {text}')
    return "{\n" + ",\n".join(entries) + "\n}\n"
