"""What `rpent calibration check` prints."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from robots._shared.calibration.connection import connected
from robots._shared.calibration.formats import read_calibrations
from robots._shared.calibration.mounts import Mount, assign, mount
from robots._shared.cell.cell_file import CellFile
from robots._shared.franka.options import CellOptions
from robots._shared.franka_twin import require_extra
from rpent.geometry.vectors import Array, length, vector
from rpent.rpc.remote_robot import RemoteRobot


def show_file(path: Path) -> None:
    for calibration in read_calibrations(path):
        record, pose = calibration.record, calibration.pose
        print(f"{calibration.key or calibration.path.name}{', on a hand' * record.on_hand}")
        print(f"  position  {axes(pose.position, '.4f')} m")
        print(f"  looks to  {axes(pose.rotation[:, 2], '.2f')}")
        if (child := record.frames.tracking_base_frame) or record.parent_frame:
            print(f"  frames    {child or '(unnamed)'} in {record.parent_frame or '(unnamed)'}")


def show_errors(path: Path, options: CellOptions, max_error_mm: float) -> bool:
    """Print the errors. Returns whether each fixed camera sees a hand within `max_error_mm`."""
    file = options.backends.read(options.robot_config)
    found = assign(file, read_calibrations(path))
    mounts = {camera: mount(file, camera, calibration) for camera, calibration in found.items()}
    fixed = {camera: place for camera, place in mounts.items() if place.arm is None}
    if not fixed:
        print("\nA camera on a hand cannot be checked against the hands.")
        return False
    require_extra()
    options.check()
    with connected(options) as robot:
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
    robot: RemoteRobot, file: CellFile, mounts: Mapping[str, Mount]
) -> dict[str, list[float]]:
    """Each camera's errors in millimetres. One too large to measure is infinite."""
    from robots._shared.calibration.hands import SEARCH_M, Arms

    simulated = robot.rpc.call("env.get_env_meta")["simulated"]
    shown = robot.state().shown
    joints = {arm: vector(shown[f"{arm}_arm"]["arm_joint_position"]) for arm in file.bases()}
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
                said = f"{errors[camera][-1]:5.1f} mm   {axes(1000 * detection.error, '.1f')}"
            elif detection.in_view:
                errors[camera].append(float("inf"))
                said = f"not found within {1000 * SEARCH_M:g} mm: hidden, or farther off"
            print(f"  {camera:<5} {arm:<5}  {said}")
    return errors


def axes(values: Array, form: str) -> str:
    return "  ".join(f"{axis} {value: z{form}}" for axis, value in zip("xyz", values, strict=True))
