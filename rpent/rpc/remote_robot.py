"""A `Robot` across RPC: the methods that an env process serves, and the client that calls them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

from rpent.body import ArmBody, Gripper
from rpent.geometry.camera import Frame
from rpent.geometry.depth_noise import like_a_d455
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, vector
from rpent.robot import ArmInfo, ArmState, Prediction, Robot, RobotInfo, RobotState, Setpoint
from rpent.rpc.client import RpcClient
from rpent.safety import Safety


def robot_methods(robot: Callable[[], Robot]) -> dict[str, Callable[..., Any]]:
    """The RPC methods that serve the current episode's robot, which `robot()` returns.

    The env adds `env.get_env_meta`, which names its task.
    """

    def tick(setpoints: Mapping[str, Any]) -> dict[str, Any]:
        wanted = {
            arm: Setpoint(pose_from_wire(s["pose"]), s["opening"]) for arm, s in setpoints.items()
        }
        return state_to_wire(robot().tick(wanted))

    def modelled() -> Any:
        return robot()

    def predict(arm: str, joints: Array, moves: Sequence[Any], opening: float) -> dict[str, Any]:
        goals = [(pose_from_wire(pose), servo) for pose, servo in moves]
        return dict(vars(modelled().predict(arm, vector(joints), goals, opening)))

    return {
        "robot.info": lambda: asdict(robot().info()),
        "robot.state": lambda: state_to_wire(robot().state()),
        "robot.tick": tick,
        "robot.act": lambda action: state_to_wire(robot().act(vector(action))),
        "robot.halt": lambda: robot().halt(),
        "robot.capture": lambda cameras: frames_to_wire(robot().capture(cameras)),
        "robot.actions": lambda: robot().actions(),
        "robot.body": lambda arm: vars(modelled().body(arm)),
        "robot.predict": predict,
    }


class RemoteRobot:
    """The server's client of an env process. `rpc` reaches the robot's own further methods."""

    def __init__(
        self, rpc: RpcClient, instruction: str | None = None, *, noisy_depth: bool = False
    ) -> None:
        """An `instruction` replaces the one that the env gives."""
        self.rpc = rpc
        self._told = {"task_language": instruction} if instruction else {}
        self._noisy_depth = noisy_depth
        self._timeout_s = RobotInfo.step_timeout_s
        # The time that a preview takes must not count against a control step's deadline.
        self._turn = threading.Lock()

    def info(self) -> RobotInfo:
        wire = self.rpc.call("robot.info") | self._told
        info = RobotInfo(**wire | {"arms": {n: _arm_info(a) for n, a in wire["arms"].items()}})
        self._timeout_s = info.step_timeout_s
        return info

    def state(self) -> RobotState:
        return _state(self.rpc.call("robot.state"))

    def tick(self, setpoints: Mapping[str, Setpoint]) -> RobotState:
        wire = {
            arm: {"pose": _pose_to_wire(setpoint.pose), "opening": setpoint.opening}
            for arm, setpoint in setpoints.items()
        }
        return self.step("robot.tick", wire)

    def act(self, action: Array) -> RobotState:
        return self.step("robot.act", action)

    def step(self, method: str, *args: Any) -> RobotState:
        """Call any method that runs one control step and returns the state."""
        with self._turn:
            return _state(self.rpc.call(method, *args, timeout_s=self._timeout_s, watch=False))

    def halt(self, wait: bool = True) -> None:
        self.rpc.call("robot.halt", timeout_s=self._timeout_s if wait else 0.5, watch=False)

    def capture(self, cameras: Sequence[str]) -> dict[str, Frame]:
        frames = _frames(self.rpc.call("robot.capture", list(cameras)))
        return {n: like_a_d455(f) for n, f in frames.items()} if self._noisy_depth else frames

    def preview(self, cameras: Sequence[str], *, guarded: bool) -> dict[str, Frame]:
        """Frames for a person to watch. A safety layer may leave some out, and latches nothing."""
        method = "safety.preview" if guarded else "robot.capture"
        with self._turn:
            return _frames(self.rpc.call(method, list(cameras)))

    def actions(self) -> Sequence[Sequence[float]]:
        return list(self.rpc.call("robot.actions"))

    # Only a robot whose info says `has_body` has the next two methods.

    def body(self, arm: str) -> ArmBody:
        return ArmBody(**self.rpc.call("robot.body", arm))

    def predict(
        self, arm: str, joints: Array, moves: Sequence[tuple[Pose, Any]], opening: float
    ) -> Prediction:
        """Each move is a goal and the fields of its `Servo`. Nothing moves."""
        wire = [[_pose_to_wire(goal), servo] for goal, servo in moves]
        return Prediction(**self.rpc.call("robot.predict", arm, joints, wire, opening))

    # Only a robot whose info says `guarded` has the methods below.

    def greet(self) -> None:
        self.rpc.call("safety.greet")

    def heartbeat(self) -> None:
        """Keep the watchdog from firing during a motion that has to wait."""
        self.capture([])

    def pause(self) -> None:
        """Hold the arms until the next control step, for which the watchdog then waits longer."""
        self.rpc.call("safety.pause")

    def safety(self) -> Safety:
        return Safety(**self.rpc.call("safety.status"))

    def check_path(self, arm: str, goal: Pose) -> None:
        self.rpc.call("safety.check_path", arm, _pose_to_wire(goal))

    def check_sensors(self) -> None:
        """Refuse, and latch the stop, unless every arm and camera has just reported."""
        self.rpc.call("safety.check_sensors")

    def latch(self, reason: str) -> None:
        self.rpc.call("safety.stop", reason)

    def unlatch(self) -> None:
        self.rpc.call("safety.clear")

    def enable(self) -> None:
        self.rpc.call("safety.enable")


def _arm_info(wire: dict[str, Any]) -> ArmInfo:
    """An env server of release 0.1.0 declares no gripper."""
    if "gripper" in wire:
        wire["gripper"] = Gripper(**wire["gripper"])
    return ArmInfo(**wire)


def _pose_to_wire(pose: Pose) -> list[float]:
    """The position, then the rotation matrix row by row."""
    return [*pose.position.tolist(), *pose.rotation.ravel().tolist()]


def pose_from_wire(wire: Sequence[float]) -> Pose:
    values = vector(wire)
    return Pose(values[:3], values[3:].reshape(3, 3))


def state_to_wire(state: RobotState) -> dict[str, Any]:
    arms = {name: vars(arm) | {"pose": _pose_to_wire(arm.pose)} for name, arm in state.arms.items()}
    return vars(state) | {"arms": arms}


def _state(wire: dict[str, Any]) -> RobotState:
    arms = {
        n: ArmState(**arm | {"pose": pose_from_wire(arm["pose"])})
        for n, arm in wire["arms"].items()
    }
    return RobotState(arms, **{key: value for key, value in wire.items() if key != "arms"})


def frames_to_wire(frames: Mapping[str, Frame]) -> dict[str, Any]:
    return {
        name: {field.name: getattr(frame, field.name) for field in fields(frame)}
        for name, frame in frames.items()
    }


def _frames(wire: Mapping[str, Any]) -> dict[str, Frame]:
    return {name: Frame(**frame) for name, frame in wire.items()}
