"""The interface of every robot: named arms, a pose and a grip per control step, and cameras."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from rpent.body import FRANKA_HAND, Gripper
from rpent.geometry.camera import Frame
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array


@dataclass(frozen=True)
class ArmInfo:
    """An arm's limits, in the world frame."""

    low: Sequence[float]
    """One corner of the box that targets must lie in."""
    high: Sequence[float]
    shoulder: Sequence[float]
    reach: float
    """The farthest that a target may be from the shoulder."""
    max_lead: float = 0.05
    """The farthest that a setpoint may run ahead of the hand, in metres."""
    max_turn: float = 0.5
    """The same for rotation, in radians."""
    gain: float = 1.0
    """How many times its remaining error a setpoint may lead by. Above 1 for an arm that lags."""
    max_opening: float = 0.08
    max_force: float = 100.0
    """The force in newtons at which every motion stops."""
    home_yaw: float = 0.0
    """The yaw in the middle of the wrist's range."""
    easy_reach: float | None = None
    """Given a choice, a grasp stays this near to the shoulder."""
    camera: str | None = None
    """The arm's wrist camera, with which skills that have no depth look at what it picks."""
    gripper: Gripper = FRANKA_HAND
    give: Sequence[float] = (0.0, 0.0)
    """How far, in metres and radians, friction may keep a compliant arm from its target."""
    touch_lead: float = 0.015
    """A setpoint this far ahead meets a hard surface with about `max_force`, or less."""
    push_lead: float | None = None
    """Near or against a surface, a stiff arm's setpoint advances by only this much in a step."""


@dataclass(frozen=True)
class RobotInfo:
    """A robot's arms, cameras and timing. Constant for an episode, unless it is `mobile`."""

    task_language: str
    arms: Mapping[str, ArmInfo]
    cameras: Sequence[str]
    """The scene camera comes first."""
    tick_s: float
    senses_depth: bool = True
    senses_opening: bool = True
    senses_force: bool = True
    versions: Mapping[str, str] = field(default_factory=dict)
    """The software that the outcome depends on."""
    warnings: Sequence[str] = ()
    guarded: bool = False
    """Whether the env has a safety layer, which serves the `safety.*` methods. Every step of such
    a robot is recorded with every camera's image."""
    inline_cameras: Sequence[str] | None = None
    """The cameras whose images a result carries, if not all. It names the others by path."""
    step_timeout_s: float = 7.0
    """A control step that cannot begin within this time is dropped, so that it never runs after
    its caller gave up. One that has not ended by then is a fault."""
    mobile: bool = False
    """Whether the arms' limits travel with a base. They are then read again after each motion."""
    scene_box: Sequence[Sequence[float]] | None = None
    """The low and high corner of where objects are sought, if that is not all the arms can reach.
    The lowest large level area in it is the work surface. With no depth, its floor is."""
    has_body: bool = False
    """Whether the env serves `robot.body` and `robot.predict`. If not, only the hand is checked."""

    @property
    def workspace(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The low and high corner of the scene box, or of one around every arm's workspace."""
        corners = self.scene_box or [
            corner for arm in self.arms.values() for corner in (arm.low, arm.high)
        ]
        axes = list(zip(*corners, strict=True))
        return tuple(map(min, axes)), tuple(map(max, axes))


@dataclass(frozen=True, eq=False)
class Setpoint:
    """Where an arm should head for one tick."""

    pose: Pose
    opening: float | None = None
    """The gap between the fingers in metres. 0 squeezes, and None keeps the last one."""


@dataclass(frozen=True, eq=False)
class ArmState:
    """One arm's hand pose, finger opening in metres, and contact force."""

    pose: Pose
    """The point between the fingertips."""
    opening: float
    force: float = 0.0
    """The size of the greatest force on the hand or any link, in newtons."""
    pace: float = 1.0
    """The share of `max_lead` and `max_turn` that a guarded arm's joints allow in this posture."""
    joints: Sequence[float] | None = None
    touching: str | None = None
    """The link that the greatest force acts on, if that is not the hand."""
    peak_force: float = 0.0
    """The greatest force during the last control step, where the robot can tell."""

    @property
    def felt(self) -> float:
        return max(self.force, self.peak_force)


@dataclass(frozen=True, eq=False)
class RobotState:
    """The state of every arm and of the episode, after a control step."""

    arms: Mapping[str, ArmState]
    shown: Mapping[str, Any]
    """The `state` of a tool's result, as plain data under this robot's own names."""
    terminated: bool = False
    """The simulator's check says that the task is done."""
    truncated: bool = False
    """The episode has used up its steps."""
    action: Sequence[float] | None = None
    """The native action of the tick that led here, for the action log."""
    stopped: str | None = None
    """Why the env's safety layer has latched its stop, if it has."""
    solved: bool = False
    """The simulator's check, in place of `terminated`, for a robot that hides it from the agent.
    It ends nothing, and is written nowhere until the episode is over."""


@dataclass(frozen=True, eq=False)
class Prediction:
    """What a model of the robot alone does when it is sent through some straight moves."""

    joints: Array
    """(T, J): the start, and the posture after each control step."""
    ends: Sequence[int]
    """For each move that was begun, the index of its last posture."""
    miss: Sequence[float] = (0.0, 0.0)
    """The distance and angle by which the last of those moves fell short."""
    refusal: str | None = None
    """Why a safety layer would end it."""


class Robot(Protocol):
    """An env process implements this, and the server calls it through `RemoteRobot`."""

    def info(self) -> RobotInfo: ...

    def state(self) -> RobotState: ...

    def tick(self, setpoints: Mapping[str, Setpoint]) -> RobotState:
        """Run one control step. An arm with no setpoint holds still."""

    def act(self, action: Array) -> RobotState:
        """Run one control step with a native action, under the same limits as `tick`."""

    def halt(self) -> None:
        """Hold every arm where it is. Called at the end of every motion, however it ends."""

    def capture(self, cameras: Sequence[str]) -> Mapping[str, Frame]: ...

    def actions(self) -> Sequence[Sequence[float]]:
        """Every native action so far, so that a server that attaches late can log them all."""
