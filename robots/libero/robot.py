"""The `Robot` interface over a LIBERO scene. Nothing about the objects passes through it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from robots._shared import mujoco_camera
from robots._shared.mujoco_body import link_boxes
from robots.libero import ARM, CAMERAS
from robots.libero.scene import Scene
from robots.libero.versions import mujoco_warning, simulator_versions
from rpent.errors import BadInput, Refused, unknown
from rpent.geometry.camera import Frame
from rpent.geometry.pose import Pose, turn_between
from rpent.geometry.vectors import UP, Array, capped, length, unit
from rpent.robot import ArmInfo, ArmState, RobotInfo, RobotState, Setpoint

IMAGE_SIZE = 512
# What a native action of 1 asks of robosuite's controller.
FULL_LEAD_M = 0.05
FULL_TURN_RAD = 0.5
FULL_OPENING_M = 0.08
# The gripper's command moves by this much in a control step, or not at all.
_OPENING_STEP_M = 0.01
# A Panda's shoulder above its base, and its fingertips from there with the arm stretched out.
_SHOULDER_HEIGHT_M, _REACH_M = 0.333, 1.05
# The elbow is straight at -0.47. Past that, robosuite's controller cannot bend it back.
_ELBOW_LIMIT_RAD, _ELBOW_LOOKAHEAD_S, _LEAD_M_PER_RAD = -0.85, 0.2, 0.12


class LiberoRobot:
    """One episode, from a scene that has just been reset."""

    def __init__(self, scene: Scene, max_steps: int) -> None:
        self.scene = scene
        self._max_steps = max_steps
        self._actions: list[list[float]] = []
        self._solved = False
        self._opening: float | None = None
        self._grip_site = scene.data.site("gripper0_grip_site")
        self._hand = scene.data.body("robot0_right_hand")
        self._fingers = [scene.data.joint(f"gripper0_finger_joint{n}") for n in (1, 2)]
        self._shoulder, self._wrist = (scene.data.body(f"robot0_link{n}") for n in (2, 6))
        self._elbow = scene.data.joint("robot0_joint4")
        self._force = scene.data.sensor("gripper0_force_ee")

    def info(self) -> RobotInfo:
        base = self.scene.data.body("robot0_link0").xpos
        surface = max(0.0, float(self.scene.env.env.workspace_offset[2]))
        reach = _REACH_M
        shoulder = base + _SHOULDER_HEIGHT_M * UP
        arm = ArmInfo(
            low=[float(base[0]), float(base[1] - reach), surface],
            high=(shoulder + reach).tolist(),
            shoulder=shoulder.tolist(),
            reach=reach,
            max_lead=FULL_LEAD_M,
            max_turn=FULL_TURN_RAD,
            gain=2.0,
            max_opening=FULL_OPENING_M,
        )
        versions = simulator_versions()
        warning = mujoco_warning(versions)
        return RobotInfo(
            task_language=self.scene.instruction,
            arms={ARM: arm},
            cameras=list(CAMERAS),
            tick_s=float(self.scene.env.env.control_timestep),
            versions=versions | {"stepping": "fast" if self.scene.fast else "stock"},
            warnings=[warning] if warning else [],
        )

    def state(self, action: Sequence[float] | None = None) -> RobotState:
        pose = self._pose()
        fingers = [float(joint.qpos[0]) for joint in self._fingers]
        return RobotState(
            arms={ARM: ArmState(pose, fingers[0] - fingers[1], length(self._force.data))},
            shown={
                "robot0_eef_pos": pose.position.tolist(),
                "robot0_eef_quat": pose.quat.tolist(),
                "robot0_gripper_qpos": fingers,
            },
            terminated=self._solved,
            truncated=not self._solved and len(self._actions) >= self._max_steps,
            action=action,
        )

    def tick(self, setpoints: Mapping[str, Setpoint]) -> RobotState:
        for arm in setpoints.keys() - {ARM}:
            raise unknown("arm", arm, [ARM])
        pose = self._pose()
        setpoint = setpoints.get(ARM, Setpoint(pose))
        if setpoint.opening is not None:
            self._opening = setpoint.opening
        ahead = capped(setpoint.pose.position - pose.position, FULL_LEAD_M)
        lead = capped(self._with_elbow_bent(ahead) / FULL_LEAD_M, 1.0)
        turn = capped(turn_between(pose.rotation, setpoint.pose.rotation) / FULL_TURN_RAD, 1.0)
        return self._step(np.array([*lead, *turn, self._grip_command()]))

    def act(self, action: Array) -> RobotState:
        self._opening = None
        return self._step(action)

    def halt(self) -> None:
        """The simulator only moves when it is stepped."""

    def capture(self, cameras: Sequence[str]) -> dict[str, Frame]:
        model, data = self.scene.model, self.scene.data
        body = link_boxes(model, data, "robot0_base")
        frames = {}
        for name in cameras:
            camera = simulator_camera(name)
            rgb, depth = self.scene.render(camera, IMAGE_SIZE, IMAGE_SIZE)
            frames[name] = Frame(
                np.ascontiguousarray(rgb[::-1]),
                mujoco_camera.metric_depth(model, depth[::-1]),
                mujoco_camera.intrinsics(model, camera, IMAGE_SIZE, IMAGE_SIZE),
                mujoco_camera.cam2world(data, camera),
                body,
            )
        return frames

    def actions(self) -> list[list[float]]:
        return self._actions

    def _pose(self) -> Pose:
        return Pose(self._grip_site.xpos.copy(), self._hand.xmat.reshape(3, 3).copy())

    def _with_elbow_bent(self, ahead: Array) -> Array:
        """`ahead`, less whatever would straighten the arm."""
        room = _ELBOW_LIMIT_RAD - self._elbow.qpos[0] - _ELBOW_LOOKAHEAD_S * self._elbow.qvel[0]
        outward = unit(self._wrist.xpos - self._shoulder.xpos)
        excess = float(ahead @ outward - _LEAD_M_PER_RAD * room)
        return ahead - max(0.0, excess) * outward

    def _grip_command(self) -> float:
        if self._opening is None:
            return 0.0
        commanded = (self.scene.arm.gripper.current_action[0] + 1) / 2 * FULL_OPENING_M
        excess = commanded - self._opening
        return float(np.sign(excess)) if abs(excess) > _OPENING_STEP_M / 2 + 1e-6 else 0.0

    def _step(self, action: Array) -> RobotState:
        if action.shape != (7,) or not np.isfinite(action).all():
            raise BadInput(f"A LIBERO action is 7 finite numbers, not {action.tolist()}.")
        if self._solved or len(self._actions) >= self._max_steps:
            raise Refused("The episode has ended.")
        self._solved = self.scene.step(action)
        self._actions.append(action.tolist())
        return self.state(self._actions[-1])


def simulator_camera(name: str) -> str:
    """The simulator's name for one of the two cameras, given either name."""
    if name not in (*CAMERAS, *CAMERAS.values()):
        raise unknown("camera", name, CAMERAS)
    return CAMERAS.get(name, name)
