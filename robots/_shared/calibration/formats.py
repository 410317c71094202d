"""Reads the files of RPent, easy_handeye 1 and 2 and MoveIt, and refuses impossible values.

Each gives a frame of a camera in an arm's base frame or, for a camera on a hand, in a frame of
that hand.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, create_model, model_validator

from robots._shared.calibration import frames, launch_file
from rpent.errors import BadInput
from rpent.files.validation import validated
from rpent.files.yamlfiles import read_yaml
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import length

FORMAT_VERSION = 1

_SUFFIXES = (".yaml", ".yml", ".calib")
_POSE_KEYS = {"transformation", "transform"}
_UNIT_WITHIN = 0.01
_FROM_BASE_M, _FROM_HAND_M = (0.15, 3.0), (0.005, 0.4)
_LOWEST_M, _STEEPEST_UP_RAD = -0.1, math.radians(30)


def _either(*keys: str) -> Any:
    return Field("", validation_alias=AliasChoices(*keys))


class _Part(BaseModel):
    """A part of a calibration file. Unknown keys are ignored, as tools write more than we need."""

    model_config = ConfigDict(extra="ignore", frozen=True, allow_inf_nan=False)


class _Point(_Part):
    x: float
    y: float
    z: float


class _Quaternion(_Point):
    w: float


class _Flat(_Point):
    qx: float
    qy: float
    qz: float
    qw: float

    def values(self) -> list[float]:
        return list(self.model_dump().values())


class _Nested(_Part):
    translation: _Point
    rotation: _Quaternion

    def values(self) -> list[float]:
        return [*self.translation.model_dump().values(), *self.rotation.model_dump().values()]


class Parameters(_Part):
    """easy_handeye's `parameters`: the frames' names, and whether the camera is on the hand."""

    # The second name of each is that of easy_handeye's first releases.
    robot_base_frame: str = _either("robot_base_frame", "base_link_frame")
    robot_effector_frame: str = _either("robot_effector_frame", "tool_frame")
    tracking_base_frame: str = _either("tracking_base_frame", "optical_origin_frame")
    eye_on_hand: bool = Field(False, validation_alias=AliasChoices("eye_on_hand", "eye_in_hand"))
    calibration_type: Literal["eye_in_hand", "eye_on_base"] | None = None


class Record(Parameters):
    """One camera. Older files have the parameters beside the pose, not under `parameters`."""

    parameters: Parameters | None = None
    transformation: _Flat | None = None
    transform: _Nested | None = None
    serial_number: str = ""

    @property
    def frames(self) -> Parameters:
        return self.parameters or self

    @property
    def on_hand(self) -> bool:
        return self.frames.eye_on_hand or self.frames.calibration_type == "eye_in_hand"

    @property
    def parent_frame(self) -> str:
        return self.frames.robot_effector_frame if self.on_hand else self.frames.robot_base_frame

    @property
    def pose(self) -> Pose:
        """The calibrated frame's origin, with the image's axes."""
        values = (self.transformation or self.transform).values()  # type: ignore[union-attr]
        given, axes = (
            Pose.from_xyz_quat(values),
            frames.optical_axes(self.frames.tracking_base_frame),
        )
        return Pose(given.position, given.rotation @ axes)

    @model_validator(mode="after")
    def _is_plausible(self) -> Self:
        if (given := self.transformation or self.transform) is None:
            raise ValueError("transformation is missing")
        key = "transformation" if self.transformation else "transform"
        size = math.hypot(*given.values()[3:])
        if abs(size - 1) > _UNIT_WITHIN:
            raise ValueError(f"the quaternion of {key} has length {size:.4g}, and must have 1")
        if frames.is_other_sensor(frame := self.frames.tracking_base_frame):
            raise ValueError(
                f"tracking_base_frame is {frame}, whose place in the camera is not known. "
                "Calibrate the colour optical frame, such as camera_color_optical_frame"
            )
        if math.hypot(*given.values()[:6]) < 1e-6:
            raise ValueError(f"{key} is the identity, which is a placeholder. Calibrate the camera")
        if problem := _implausible(self.pose, self.on_hand):
            raise ValueError(f"{key} {problem}")
        return self


class _WristRecord(Record):
    @property
    def on_hand(self) -> bool:
        return True


class _Keys(_Part):
    model_config = ConfigDict(extra="allow")


@dataclass(frozen=True)
class Calibration:
    """One camera's hand-eye calibration, and the file that it was read from."""

    path: Path
    key: str | None
    """Its key in RPent's JSON. Any other file holds one camera, and has none."""
    record: Record

    @property
    def lens_offset(self) -> Pose | None:
        """The colour lens as seen from the depth origin, if the file gives that origin."""
        if not frames.is_depth_origin(frame := self.record.frames.tracking_base_frame):
            return None
        if offset := frames.colour_lens(frame, self.key or self.path.name):
            return offset
        raise BadInput(
            f"{self}: tracking_base_frame is {frame}, whose distance from the colour lens depends "
            f"on the model. Put one of {', '.join(frames.COLOUR_LENS_M)} in the file's name, or "
            "calibrate the colour optical frame, such as camera_color_optical_frame."
        )

    @property
    def pose(self) -> Pose:
        """The colour optical frame in the record's parent frame."""
        offset = self.lens_offset
        return self.record.pose.carrying(offset) if offset else self.record.pose

    def __str__(self) -> str:
        return f"{self.path}, {self.key}" if self.key else str(self.path)


