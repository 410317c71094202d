"""`rpent doctor`"""

import os
import platform
from collections.abc import Iterable, Iterator
from typing import Annotated

from cyclopts import Parameter

from bridges.display import show_checks
from rpent.errors import RpentError
from rpent.registry import load_robot, robot_names
from rpent.rpc.directory import running_servers
from rpent.spec import Check
from rpent.version import __version__
from rpent_apps.cli.robot_flags import SharedOptions


def command(
    *, robot: Annotated[str | None, Parameter(alias="--env")] = None, options: SharedOptions
) -> int:
    """Check what this machine can run, and say how to mend what it cannot.

    It exits with 3 if the named robot cannot run or, with none named, if no robot can.

    Args:
        robot: Check only this robot. With its robot file, check its devices, and move nothing.
    """
    if robot is not None:
        load_robot(robot)
    print(f"rpent-mcp {__version__}, Python {platform.python_version()}, {os.cpu_count()} cores")
    show_checks("general", _general())
    usable = [
        show_checks(name, _of_robot(name, options))
        for name in ([robot] if robot else robot_names())
    ]
    return 0 if any(usable) else 3


def _general() -> Iterator[Check]:
    import imageio_ffmpeg

    try:
        yield Check("video", True, f"ffmpeg {imageio_ffmpeg.get_ffmpeg_version()}")
    except (RuntimeError, OSError) as error:
        yield Check("video", False, str(error))
    servers = [f"{each.robot} {each.title} at {each.url}" for each in running_servers()]
    yield Check("servers", True, "; ".join(servers) or "none running")


def _of_robot(name: str, options: SharedOptions) -> Iterable[Check]:
    try:
        spec = load_robot(name).get_env_spec()
    except RpentError as error:
        return [Check("package", False, str(error))]
    if (own := spec.options.model_construct(**dict(options)).doctor()) is not None:
        return own
    return list(spec.doctor()) if spec.doctor else [Check("package", True, spec.summary)]
