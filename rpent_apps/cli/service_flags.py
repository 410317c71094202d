"""What the commands that run a service in the foreground share."""

import os
from typing import Annotated, Literal, NoReturn

from cyclopts import Parameter
from pydantic import BaseModel, ConfigDict, Field

from rpent.errors import BadInput
from rpent.rpc.service import service_command


@Parameter(name="*", group="Service")
class ServiceFlags(BaseModel):
    """Where a model service listens, and the GPU and Python that it runs on."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    host: str = "127.0.0.1"
    """Beyond loopback, set RPENT_SERVICE_TOKEN here and for each client."""
    port: Annotated[int, Field(ge=0, le=65535)] = 0
    """0 takes a free one. The address is printed once the service is ready."""
    transport: Literal["http", "socket"] = "http"
    """The wire format."""
    cuda_device: Annotated[int, Field(ge=0)] | None = None
    """The GPU to use."""
    parent_watch: bool = False
    """Exit when standard input closes."""
    python: str | None = None
    """The Python interpreter that has the model's packages, if not this one."""


def become_service(module: str, service: ServiceFlags | None, **own: object) -> NoReturn:
    """Replace this process with `module`. `own` are its further flags; None leaves one out."""
    service = service or ServiceFlags()
    command = service_command(module, service.python)
    for name, value in (service.model_dump(exclude={"python"}) | own).items():
        flag = f"--{name.replace('_', '-')}"
        if value is not None and value is not False:
            command.append(flag if value is True else f"{flag}={value}")
    try:
        os.execvp(command[0], command)
    except OSError as error:
        raise BadInput(f"Cannot run --python {command[0]}: {error.strerror}.") from error