def read_calibrations(path: Path) -> list[Calibration]:
    """Every camera in a file, or in a folder of easy_handeye files."""
    if not path.is_dir():
        return _read_file(path)
    files = [file for file in sorted(path.glob("[!.]*")) if file.suffix.lower() in _SUFFIXES]
    if not files:
        raise BadInput(f"{path} holds no {', '.join(_SUFFIXES)} file. Name the calibration file.")
    return [calibration for file in files for calibration in _read_file(file)]


def camera_keys(content: Mapping[str, Any]) -> list[str]:
    """The keys at the top of RPent's JSON that hold a camera. Other formats have none."""
    return [
        key
        for key, value in content.items()
        if str(key).endswith("_camera") or (isinstance(value, dict) and value.keys() & _POSE_KEYS)
    ]


def _read_file(path: Path) -> list[Calibration]:
    if path.suffix.lower() in launch_file.SUFFIXES:
        record = validated(Record, launch_file.read_launch_file(path), path)
        return [Calibration(path, None, record)]
    content = read_yaml(path, _Keys, FORMAT_VERSION).model_extra or {}
    if content.keys() & {*_POSE_KEYS, "parameters"}:
        return [Calibration(path, None, read_yaml(path, Record))]
    fields: dict[str, Any] = {
        key: (_WristRecord if "wrist" in key else Record, ...) for key in camera_keys(content)
    }
    fields["wrist_cameras"] = (dict[Literal["left_wrist", "right_wrist"], _WristRecord], {})
    model = create_model("Bundle", __base__=_Part, **fields)
    records = dict(read_yaml(path, model))
    records |= records.pop("wrist_cameras")
    if not records:
        raise BadInput(
            f"{path} holds no calibration. Expected base_camera and d455_camera (RPent), "
            "transformation (easy_handeye) or transform (easy_handeye2)."
        )
    return [Calibration(path, key, record) for key, record in records.items()]


def _implausible(pose: Pose, on_hand: bool) -> str | None:
    distance = length(pose.position)
    (nearest, farthest), origin = (_FROM_HAND_M, "hand") if on_hand else (_FROM_BASE_M, "base")
    if not nearest <= distance <= farthest:
        return (
            f"puts the camera {distance:.4g} m from the {origin}; {nearest:g} to {farthest:g} is "
            "plausible. x, y and z are in metres"
        )
    if on_hand:
        return None
    if pose.position[2] < _LOWEST_M:
        return f"puts the camera under the table, at z = {pose.position[2]:.3f} m"
    if pose.rotation[2, 2] > math.sin(_STEEPEST_UP_RAD):
        return "has the camera looking up. An optical frame's z axis points out of the lens"
    return None
