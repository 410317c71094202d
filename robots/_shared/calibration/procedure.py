"""The steps of `rpent calibration run`, and what it prints."""

from __future__ import annotations

import contextlib
import functools
import io
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from robots._shared.calibration.board import COLUMNS, Board, page_pdf
from robots._shared.calibration.connection import connected
from robots._shared.calibration.formats import Calibration, Record
from robots._shared.calibration.hand_eye import HandEye, View, rms, solve
from robots._shared.calibration.mounts import mount
from robots._shared.calibration.poses import TRAVEL_M
from robots._shared.calibration.report import axes
from robots._shared.calibration.roles import Roles, roles_of
from robots._shared.calibration.sampling import Sampler
from robots._shared.calibration.saving import Destination, path_a_run_reads, record_of
from robots._shared.cell.cell_file import CellFile
from robots._shared.franka.options import CellOptions
from rpent.errors import BadInput, Fault, Refused, unknown
from rpent.files.jsonfiles import dumps, write_whole
from rpent.files.validation import validated
from rpent.geometry.camera import Frame
from rpent.geometry.pose import Pose
from rpent.rpc.directory import state_dir
from rpent.rpc.remote_robot import RemoteRobot

# A board that is this much too large moves a camera that is 0.6 m away by 6 mm.
_SCALE_WITHIN = 0.01
_MARGIN_M = 0.1


def save_board(path: Path) -> None:
    page = page_pdf()
    if path.suffix.lower() != ".pdf":
        raise BadInput(f"The board is a PDF. Give a name that ends in .pdf, not {path}.")
    if path.exists() and not (path.is_file() and path.read_bytes() == page):
        raise BadInput(f"{path} exists, and is not the board. Give another name.")
    write_whole(path, page)


class Procedure:
    """The calibration of one camera. Creating it checks the input, and opens no device."""

    def __init__(self, options: CellOptions, camera: str, arm: str | None, board: Board) -> None:
        self._options, self._camera, self._board = options, camera, board
        self._file = options.backends.read(options.robot_config)
        self._roles, devices = roles_of(self._file), self._file.cameras.devices()
        if camera not in devices:
            raise unknown("camera", camera, devices)
        if devices[camera].type != "realsense" and not options.simulated():
            raise BadInput(
                f"The {camera} camera is a {devices[camera].type}, which reports no intrinsics. "
                "Only a RealSense can be calibrated."
            )
        self._on_hand = self._roles.cameras[camera].arm is not None
        self._arm = _arm_for(self._file, self._roles, camera, arm)

    def run(self, out: Path | None, max_error_mm: float, *, overwrite: bool) -> bool:
        """Returns whether the result is good enough, and so was saved."""
        path = out or self._usual_path()
        destination = Destination(path, self._roles, self._camera, overwrite=overwrite)
        (pdf := state_dir() / "calibration_board.pdf").unlink(missing_ok=True)
        save_board(pdf)
        print(f"The board is in {pdf}. {self._placement()}", flush=True)
        with connected(
            self._options, "--uncalibrated", "--board", self._camera, self._arm
        ) as robot:
            simulated = robot.rpc.call("env.get_env_meta")["simulated"]
            if simulated != self._options.simulated():
                raise BadInput(
                    "That env server is the twin. Add --backend twin."
                    if simulated
                    else "That env server drives a real cell. Give its --robot-config."
                )
            views, frame = self._gather(robot)
        result = solve(views, self._on_hand)
        error_mm = _show(result, views)
        if simulated:
            found = result.in_world(views[0].hand)[0]
            distance, angle = found.apart_from(Pose.from_matrix(frame.cam2world))
            print(
                f"  truth     {1000 * distance:.2f} mm and {math.degrees(angle):.3f} degrees away"
            )
        if problem := self._doubt(views, error_mm, max_error_mm):
            print(f"\n{problem} Nothing was saved.")
            return False
        self._save(destination, result.camera, error_mm, simulated)
        return True

    def _usual_path(self) -> Path:
        config = self._options.robot_config
        if config is None or self._options.simulated():
            return Path(f"twin_{self._camera}.yaml")
        read = path_a_run_reads(self._roles, self._camera, config)
        return read or config.with_name(f"{self._camera}.yaml")

    def _placement(self) -> str:
        if self._options.simulated():
            return "On the twin, it is already in place."
        if self._on_hand:
            return (
                f"Fix it to the table, and aim the {self._camera} camera at it from 0.3 to 0.4 m."
            )
        return (
            f"Clamp it to the {self._arm} hand, and face it to the {self._camera} camera from "
            "0.4 to 0.7 m."
        )

    def _gather(self, robot: RemoteRobot) -> tuple[list[View], Frame]:
        """The views, and the camera's frame from before the first move."""
        say = functools.partial(print, flush=True)
        sampler = Sampler(robot, self._arm, self._camera, self._board, say)
        robot.greet()
        robot.check_sensors()
        if self._board.detect(frame := sampler.frame()) is None:
            Image.fromarray(frame.rgb).save(picture := io.BytesIO(), "PNG")
            write_whole(path := state_dir() / "calibration_view.png", picture.getvalue())
            raise Refused(
                f"The {self._camera} camera does not see the board. Its image is in {path}. "
                "Bring the two nearer, and avoid glare."
            )
        try:
            if not robot.safety().motion_enabled:
                _ask_operator(self._arm)
                robot.enable()
            robot.safety().check()
            return sampler.gather(self._on_hand), frame
        finally:
            # An env server that outlives this command must not stay enabled.
            with contextlib.suppress(Fault):
                robot.greet()

    def _doubt(self, views: Sequence[View], error_mm: float, max_error_mm: float) -> str | None:
        free = solve(views, self._on_hand, free_scale=True)
        if abs(free.scale - 1) > _SCALE_WITHIN:
            said = 1000 * self._board.square_m
            return (
                f"By the arm's travel a square is {said * free.scale:.1f} mm, not {said:g}. "
                f"Measure a row of {COLUMNS} squares, and give one square's side as --square-mm."
            )
        if error_mm > max_error_mm:
            return (
                f"The error is more than --max-error-mm, {max_error_mm:g}. See that the board is "
                "flat, and that neither it nor the camera can slip."
            )
        return None

    def _save(self, destination: Destination, pose: Pose, error_mm: float, simulated: bool) -> None:
        camera, path = self._camera, destination.path
        if not self._on_hand:
            pose = self._file.bases()[self._arm].inverse.carrying(pose)
        record = record_of(camera, self._arm, pose, on_hand=self._on_hand)
        record["source_name"] = "rpent calibration run" + ", on the twin" * simulated
        if not simulated:
            record["serial_number"] = self._file.cameras.devices()[camera].serial
        record["error_mm"] = round(error_mm, 2)
        try:
            mount(
                self._file, camera, Calibration(path, None, validated(Record, record, "The result"))
            )
            backup = destination.save(record)
        except (BadInput, Fault):
            print(f"\nThis could not be saved:\n{dumps(record)}")
            raise
        print(f"\nSaved in {path}." + f" The earlier file is now {backup}." * bool(backup))
        read = path_a_run_reads(self._roles, camera, self._options.robot_config)
        if not simulated and (read is None or read.resolve() != path.resolve()):
            key = self._roles.cameras[camera].key
            print(f"For a run to read it, set perception.calibration.{key} to {path.absolute()}.")


