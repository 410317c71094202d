"""The `Robot` interface over a LIBERO scene. It exposes nothing about the objects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from robots._shared.arms.prediction import Moves
from robots._shared.arms.robosuite_panda import REACH_M, Panda, panda_info
from robots._shared.refusals import check_names, check_numbers
from robots._shared.simulation import robosuite_camera
from robots._shared.simulation.mujoco_body import link_boxes
from robots.libero.names import ARM, CAMERAS
from robots.libero.scene import Scene
from robots.libero.versions import mujoco_warning, simulator_versions
from rpent.body import ArmBody
from rpent.errors import Refused, unknown
from rpent.geometry.camera import Frame
from rpent.geometry.vectors import UP, Array
from rpent.robot import Prediction, RobotInfo, RobotState, Setpoint

IMAGE_SIZE = 512
_OPENING_STEP_M = 0.01
# A Panda's shoulder above its base.
_SHOULDER_HEIGHT_M = 0.333


class LiberoRobot:
    """LIBERO's Panda for one episode, on a scene that has just been reset."""

    def __init__(self, scene: Scene, max_steps: int, *, until_finish: bool = False) -> None:
        """With `until_finish`, meeting the goal ends nothing, and the agent is not told of it."""
        self.scene = scene
        self._until_finish = until_finish
        self._max_steps = max_steps
        self._actions: list[list[float]] = []
        self._solved = False
        self._arm = Panda(scene.data, scene.arm.gripper, _OPENING_STEP_M)

    def info(self) -> RobotInfo:
        base = self.scene.data.body("robot0_link0").xpos
        surface = max(0.0, float(self.scene.env.env.workspace_offset[2]))
        low = [float(base[0]), float(base[1] - REACH_M), surface]
        versions = simulator_versions()
        return RobotInfo(
            task_language=self.scene.instruction,
            arms={ARM: panda_info(base + _SHOULDER_HEIGHT_M * UP, low)},
            cameras=list(CAMERAS),
            tick_s=float(self.scene.env.env.control_timestep),
            versions=versions | {"stepping": "fast" if self.scene.fast else "stock"},
            warnings=list(filter(None, [mujoco_warning(versions), self.scene.files.warning])),
            has_body=True,
        )

    def state(self, action: Sequence[float] | None = None) -> RobotState:
        arm, shown = self._arm.state()
        ended = self._solved and not self._until_finish
        return RobotState(
            arms={ARM: arm},
            shown=shown,
            terminated=ended,
            truncated=not ended and len(self._actions) >= self._max_steps,
            action=action,
            solved=self._solved and not ended,
        )

    def tick(self, setpoints: Mapping[str, Setpoint]) -> RobotState:
        check_names("arm", setpoints, [ARM])
        setpoint = setpoints.get(ARM)
        lead, turn = self._arm.toward(setpoint)
        grip = self._arm.grip(setpoint.opening if setpoint else None)
        return self._step(np.array([*lead, *turn, grip]))

    def act(self, action: Array) -> RobotState:
        self._arm.opening = None
        return self._step(action)

    def halt(self) -> None:
        """The simulator only moves when it is stepped."""

    def capture(self, cameras: Sequence[str]) -> dict[str, Frame]:
        sim, body = self.scene.env.sim, link_boxes(self.scene.model, self.scene.data, "robot0_base")
        return {
            name: robosuite_camera.frame(sim, simulator_camera(name), IMAGE_SIZE, body)
            for name in cameras
        }

    def actions(self) -> list[list[float]]:
        return self._actions

    def body(self, arm: str) -> ArmBody:
        return self._body[0]

    def predict(self, arm: str, joints: Array, moves: Moves, opening: float) -> Prediction:
        body, info = self._body
        return self._arm.predict(body, joints, moves, info.arms[ARM], info.tick_s)

    @cached_property
    def _body(self) -> tuple[ArmBody, RobotInfo]:
        return self._arm.body(self.scene.arm.controller.initial_joint), self.info()

    def _step(self, action: Array) -> RobotState:
        check_numbers("A LIBERO action", action, 7)
        if (self._solved and not self._until_finish) or len(self._actions) >= self._max_steps:
            raise Refused("The episode has ended.")
        self._solved |= self.scene.step(action)
        self._actions.append(action.tolist())
        return self.state(self._actions[-1])


def simulator_camera(name: str) -> str:
    """The simulator's name for one of the two cameras, given either name."""
    if name not in (*CAMERAS, *CAMERAS.values()):
        raise unknown("camera", name, CAMERAS)
    return CAMERAS.get(name, name)
