"""The `Robot` interface over a guarded rig, simulated or real."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from robots._shared.arms.kinematics import Kinematics
from robots._shared.arms.link_contact import link_contact
from robots._shared.arms.prediction import Moves, predict
from robots._shared.arms.servoed import ServoedArm, undamped
from robots._shared.cell.cell_file import CellFile
from robots._shared.cell.names import WRIST
from robots._shared.drivers.rig import Reading, Rig, Target, give_of
from robots._shared.guarded import actions
from robots._shared.guarded.actions import Command
from robots._shared.guarded.task import Task
from robots._shared.refusals import check_names
from robots._shared.safety.guard import Guard, apart
from robots._shared.safety.joint_health import joint_health
from rpent.body import ArmBody
from rpent.errors import BadInput
from rpent.geometry.camera import Frame
from rpent.geometry.pose import Pose, yaw_of
from rpent.geometry.vectors import UP, Array, length, vector
from rpent.robot import ArmInfo, ArmState, Prediction, RobotInfo, RobotState, Setpoint
from skills.motion.servo import permitted

# The least pace, so that an arm in a singularity can still move out of it.
_SLOWEST_PACE = 0.15
_MAX_FORCE_N = 40.0
# These arms are stiff: a millimetre of lead presses with about 5 N.
_TOUCH_LEAD_M, _PUSH_LEAD_M = 0.0025, 0.0009
# Skills get this share of a limit, since the hand keeps moving while their command travels.
_HEADROOM = 0.9
# The twin's watchdog is lax: it stands still without commands, and the machine may be busy.
_TWIN_WATCHDOG_S = 20.0


class GuardedRobot:
    """One episode of a robot whose every command passes a `Guard`. Creating it moves nothing."""

    def __init__(self, rig: Rig, kinematics: Kinematics, file: CellFile, task: Task) -> None:
        for arm, ranges in kinematics.ranges.items():
            if (kinematics.rest[arm] != np.clip(kinematics.rest[arm], *ranges.T)).any():
                raise BadInput(
                    f"workspace.joint_reset_qpos must lie in the joints' ranges, {ranges.tolist()}."
                )
        caps = {name: min(cap, getattr(file.safety, name)) for name, cap in task.limits.items()}
        if rig.simulated and "watchdog_s" not in file.safety.model_fields_set:
            caps["watchdog_s"] = _TWIN_WATCHDOG_S
        limits = file.safety.model_copy(update=caps)
        self.guard = Guard(rig, kinematics, file.boxes(), limits, file.fixtures())
        self._task_limits = self.guard.limits
        self._rig, self._kinematics, self._file, self._task = rig, kinematics, file, task
        self._arms, self._cameras = list(kinematics.bases), list(rig.camera_ages())
        self._infos = {arm: self._arm_info(arm) for arm in self._arms}
        self._joint_step = _HEADROOM * self.guard.limits.max_joint_speed_rad_s * rig.tick_s
        self._actions: list[list[float]] = []
        self._openings = {arm: reading.opening for arm, reading in rig.read().items()}
        self._held: dict[str, Command] = {}
        """The latest command of each arm that is known to be following it."""
        self._targets: dict[str, Target] = {}
        self._moved: set[str] = set()

    def info(self) -> RobotInfo:
        return RobotInfo(
            task_language=self._task.instruction,
            arms=self._infos,
            cameras=self._cameras,
            tick_s=self._rig.tick_s,
            versions=self._rig.versions,
            guarded=True,
            inline_cameras=self._file.cameras.inline(),
            has_body=True,
        )

    def setup(self) -> dict[str, Any]:
        """What the robot file says about the cell, without its devices' addresses."""
        validity = {camera: self._file.validity(camera) for camera in self._cameras}
        bases = self._kinematics.bases
        return {
            "simulated": self._rig.simulated,
            "task": {key: value for key, value in asdict(self._task).items() if key != "limits"},
            "limits": self.guard.limits.model_dump(),
            "table_z": self._file.fixtures().table_z,
            "keep_out": self._file.workspace.model_dump()["keep_out"],
            "give": give_of(self._rig).tolist(),
            "base_poses": {arm: base.xyz_quat for arm, base in bases.items()},
            "rest_poses": {arm: self._rest_pose(arm).xyz_quat for arm in self._arms},
            "localization_validity": {n: box.model_dump() for n, box in validity.items() if box},
        }

    def state(self, action: Sequence[float] | None = None) -> RobotState:
        readings, safety = self._rig.read(), self.guard.interlock.safety()
        shown = {
            "coordinate_frame": self._file.frame,
            **{f"{arm}_arm": self._shown(arm, readings[arm]) for arm in self._arms},
            "joint_health": {arm: self._health(arm, readings[arm].joints) for arm in self._arms},
            "safety": asdict(safety),
        }
        arms = {arm: self._arm_state(arm, now) for arm, now in readings.items()}
        return RobotState(arms, shown, action=action, stopped=safety.stopped)

    def check_path(self, arm: str, goal: Pose) -> None:
        check_names("arm", [arm], self._arms)
        self.guard.check_path(arm, goal)

    def body(self, arm: str) -> ArmBody:
        check_names("arm", [arm], self._arms)
        return self._kinematics.arm_body(arm)

    def predict(self, arm: str, joints: Array, moves: Moves, opening: float) -> Prediction:
        """By the IK and the guard's own checks, with the other arms where they are now."""
        check_names("arm", [arm], self._arms)
        now, info, travelled = self._rig.read(), self._infos[arm], np.zeros(2)

        def imagined() -> dict[str, Reading]:
            own = replace(now[arm], pose=model.pose, joints=model.joints, opening=opening)
            return {**now, arm: own}

        def command(here: Pose, joints: Array, setpoint: Pose) -> Array:
            pose = permitted(here, setpoint, info, self._pace(arm, joints))
            target = Target(pose, self._kinematics.solve(arm, pose, joints), opening)
            travelled[:] += apart(here, pose)
            self.guard.rehearse_step(arm, target, imagined(), travelled)
            return target.joints

        def admit(goal: Pose) -> None:
            self.guard.rehearse_path(arm, goal, imagined())

        model = ServoedArm(self._kinematics, arm, joints, command)
        with self.guard.interlock.serving():
            return predict(model, undamped(moves), info, self._rig.tick_s, admit)

    def tick(self, setpoints: Mapping[str, Setpoint]) -> RobotState:
        check_names("arm", setpoints, self._arms)
        commands = {arm: self._holding(arm) for arm in self._arms}
        for arm, setpoint in setpoints.items():
            place = actions.to_place(setpoint.pose, self._kinematics.bases[arm])
            opening = self._openings[arm] if setpoint.opening is None else setpoint.opening
            commands[arm] = Command(place, opening)
        return self.act(vector(actions.encode(commands)))

    def relax(self, share: float = 1.0) -> RobotState:
        """Run one control step in joint space towards the rest posture, keeping the grips.

        `share` is of the full speed.
        """
        commands = {}
        for arm, reading in self._rig.read().items():
            info, way = self._infos[arm], self._kinematics.rest[arm] - reading.joints
            way *= min(1.0, self._joint_step / max(np.abs(way).max(), 1e-9))
            for _ in range(2):
                step = apart(reading.pose, self._kinematics.pose(arm, reading.joints + way))
                way /= max(1.0, (step / [info.max_lead, info.max_turn]).max())
            way *= min(max(share, 0.0), 1.0)
            pose = self._kinematics.pose(arm, reading.joints + way)
            place = actions.to_place(pose, self._kinematics.bases[arm])
            commands[arm] = Command(place, self._openings[arm], reading.joints + way)
        return self.act(vector(actions.encode(commands)))

    def begin_reset(self) -> None:
        """Until the next halt, limit a call's travel by the robot file and not by the task."""
        own = self._file.safety.model_dump(include={"max_call_m", "max_call_rad"})
        self.guard.limits = self._task_limits.model_copy(update=own)

    def act(self, action: Array) -> RobotState:
        """Run one native action. All motion passes here, so the action log replays a run."""
        commands = actions.decode(action, self._openings, self._rig.max_opening)
        targets = {arm: self._target(arm, command) for arm, command in commands.items()}
        still = {arm: self._holding(arm).place for arm in self._arms}
        self.guard.step(targets)
        for arm, command in commands.items():
            if not np.array_equal(command.place, still[arm]):
                self._moved.add(arm)
            self._openings[arm] = command.opening
        self._held, self._targets = commands, targets
        logged = actions.encode(commands)
        if self._rig.simulated:
            self._actions.append(logged)
        return self.state(logged)

    def halt(self) -> None:
        """End a motion. An arm that moved holds where it is, not where it was heading."""
        self.guard.limits = self._task_limits
        self.guard.halt()
        # A real arm may be guided by hand between calls, so none of its targets is kept.
        for arm in self._moved if self._rig.simulated else self._arms:
            self._held.pop(arm, None)
        self._moved.clear()

    def clear_stop(self) -> None:
        """Clear the latched stop. The fingers of an arm that had a fault stay where they are."""
        self.halt()
        faulty = [arm for arm, reading in self._rig.read().items() if reading.fault]
        try:
            self.guard.interlock.clear()
        finally:
            self._openings |= {arm: self._rig.read()[arm].opening for arm in faulty}

    def capture(self, cameras: Sequence[str]) -> Mapping[str, Frame]:
        check_names("camera", cameras, self._cameras)
        return self.guard.capture(cameras)

    def actions(self) -> list[list[float]]:
        return self._actions

    def _rest_pose(self, arm: str) -> Pose:
        return self._kinematics.pose(arm, self._kinematics.rest[arm])

    def _holding(self, arm: str) -> Command:
        if arm in self._held:
            return replace(self._held[arm], joints=None)
        place = actions.to_place(self._rig.read()[arm].pose, self._kinematics.bases[arm])
        return Command(place, self._openings[arm])

    def _target(self, arm: str, command: Command) -> Target:
        if not 0 <= command.opening <= max(self._rig.max_opening, self._openings[arm]):
            raise BadInput(
                f"A finger gap is 0 to {self._rig.max_opening:g} m: {command.opening:g}."
            )
        pose = actions.to_pose(command.place, self._kinematics.bases[arm])
        if command.joints is not None:
            return Target(pose, command.joints, command.opening, by_joints=True)
        if arm in self._held and np.array_equal(command.place, self._held[arm].place):
            target = self._targets[arm]
            same = target.opening == command.opening
            return target if same else replace(target, opening=command.opening)
        joints = self._kinematics.solve(arm, pose, self._rig.read()[arm].joints)
        return Target(pose, joints, command.opening)

    def _arm_info(self, arm: str) -> ArmInfo:
        limits, base, tick_s = self.guard.limits, self._kinematics.bases[arm], self._rig.tick_s
        (low, high), model = self.guard.boxes[arm].world_bounds(), self._kinematics.arm_model
        give = give_of(self._rig)
        return ArmInfo(
            low=low.tolist(),
            high=high.tolist(),
            shoulder=base.to_world(model.shoulder_height * UP).tolist(),
            reach=model.reach,
            easy_reach=model.easy_reach,
            max_lead=_HEADROOM * min(limits.max_step_m, limits.max_speed_m_s * tick_s),
            max_turn=_HEADROOM * min(limits.max_step_rad, limits.max_speed_rad_s * tick_s),
            max_opening=self._rig.max_opening,
            max_force=_MAX_FORCE_N,
            home_yaw=yaw_of(base.rotation) + model.home_yaw,
            camera=WRIST if WRIST in self._cameras else None,
            gripper=self._kinematics.grippers[arm],
            give=give.tolist(),
            touch_lead=_TOUCH_LEAD_M + float(give[0]),
            push_lead=None if give.any() else _PUSH_LEAD_M,
        )

    def _arm_state(self, arm: str, now: Reading) -> ArmState:
        force, peak, link = length(now.force), 0.0, None
        if now.contacts is not None:
            peaks = now.contacts.max(axis=0)
            force, peak = float(now.contacts[-1].max()), float(peaks.max())
            link = f"link{peaks.argmax() + 1}" if peak > peaks[-1] else None
        elif now.torques is not None:
            found = link_contact(self._kinematics.arm_body(arm), now.joints, now.torques)
            force, link = (max(force, found[0]), found[1]) if found else (force, None)
        pace = self._pace(arm, now.joints)
        return ArmState(now.pose, now.opening, force, pace, now.joints.tolist(), link, peak)

    def _pace(self, arm: str, joints: Array) -> float:
        """The share of full speed that keeps every joint within its limit near a singularity."""
        info, inverse = self._infos[arm], np.linalg.pinv(self._kinematics.jacobian(arm, joints))
        linear, angular = (np.linalg.norm(part, axis=1) for part in np.hsplit(inverse, 2))
        worst = float((linear * info.max_lead + angular * info.max_turn).max())
        return float(np.clip(self._joint_step / worst, _SLOWEST_PACE, 1.0))

    def _shown(self, arm: str, reading: Reading) -> dict[str, Any]:
        return {
            "tcp_pose": reading.pose.xyz_quat,
            "gripper_open": bool(reading.opening > 0.9 * self._rig.max_opening),
            "gripper_position": reading.opening,
            "tcp_force": reading.force.tolist(),
            "arm_joint_position": reading.joints.tolist(),
        }

    def _health(self, arm: str, joints: Array) -> dict[str, Any]:
        known = self._kinematics
        jacobian, thresholds = known.jacobian(arm, joints), self._file.thresholds(arm)
        return joint_health(joints, known.rest[arm], jacobian, known.ranges[arm], thresholds)
