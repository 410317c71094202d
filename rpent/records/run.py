"""Reads a run folder: finished, still running, or cut short by a crash."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from rpent.errors import BadInput
from rpent.files.jsonfiles import check_version, read_json, read_lines
from rpent.records import (
    ACTIONS,
    DIAGNOSIS,
    EVENTS,
    FORMAT_VERSION,
    GROUND_TRUTH,
    HEADER,
    RESETS,
    STEPS,
)
from rpent.records.frames import saved_images

Options = TypeVar("Options", bound=BaseModel)


@dataclass(frozen=True)
class Attempt:
    """What happened from one start of the scene to the next reset, or to the end."""

    number: int
    steps: list[dict[str, Any]]
    """The first is the step that shows the fresh scene."""
    actions: list[list[float]]
    earlier_actions: int
    """How many of the run's actions came before these."""
    reset: dict[str, Any] | None
    """The call that ended it, if one did."""

    @property
    def start(self) -> int:
        return int(self.steps[0]["step"])

    @property
    def halts(self) -> list[int]:
        """How many of its actions had run at each of its steps."""
        return [step["actions"] - self.earlier_actions for step in self.steps]


class Run:
    """A read-only view of a run folder. Each file is read once, when it is first needed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / HEADER).is_file():
            raise BadInput(f"{folder} is not a run folder: it has no {HEADER}.")
        self.header = read_json(folder / HEADER, FORMAT_VERSION)
        for key in ("tag", "robot", "task", "options"):
            if key not in self.header:
                raise BadInput(f"{folder / HEADER} lacks {key!r}.")
        self.tag: str = self.header["tag"]
        if not isinstance(self.tag, str) or Path(self.tag).name != self.tag:
            raise BadInput(f"{folder / HEADER}: the tag {self.tag!r} must be a plain file name.")
        self.robot: str = self.header["robot"]
        self.task: dict[str, Any] = self.header["task"]
        self.audit_path = folder / f"{self.tag}.json"
        self.recipe_path = folder / f"{self.tag}_recipe.jsonl"
        self.transcript_path = folder / f"transcript_{self.tag}.json"

    @cached_property
    def steps(self) -> list[dict[str, Any]]:
        return self._lines(STEPS)

    @cached_property
    def events(self) -> list[dict[str, Any]]:
        return self._lines(EVENTS)

    @cached_property
    def actions(self) -> list[list[float]]:
        return [line["action"] for line in self._lines(ACTIONS)]

    @cached_property
    def attempts(self) -> list[Attempt]:
        """The run's attempts. Each begins at a reset, or at step 0 if that needed no reset."""
        starts = [(event["attempt"], event["step"]) for event in self.all("attempt")]
        if self.steps and not self.header.get("exploration", {}).get("needs_reset"):
            starts.insert(0, (1, 0))
        return [self._attempt(number, start) for number, start in starts]

    @cached_property
    def diagnosis(self) -> dict[str, Any] | None:
        """What a replay found after the episode's end, if there has been one."""
        path = self.folder / DIAGNOSIS
        return read_json(path, FORMAT_VERSION) if path.exists() else None

    def is_replaced(self) -> bool:
        """Whether the folder no longer holds this run, as when a resumed sweep starts it again."""
        return not (self.folder / HEADER).is_file() or Run(self.folder).header != self.header

    def all(self, event: str) -> list[dict[str, Any]]:
        return [line for line in self.events if line["event"] == event]

    def last(self, event: str) -> dict[str, Any]:
        """The latest event of this kind, or an empty one."""
        return self._latest.get(event, {})

    def images(self, step: int) -> dict[str, Path]:
        """The image of each camera that was read at this step, the scene camera first."""
        return saved_images(self.folder, step, self.last("ready").get("cameras", []))

    def options(self, kind: type[Options]) -> Options:
        """The robot's flags as they were given, without those that it no longer has.

        A flag whose file the run keeps names that copy.
        """
        kept = self.header.get("kept", {}).items()
        copies = {flag: self.folder / GROUND_TRUTH / Path(name).name for flag, name in kept}
        earlier = getattr(kind, "earlier_defaults", {})
        stored = {**earlier, **self.header["options"], **copies}.items()
        return kind.model_validate({k: v for k, v in stored if k in kind.model_fields})

    @property
    def task_language(self) -> str:
        return str(self.last("ready").get("task_language", ""))

    @property
    def success(self) -> bool:
        """The measured outcome.

        Before it is written, as after a crash, this is the operator's standing verdict or the
        simulator's check at the last step.
        """
        if outcome := self.last("outcome"):
            return bool(outcome["success"])
        judged = [e for e in self.all("operator") if e["kind"] in ("verdict", "verdict_cleared")]
        if judged and (judged[-1]["kind"], judged[-1]["verdict"]) == ("verdict", "success"):
            return True
        return bool(self.steps and self.steps[-1]["terminated"])

    @property
    def outcome_known(self) -> bool:
        """False if an evaluator kept the score. `success` is then False, whatever happened."""
        return not self.task.get("evaluated")

    @property
    def verdicts(self) -> list[dict[str, Any]]:
        """The operator's verdicts, in the order in which they were given."""
        return [event for event in self.all("operator") if event["kind"] == "verdict"]

    @property
    def claim(self) -> dict[str, str] | None:
        """What the agent said in `finish`. It has no bearing on `success`."""
        event = self.last("claim")
        return {"status": event["status"], "summary": event["summary"]} if event else None

    @property
    def error(self) -> str | None:
        """The fault that ended the episode, if one did."""
        return self.last("fault").get("error")

    @property
    def problem(self) -> str | None:
        """The fault that ended the episode, or else why the planner ended early."""
        return self.error or self.last("planner").get("error")

    @property
    def seconds(self) -> float:
        return round(self.events[-1]["time"] - self.events[0]["time"], 3) if self.events else 0.0

    @cached_property
    def _latest(self) -> dict[str, dict[str, Any]]:
        return {line["event"]: line for line in self.events}

    def _attempt(self, number: int, start: int) -> Attempt:
        later = (step for step in self.steps[start + 1 :] if step["command"])
        reset = next((step for step in later if step["command"]["action"] in RESETS), None)
        steps = self.steps[start : reset["step"] if reset else None]
        first = steps[0]["actions"] if start else 0
        actions = self.actions[first : steps[-1]["actions"] if reset else None]
        return Attempt(number, steps, actions, first, reset["command"] if reset else None)

    def _lines(self, name: str) -> list[dict[str, Any]]:
        path = self.folder / name
        lines = [line for _, line in read_lines(path, may_be_torn=True)] if path.exists() else []
        for line in lines:
            check_version(line, path, FORMAT_VERSION)
        return lines
