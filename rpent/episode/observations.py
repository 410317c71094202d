"""The steps of an episode and their camera frames."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any

from rpent.errors import BadInput, Refused
from rpent.files.jsonfiles import plain
from rpent.geometry.camera import Frame
from rpent.records.frames import load_frame, save_frame, saved_images
from rpent.records.writer import RunWriter
from rpent.robot import Robot, RobotInfo, RobotState
from rpent.tool import Reply

DIGITS = 4
"""Results are rounded to this many decimals: a tenth of a millimetre."""


class Observations:
    """Only the latest step's frames stay in memory.

    A camera is read when someone first asks for its frame. That is possible until the robot
    moves on, so a caller that wants no images never pays for them.
    """

    def __init__(
        self, robot: Robot, info: RobotInfo, run: RunWriter, *, simulated: bool = False
    ) -> None:
        self._simulated = simulated
        self._robot = robot
        self._info = info
        self._run = run
        self._steps: list[dict[str, Any]] = []
        self._frames: dict[str, Frame] = {}
        self._current = False
        self._looks: dict[str, Frame] = {}
        self.moment = 0
        """Counts the control steps and resets."""
        self._lock = threading.RLock()

    @property
    def latest(self) -> int:
        return len(self._steps) - 1

    def record(
        self,
        state: RobotState,
        command: Mapping[str, Any] | None = None,
        result: Mapping[str, Any] | None = None,
        elapsed_s: float = 0.0,
        *,
        current: bool = True,
    ) -> int:
        """Add a step. `current` is False if the robot cannot be asked for its frames."""
        with self._lock:
            step = len(self._steps)
            record = {
                "step": step,
                "command": command,
                "result": plain(result, DIGITS),
                "state": plain(state.shown, DIGITS),
                "terminated": state.terminated,
                "truncated": state.truncated,
                "elapsed_s": round(elapsed_s, 3),
                "actions": self._run.action_count,
            }
            self._run.step(record)
            self._steps.append(record)
            self._frames = {}
            self._current = current
            if self._info.guarded:
                self._capture(step, self._info.cameras)
            return step

    def leave(self) -> None:
        """Note that the robot is about to move, so its cameras will not show the latest step."""
        with self._lock:
            self._current = False

    def advance(self) -> None:
        """Time has passed for the robot, or its scene has been reset."""
        self.moment, self._looks = self.moment + 1, {}

    def look(self, camera: str) -> Frame:
        """A frame of this very moment. A simulator's is kept, and may become the next step's."""
        if camera not in self._looks:
            frame = self._robot.capture([camera])[camera]
            if self._info.guarded and not self._simulated:
                return frame
            self._looks[camera] = frame
        return self._looks[camera]

    def at_hand(self) -> list[str]:
        """The cameras that have been read at the latest step."""
        return list(self._frames) if self._current else []

    def stay(self) -> None:
        """Undo `leave`: the robot refused its first command."""
        with self._lock:
            self._current = True

    def index(self, step: int) -> int:
        if not -len(self._steps) <= step <= self.latest:
            raise BadInput(f"There is no step {step}. Give 0 to {self.latest}, or -1: the latest.")
        return step % len(self._steps)

    def frame(self, camera: str, step: int = -1) -> Frame:
        with self._lock:
            step = self.index(step)
            self._capture(step, [camera])
            frame = self._frames.get(camera) if step == self.latest else None
        frame = frame or load_frame(self._run.folder, step, camera)
        if frame is None:
            raise Refused(f"Step {step} has no {camera} image. Call view_env_state for a new one.")
        return frame

    def view(self, step: int = -1, *, images: bool = True) -> Reply:
        """A step as the agent sees it."""
        with self._lock:
            step = self.index(step)
            if images:
                self._capture(step, self._info.cameras)
        record = self._steps[step]
        paths = saved_images(self._run.folder, step, self._info.cameras)
        inline = paths if self._info.inline_cameras is None else self._info.inline_cameras
        shown = {name: path for name, path in paths.items() if images and name in inline}
        data: dict[str, Any] = {
            "step": step,
            "task_language": self._info.task_language,
            **{key: record[key] for key in ("terminated", "truncated", "state")},
            "log": {key: record[key] for key in ("command", "result", "elapsed_s")},
            "images": [{"camera": name, "size": self.frame(name, step).size} for name in shown],
        }
        if self._info.inline_cameras is not None:
            data["artifacts"] = paths
        return Reply(data, [path.read_bytes() for path in shown.values()])

    def _capture(self, step: int, cameras: Sequence[str]) -> None:
        missing = [camera for camera in cameras if camera not in self._frames]
        if missing and self._current and step == self.latest:
            frames = {camera: self._looks[camera] for camera in missing if camera in self._looks}
            if unread := [camera for camera in missing if camera not in frames]:
                frames |= self._robot.capture(unread)
            if self._simulated and not self._info.guarded:
                # A call that ends without moving makes a new step of the same moment.
                self._looks |= frames
            for camera, frame in frames.items():
                save_frame(self._run.folder, step, camera, frame)
                self._frames[camera] = frame