def _arm_for(file: CellFile, roles: Roles, camera: str, asked: str | None) -> str:
    arms, carrier = list(file.bases()), roles.cameras[camera].arm
    if asked is not None and asked not in arms:
        raise unknown("arm", asked, arms)
    if carrier and asked not in (None, carrier):
        raise BadInput(f"The {camera} camera is on the {carrier} arm. Leave out --arm.")
    if arm := carrier or asked or (arms[0] if len(arms) == 1 else None):
        return arm
    raise BadInput(f"Give --arm, the arm that holds the board: {' or '.join(arms)}.")


def _ask_operator(arm: str) -> None:
    print(
        f"The board is in view. The {arm} hand will move by up to {TRAVEL_M:g} m and turn by "
        "about 35 degrees.\nThe guard sees neither the board nor loose things: keep "
        f"{TRAVEL_M + _MARGIN_M:g} m free around the hand and what it carries.\n"
        "Hold the emergency stop. Ctrl-C halts the arm too."
    )
    with contextlib.suppress(EOFError):
        if input("Type enable to begin: ").strip().lower().lstrip("/") == "enable":
            return
    raise Refused("Motion was not enabled. Nothing has moved.")


def _show(result: HandEye, views: Sequence[View]) -> float:
    """Returns the error in millimetres."""
    errors = [1000 * result.error_m(view) for view in views]
    gaps = np.concatenate([result.reprojection(view) for view in views])
    where = "from the fingertips" if result.on_hand else "in the world frame"
    print(f"\nFrom {len(views)} views, {where}")
    print(f"  position  {axes(result.camera.position, '.4f')} m")
    print(f"  looks to  {axes(result.camera.rotation[:, 2], '.2f')}")
    print(
        f"  error     {rms(errors):.2f} mm; {max(errors):.2f} mm in the worst view; "
        f"{rms(np.linalg.norm(gaps, axis=1)):.2f} pixels"
    )
    return rms(errors)
