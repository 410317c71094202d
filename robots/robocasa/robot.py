"""The `Robot` interface over a PandaOmron. It exposes nothing about the objects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from robots._shared.arms.prediction import Moves
from robots._shared.arms.robosuite_panda import FULL_OPENING_M, REACH_M, Panda, panda_info
from robots._shared.refusals import check_names, check_numbers
from robots._shared.simulation import robosuite_camera
from robots._shared.simulation.mujoco_body import link_boxes
from robots._shared.simulation.mujoco_pose import pose_of
from robots.robocasa.actions import Actions
from robots.robocasa.names import ARM, CAMERAS, IMAGE_SIZE
from robots.robocasa.scene import simulator_versions
from rpent.body import ArmBody
from rpent.errors import Refused
from rpent.geometry.camera import Frame
from rpent.geometry.pose import Pose, yaw_of
from rpent.geometry.vectors import Array, vector
from rpent.robot import Prediction, RobotInfo, RobotState, Setpoint
from skills.models.rldx import contract as rldx

_OPENING_STEP_M = 0.008
# Objects are sought from just below a table's top up to the shelves, around a point ahead.
_SURVEY_AHEAD_M, _SURVEY_HALF_M, _SURVEY_Z_M = 0.6, 1.2, (0.7, 1.7)


class MobilePanda:
    """The mobile Panda for one episode, in a robosuite env that has just been reset."""

    def __init__(self, env: Any, max_steps: int, scene_size: int = IMAGE_SIZE) -> None:
        self.env = env
        self._max_steps = max_steps
        self._sizes = dict.fromkeys(CAMERAS, IMAGE_SIZE) | {"agentview": scene_size}
        self._model, self._data = env.sim.model._model, env.sim.data._data
        gripper = env.robots[0].gripper["right"]
        self._arm = Panda(self._data, gripper, _OPENING_STEP_M)
        self._pads = [
            [self._model.geom(name).id for name in gripper.important_geoms[f"{side}_fingerpad"]]
            for side in ("left", "right")
        ]
        self._layout = Actions(env.robots[0].composite_controller)
        self._instruction = str(env.get_ep_meta()["lang"])
        self._actions: list[list[float]] = []
        self._solved = False
        self._driving = False

    def info(self) -> RobotInfo:
        base, shoulder = self._base(), self._data.body("robot0_link2").xpos
        low = [*(shoulder[:2] - REACH_M).tolist(), 0.0]
        middle = base.to_world(vector([_SURVEY_AHEAD_M, 0, 0]))[:2]
        corners = zip((middle - _SURVEY_HALF_M, middle + _SURVEY_HALF_M), _SURVEY_Z_M, strict=True)
        return RobotInfo(
            task_language=self._instruction,
            arms={ARM: panda_info(shoulder, low, yaw_of(base.rotation))},
            cameras=list(CAMERAS),
            tick_s=float(self.env.control_timestep),
            versions=simulator_versions(),
            mobile=True,
            has_body=True,
            scene_box=[[*xy.tolist(), z] for xy, z in corners],
        )

    def state(self, action: Sequence[float] | None = None) -> RobotState:
        (arm, shown), base = self._arm.state(), self._base()
        shown |= {
            "robot0_base_pos": base.position.tolist(),
            "robot0_base_quat": base.quat.tolist(),
            "robot0_base_yaw": yaw_of(base.rotation),
            "grasp_contact": self._grasps(),
        }
        spent = len(self._actions) >= self._max_steps
        return RobotState({ARM: arm}, shown, truncated=spent, action=action, solved=self._solved)

    def tick(self, setpoints: Mapping[str, Setpoint]) -> RobotState:
        check_names("arm", setpoints, [ARM])
        setpoint, axes = setpoints.get(ARM), self._base().rotation
        hand = np.concatenate([each @ axes for each in self._arm.toward(setpoint)])
        grip = self._arm.grip(setpoint.opening if setpoint else None)
        self._driving = False
        return self._step(self._layout.assemble(hand, grip))

    def body(self, arm: str) -> ArmBody:
        """With the base where it is now."""
        controller = self.env.robots[0].part_controllers["right"]
        self._body = self._arm.body(controller.initial_joint), self.info()
        return self._body[0]

    def predict(self, arm: str, joints: Array, moves: Moves, opening: float) -> Prediction:
        body, info = self._body
        return self._arm.predict(body, joints, moves, info.arms[ARM], info.tick_s)

    def drive(self, speeds: Array, opening: float | None = None) -> RobotState:
        """One step of the base, ahead, to the left and anticlockwise, with the arm riding along."""
        check_numbers("A base command", speeds, 3)
        speeds = np.clip(speeds, -1.0, 1.0)
        base = [*self._layout.straight(speeds[:2]), speeds[2]]
        # The first step makes the hand's present place its goal.
        driving, self._driving = self._driving, True
        grip = self._arm.grip(opening)
        return self._step(self._layout.assemble(grip=grip, base=base, driving=driving))

    def perform(self, action: Array) -> RobotState:
        """One step of an action in RLDX's order."""
        check_numbers("An RLDX action", action, rldx.ROBOCASA.action_dim)
        state = self.act(self._layout.from_policy(action))
        self._arm.opening = 0.0 if action[rldx.CLOSE] >= 0.5 else FULL_OPENING_M
        return state

    def act(self, action: Array) -> RobotState:
        self._arm.opening, self._driving = None, False
        return self._step(action)

    def halt(self) -> None:
        """The simulator only moves when it is stepped."""

    def capture(self, cameras: Sequence[str]) -> dict[str, Frame]:
        check_names("camera", cameras, CAMERAS)
        body = link_boxes(self._model, self._data, "robot0_base")
        return {
            name: robosuite_camera.frame(self.env.sim, CAMERAS[name], self._sizes[name], body)
            for name in cameras
        }

    def observe(self) -> dict[str, Any]:
        """What RLDX sees of this moment: upright images, and robosuite's own readings."""
        size, readings = rldx.IMAGE_SIZE, self.env._get_observations()
        seen = {
            f"video.{name}": robosuite_camera.render(self.env.sim, name, size, size)[0][::-1].copy()
            for name in rldx.CAMERAS
        }
        return seen | {
            f"state.{key}": np.asarray(readings[name], np.float32)
            for key, (name, _) in rldx.STATES.items()
        }

    def actions(self) -> list[list[float]]:
        return self._actions

    def _base(self) -> Pose:
        return pose_of(self._data.site("mobilebase0_center"))

    def _grasps(self) -> bool:
        """Whether both finger pads touch one thing that can move."""
        pairs = self._data.contact.geom
        pairs = np.concatenate([pairs, pairs[:, ::-1]])
        things = self._model.body_weldid[self._model.geom_bodyid[pairs[:, 1]]]
        left, right = (things[np.isin(pairs[:, 0], pads)] for pads in self._pads)
        return bool(np.intersect1d(left, right).any())

    def _step(self, action: Array) -> RobotState:
        check_numbers("A RoboCasa action", action, self._layout.size)
        logged = action.tolist()
        if len(self._actions) >= self._max_steps:
            raise Refused("The episode has ended.")
        # robosuite writes into the action that it is given.
        self.env.step(vector(logged))
        self._solved |= bool(self.env._check_success())
        self._actions.append(logged)
        return self.state(logged)
