"""The flags of a RoboCasa episode."""

import re
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from robots.robocasa.doctor import checks
from robots.robocasa.scene import require_simulator
from rpent.arguments import Seed
from rpent.episode.models import ModelSource
from rpent.errors import BadInput
from rpent.installation import stack_python
from rpent.spec import Check
from skills.models.options import WordsOptions
from skills.models.rldx.client import RldxOverRpc, RldxOverZeromq


def _task_name(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise ValueError("must be a name like OpenDrawer; `rpent robocasa tasks` lists them")
    return name


def _image_size(pixels: int) -> int:
    if pixels and not 128 <= pixels <= 2048:
        raise ValueError("must be 128 to 2048 pixels, or 0 for the usual size")
    return pixels


class RoboCasaOptions(WordsOptions):
    """A RoboCasa episode's task, split and seed, and its RLDX-1 policy."""

    task_name: Annotated[str, AfterValidator(_task_name)]
    """A kitchen task like OpenDrawer, or Lift, which needs no assets."""
    split: Literal["target", "pretrain", "all"] = "target"
    """The kitchens and objects that the seed draws from."""
    seed: Seed = 0
    """Chooses the scene, and where the robot starts."""
    hi_res: Annotated[int, AfterValidator(_image_size)] = 0
    """The side of the scene camera's image in pixels. 0 is the usual 512."""
    max_episode_steps: Annotated[int, Field(ge=1)] = 10_000
    """The control steps after which the episode is truncated. There are 20 a second."""
    vla_endpoint: str | None = None
    """Attach to RLDX-1: its own server at tcp://HOST:PORT, or RPent's at [http|socket://]HOST:PORT."""
    vla_model_path: str | None = None
    """Or start RLDX-1 when needed, from this folder or hub id, in --vla-python."""

    def tag(self) -> str:
        return f"{self.task_name}_{self.split}_s{self.seed}"

    def task_fields(self) -> dict[str, Any]:
        return self.model_dump(include={"task_name", "split", "seed", "max_episode_steps"})

    def env_flags(self) -> list[str]:
        return [*super().env_flags(), f"--hi-res={self.hi_res}", *self.device_flags()]

    def simulated(self) -> bool:
        return True

    def check(self) -> None:
        if not (self.env_endpoint or self.env_python or stack_python("robocasa")):
            require_simulator()

    def doctor(self) -> list[Check] | None:
        return checks(self.env_python) if self.env_python else None

    def vla(self) -> ModelSource | None:
        address = (self.vla_endpoint or "").strip()
        if "://" in address and not address.startswith(("http://", "socket://")):
            if not re.fullmatch(r"tcp://[^/\s*]+:\d+", address):
                raise BadInput(
                    f"{address!r} is not an address. Write tcp://HOST:PORT for RLDX's own server, "
                    "or [http|socket://]HOST:PORT for RPent's."
                )
            return ModelSource("vla", address, dial=RldxOverZeromq)
        source = self.source("vla", "skills.models.rldx.server")
        return source and replace(source, client=RldxOverRpc)

    @classmethod
    def sweep_axes(cls) -> dict[str, str]:
        return {"suite": "split", "task": "task_name", "seed": "seed"}
