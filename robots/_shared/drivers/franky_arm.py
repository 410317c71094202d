"""Drives one Franka arm through franky to absolute joint targets, and stops it on request."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from importlib import metadata
from typing import Any

import franky
import numpy as np

from robots._shared.cell.devices import Control
from robots._shared.drivers.identity import identify
from robots._shared.drivers.report import ArmReport
from rpent.errors import Fault
from rpent.geometry.vectors import Array, vector

_POLL_S = 0.01
_RECOVERY_TIMEOUT_S = 10.0
# Softer than the factory's, so that a touch builds up force slowly enough for a skill to see it.
_STIFFNESS_NM_RAD = (1200.0, 1200.0, 1200.0, 1000.0, 800.0, 600.0, 500.0)
_JERK_SHARE = 0.2
# The lesser of an FR3's and a Panda's limits. franky's own can be twice an FR3's.
_MOST_RAD_S2 = (10.0, 7.5, 10.0, 10.0, 10.0, 10.0, 10.0)
# A stop brakes at this share of those limits. The arm aborts a motion that exceeds them.
_BRAKING_SHARE = 0.8
# Braking takes this long to build up.
_BRAKING_ONSET_S = 0.01
# The 1 kHz loop runs this long after a motion, so that it is still running for the next target.
_LINGER_MS = 300
# A sanity limit, larger than any step that a robot file can allow.
_LONGEST_STEP_RAD = 0.3
_STILL_RAD_S = 0.02
_BLOCKING_MODES = {
    "Reflex": "has stopped itself in a reflex",
    "UserStopped": "is stopped by its user stop. Release it",
    "Guiding": "is being guided by hand",
    "Other": "is not ready. Unlock its joints in Desk",
}
_ADVICE = {
    franky.RealtimeException: "It needs a PREEMPT_RT kernel and the right to real-time priority.",
    franky.IncompatibleVersionException: "Install the build of franky for this arm's firmware.",
    franky.NetworkException: "Check the cable, that FCI is on, and that nothing else is connected.",
}

log = logging.getLogger(__name__)


class FrankaArm:
    """One Franka arm. Any thread may call, but a single thread makes every franky call, because
    libfranka gives real-time priority to the thread that connects, and the 1 kHz loop inherits its
    priority from the thread that starts a motion."""

    def __init__(self, name: str, ip: str, control: Control) -> None:
        self._name, self._ip, self._control = name, ip, control
        self._robot: Any = None
        self._state: Any = None
        self._measured_at = 0.0
        self._in_motion = self._braking = False
        self._latched: str | None = None
        self._orders: queue.Queue[Callable[[], None]] = queue.Queue()
        self._closed = False
        self._talker = threading.Thread(target=self._serve, daemon=True)
        self._talker.start()
        self._wait_for(self._connect, timeout_s=None)
        urdf = getattr(self._robot, "model_urdf", "")
        self.model = identify(urdf, metadata.files("franky-control") or ())
        """`fr3` or `panda`, if that can be told."""

    def report(self) -> ArmReport:
        busy = self._orders.unfinished_tasks > 0 or self._in_motion
        state, mode = self._state, _BLOCKING_MODES.get(self._state.robot_mode.name)
        # franky-sim has no estimate of the external torques, and gives the motors' in its place.
        estimated = not np.array_equal(state.tau_ext_hat_filtered, state.tau_J)
        return ArmReport(
            hand=vector(state.O_T_EE.matrix),
            joints=vector(state.q),
            joint_velocities=vector(state.dq),
            # libfranka gives the force that the hand puts on its surroundings.
            force=-vector(state.O_F_ext_hat_K[:3]),
            torques=-vector(state.tau_ext_hat_filtered) if estimated else None,
            clock_s=state.time.to_sec(),
            age_s=time.monotonic() - self._measured_at,
            moving=bool(busy or np.abs(state.dq).max() > _STILL_RAD_S),
            arm_fault=self._latched or (mode and f"The {self._name} arm {mode}."),
        )

    def aim(self, joints: Array) -> None:
        """Start moving to these joints, and return at once. The arm comes to rest there."""
        self._orders.put(functools.partial(self._aim, joints))

    def stop(self) -> None:
        """Start braking, and return at once."""
        self._orders.put(self._stop)

    def recover(self) -> None:
        self._wait_for(self._recover, _RECOVERY_TIMEOUT_S)

    def close(self) -> None:
        self.stop()
        with contextlib.suppress(Fault):
            self._wait_for(self._finish_motion, timeout_s=2.0)
        self._closed = True
        self._talker.join(0.5)

    def _serve(self) -> None:
        while not self._closed:
            try:
                order = self._orders.get(timeout=_POLL_S)
            except queue.Empty:
                self._heeding(self._poll)
                continue
            self._heeding(order)
            self._heeding(self._poll)
            self._orders.task_done()

    def _heeding(self, action: Callable[[], None]) -> None:
        """Run an action, and latch any error as a fault. A failed connection is dropped."""
        try:
            action()
        except franky.NetworkException as error:
            self._latch(f"has lost its link ({plainly(error)}). Check the cable")
            self._robot, self._in_motion = None, False
        except Exception as error:  # noqa: BLE001 - this thread must live to stop the arm
            how = "has stopped itself in a reflex" if "reflex" in str(error) else "has stopped"
            self._latch(f"{how} ({plainly(error)})")

    def _latch(self, what: str) -> None:
        if self._latched is None:
            self._latched = f"The {self._name} arm {what}."
            log.error(self._latched)

    def _wait_for(self, action: Callable[[], None], timeout_s: float | None) -> None:
        outcome: Future[str | None] = Future()

        def order() -> None:
            try:
                action()
                outcome.set_result(None)
            except Exception as error:  # noqa: BLE001 - raised again in the caller's thread
                outcome.set_result(f"{plainly(error)}. {_ADVICE.get(type(error), '')}".strip())

        self._orders.put(order)
        try:
            problem = outcome.result(timeout_s)
        except TimeoutError:
            problem = "It does not answer. Check the cable."
        if problem:
            raise Fault(f"The {self._name} arm at {self._ip} cannot be used: {problem}")

    def _connect(self) -> None:
        control, modes = self._control, franky.RealtimeConfig
        robot = franky.Robot(
            self._ip,
            # Each motion has its own factor, which this one would scale.
            relative_dynamics_factor=1.0,
            default_torque_threshold=control.reflex_torque_nm,
            default_force_threshold=control.reflex_force_n,
            realtime_config=modes.Enforce if control.realtime else modes.Ignore,
        )
        if not control.realtime:
            # libfranka takes the priority even so, and would starve a simulator beside it.
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
        robot.joint_acceleration_limit.set(
            np.minimum(robot.joint_acceleration_limit.get(), _MOST_RAD_S2)
        )
        robot.set_joint_impedance(vector(_STIFFNESS_NM_RAD))
        self._robot = robot
        self._poll()

    def _poll(self) -> None:
        if self._robot is None:
            return
        self._in_motion = not self._robot.poll_motion()
        state = self._robot.state
        # In a motion, franky repeats the last state that it got.
        if self._state is None or state.time.to_msec() != self._state.time.to_msec():
            self._state, self._measured_at = state, time.monotonic()

    def _aim(self, joints: Array) -> None:
        if self._latched:
            return
        if not (step := np.abs(joints - self._state.q).max()) <= _LONGEST_STEP_RAD:
            self._latch(f"was sent a target {step:.2f} rad from its joints, and has stopped")
            self._stop()
            return
        waypoint = franky.JointWaypoint(joints, hold_target_duration=franky.Duration(_LINGER_MS))
        share, self._braking = self._control.dynamics, False
        dynamics = franky.RelativeDynamicsFactor(share, share, share * _JERK_SHARE)
        self._robot.move(franky.JointWaypointMotion([waypoint], dynamics), asynchronous=True)

    def _stop(self) -> None:
        """Brake in a straight line in joint space, and stay where that ends.

        franky's `JointStopMotion` would go back to where the braking began.
        """
        if self._robot is None or self._braking or not self._robot.is_in_control:
            return
        speeds = vector(self._robot.state.dq_d)
        braking_s = (np.abs(speeds) / _MOST_RAD_S2).max() / _BRAKING_SHARE
        onward = speeds * (_BRAKING_ONSET_S + braking_s / 2)
        dynamics = franky.RelativeDynamicsFactor(
            self._control.dynamics, _BRAKING_SHARE, _JERK_SHARE
        )
        motion = franky.JointMotion(onward, franky.ReferenceType.Relative, dynamics)
        self._robot.move(motion, asynchronous=True)
        self._braking = True

    def _finish_motion(self) -> None:
        if self._robot is not None and not self._robot.join_motion(1.5):
            raise Fault("Its last motion has not ended. Check the cable")

    def _recover(self) -> None:
        self._heeding(self._stop)
        self._heeding(self._finish_motion)
        self._heeding(self._poll)
        if self._robot is None:
            self._connect()
        self._finish_motion()
        self._robot.recover_from_errors()
        self._latched = None
        self._poll()


def plainly(error: Exception) -> str:
    """libfranka's error message, without its prefix and its statistics."""
    return str(error).partition("\n")[0].removeprefix("libfranka: ").strip(" .!")
