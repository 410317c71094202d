"""What `rpent calibration check` prints."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from robots._shared.calibration.formats import read_calibrations
from robots._shared.calibration.mounts import Mount, assign, mount
from robots._shared.cell.names import ARMS
from robots._shared.cell.robot_file import RobotFile
from robots._shared.franka_twin import require_extra
from robots.dual_franka.options import DualFrankaOptions
from rpent.geometry.vectors import Array, length, vector
from rpent.rpc.directory import state_dir
from rpent.rpc.remote_robot import RemoteRobot
from rpent.rpc.service import Service, attach


def show_file(path: Path) -> None:
    for calibration in read_calibrations(path):
        record, pose = calibration.record, calibration.pose
        print(f"{calibration.key or calibration.path.name}{', on a hand' * record.on_hand}")
        print(f"  position  {_axes(pose.position, '.4f')} m")
        print(f"  looks to  {_axes(pose.rotation[:, 2], '.2f')}")
        if (child := record.frames.tracking_base_frame) or record.parent_frame:
            print(f"  frames    {child or '(unnamed)'} in {record.parent_frame or '(unnamed)'}")


def show_errors(path: Path, options: DualFrankaOptions, max_error_mm: float) -> bool:
    """Print the errors. Returns whether each fixed camera sees a hand within `max_error_mm`."""
    file = RobotFile.read(options.robot_config)
    found = assign(file, read_calibrations(path))
    mounts = {camera: mount(file, camera, calibration) for camera, calibration in found.items()}
    fixed = {camera: place for camera, place in mounts.items() if place.arm is None}
    if not fixed:
        print("\nA camera on a hand cannot be checked against the hands.")
        return False
    require_extra()
    with _robot(options) as robot:
        print("\nEach hand as seen, less the same hand as measured")
        errors = _measure(robot, file, fixed)
    unconfirmed = [
        camera for camera in fixed if max(errors[camera], default=float("inf")) > max_error_mm
    ]
    for camera in unconfirmed:
        advice = f"It is off by more than {max_error_mm:g} mm. Calibrate it again"
        if not errors[camera]:
            advice = "Guide a hand to the middle of its view, and check again"
        print(f"\nThe {camera} camera is not confirmed. {advice}.")
    return not unconfirmed


def _measure(
    robot: RemoteRobot, file: RobotFile, mounts: Mapping[str, Mount]
) -> dict[str, list[float]]:
    """Each camera's errors in millimetres. One too large to measure is infinite."""
    from robots._shared.calibration.hands import SEARCH_M, Arms

    shown, simulated = robot.state().shown, robot.rpc.call("env.get_env_meta")["simulated"]
    joints = {arm: vector(shown[f"{arm}_arm"]["arm_joint_position"]) for arm in ARMS}
    frames = robot.capture([camera for camera in robot.info().cameras if camera in mounts])
    arms = Arms(file.bases(), joints, detailed=not simulated)
    errors: dict[str, list[float]] = {camera: [] for camera in mounts}
    for camera, frame in frames.items():
        placed = replace(frame, cam2world=mounts[camera].cam2world({}))
        for arm, device in file.robot.by_arm().items():
            if frame.depth is None:
                print(f"  {camera:<5} has no depth")
                break
            detection = arms.sight(placed, arm, franka_hand=device.gripper.type == "franka")
            said = "out of view"
            if detection.error is not None:
                errors[camera].append(1000 * length(detection.error))
                said = f"{errors[camera][-1]:5.1f} mm   {_axes(1000 * detection.error, '.1f')}"
            elif detection.in_view:
                errors[camera].append(float("inf"))
                said = f"not found within {1000 * SEARCH_M:g} mm: hidden, or farther off"
            print(f"  {camera:<5} {arm:<5}  {said}")
    return errors


@contextlib.contextmanager
def _robot(options: DualFrankaOptions) -> Iterator[RemoteRobot]:
    with contextlib.ExitStack() as stack:
        if options.env_endpoint:
            rpc = attach("env", options.env_endpoint)
            stack.callback(rpc.close)
        else:
            options.check()
            state_dir().mkdir(parents=True, exist_ok=True)
            log = state_dir() / "calibration_check.log"
            service = Service("env", "robots.dual_franka.env_server", options.env_flags(), log)
            stack.callback(service.stop)
            rpc = service.connect()
        yield RemoteRobot(rpc)


def _axes(values: Array, form: str) -> str:
    return "  ".join(f"{axis} {value: z{form}}" for axis, value in zip("xyz", values, strict=True))
