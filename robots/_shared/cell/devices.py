"""The robot file's devices: arms, grippers and cameras, and how each is reached."""

from __future__ import annotations

import ipaddress
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from robots._shared.cell.names import ARMS, CAMERAS, SINGLE_ARM
from rpent.arguments import Number
from rpent.errors import BadInput
from rpent.rpc.endpoint import Endpoint

T = TypeVar("T")
FrankaModel = Literal["fr3", "panda"]

_FOR_DOCUMENTATION = ipaddress.ip_network("192.0.2.0/24")


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", "")) / path.expanduser()


def _an_endpoint(text: str) -> str:
    try:
        return str(Endpoint.parse(text if "://" in text else f"socket://{text}"))
    except BadInput:
        raise ValueError("should be HOST:PORT") from None


NearbyPath = Annotated[Path, AfterValidator(_beside_the_file)]
"""A path that, if relative, starts at the robot file's folder."""


class Section(BaseModel):
    """A section of the robot file. Unknown keys and non-finite numbers are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Sides(Section, Generic[T]):
    """One value for the left arm and one for the right."""

    left: T
    right: T


class GripperDevice(Section):
    """An arm's gripper: its make, connection, stroke and grip force."""

    type: Literal["franka", "robotiq"]
    connection: str | None = None
    """A Robotiq's serial port."""
    stroke_m: Annotated[Number, Field(ge=0.03, le=0.14)] = 0.085
    """A Robotiq's widest gap. The Franka Hand reports its own."""
    force: Annotated[Number, Field(ge=0, le=1)] = 0.25
    """From 0, the gripper's weakest grip, to 1, its strongest."""


class RemoteController(Section):
    """The address and token of an arm's controller that runs on another computer."""

    endpoint: Annotated[str, AfterValidator(_an_endpoint)]
    token_file: NearbyPath


class ArmDevice(Section):
    """One arm: its IP address and model, its gripper, and where its controller runs."""

    ip: str
    model: FrankaModel | None = None
    """Sets the joints' ranges. Default: what a real arm says it is, and on the twin an FR3."""
    gripper: GripperDevice
    controller: RemoteController | None = None
    """Where the arm's controller runs, if the server is not to start it."""

    def is_placeholder(self) -> bool:
        try:
            return ipaddress.ip_address(self.ip) in _FOR_DOCUMENTATION
        except ValueError:
            return False


class Control(Section):
    """How the franky backend drives the arms."""

    dynamics: Annotated[Number, Field(ge=0.05, le=0.5)] = 0.25
    """The share of the joints' greatest speed and acceleration."""
    reflex_force_n: Annotated[Number, Field(ge=5, le=100)] = 50.0
    reflex_torque_nm: Annotated[Number, Field(ge=5, le=85)] = 40.0
    realtime: bool = True


class RobotSection(Section):
    """The file's `robot` section: the arms and their control settings."""

    control: Control = Control()

    @abstractmethod
    def by_arm(self) -> dict[str, ArmDevice]: ...


class Devices(RobotSection):
    """The `robot` section of a cell with two arms."""

    arms: Sides[ArmDevice]

    @model_validator(mode="before")
    @classmethod
    def _has_two_arms(cls, content: Any) -> Any:
        if isinstance(content, dict) and "end_effector" in content and "arms" not in content:
            raise ValueError("describes one arm, so this file is for --robot franka")
        return content

    def by_arm(self) -> dict[str, ArmDevice]:
        return dict(zip(ARMS, (self.arms.left, self.arms.right), strict=True))


class CameraDevice(Section):
    """One camera: its serial number and the type that selects its driver."""

    serial: str
    type: str
    recording: NearbyPath | None = None
    """A RealSense recording to play in place of the camera, for use with simulated arms."""


class AgentViews(Section):
    """Which cameras' images a tool's result carries inline. It names the others by path."""

    inline_cameras: list[str] = [CAMERAS[0]]
    auxiliary_cameras: list[str] = []

    @model_validator(mode="after")
    def _known(self) -> Self:
        for name in (*self.inline_cameras, *self.auxiliary_cameras):
            if name not in CAMERAS:
                raise ValueError(f"{name!r} is not one of {', '.join(CAMERAS)}")
        return self


class CameraSection(Section):
    """The file's `cameras` section."""

    @abstractmethod
    def devices(self) -> dict[str, CameraDevice]:
        """The cell's cameras by name, the scene camera first."""

    @abstractmethod
    def inline(self) -> list[str]:
        """The cameras whose images a tool's result carries."""


class Cameras(CameraSection):
    """The cameras of a cell with two arms, each by its role, and which the agent is shown."""

    main: str | None = None
    agent_observation: AgentViews = AgentViews()
    observation: dict[Literal["base", "left_wrist", "right_wrist"], list[CameraDevice]] = {}
    perception: dict[Literal["d455"], CameraDevice] = {}

    def devices(self) -> dict[str, CameraDevice]:
        """The cell's cameras by name. Where a name lists several, the first is used."""
        found = {str(name): listed[0] for name, listed in self.observation.items() if listed}
        found |= {str(name): device for name, device in self.perception.items()}
        return {name: found[name] for name in CAMERAS if name in found}

    def inline(self) -> list[str]:
        return self.agent_observation.inline_cameras


def key_of(arm: str, part: str) -> str:
    """Where the robot file gives a part of an `ArmDevice`, for an error's message."""
    if arm == SINGLE_ARM:
        return f"robot.{part.replace('gripper', 'end_effector')}"
    return f"robot.arms.{arm}.{part}"
