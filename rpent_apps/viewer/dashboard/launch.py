"""The dashboard's flags and address, and the process that `--dashboard` starts.

`run` and `serve` import this whether or not they are given the flag, so it stays light.
"""

import contextlib
import socket
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from bridges.signals import signals_as_ctrl_c
from mcp_servers.listener import listen
from rpent.errors import BadInput
from rpent.files.jsonfiles import dumps
from rpent.rpc.access import environment_without_secrets, is_loopback, new_token
from rpent.rpc.endpoint import url_of
from rpent.rpc.service import service_command

Language = Literal["en", "zh-cn"]
LOGS = Path("logs")
USUAL_PORT = 7368
"""The free port that `rpent dashboard` prefers, so that bookmarks outlast a restart."""

_EXIT_TIMEOUT_S = 10


@Parameter(name="*", group="Dashboard")
@dataclass(frozen=True)
class DashboardFlags:
    """Whether a command also serves a dashboard, and its address and language."""

    dashboard: bool = False
    """Show the run on a local page, from which you can also stop, judge and steer it."""
    dashboard_host: str = "127.0.0.1"
    """The address that the page listens on."""
    dashboard_port: int = 0
    """Its port; 0 takes a free one."""
    dashboard_language: Annotated[Language, Parameter(show_choices=True)] = "en"
    """Its language."""


@dataclass(frozen=True)
class Settings:
    """What a dashboard's process is started with."""

    token: str
    language: Language
    folders: list[str]
    """Where earlier runs are sought."""
    url: str | None = None
    """The one server to oversee."""
    beside: bool = False
    """Oversee only the servers of the process that started this one."""
    env_python: str | None = None
    """The interpreter that has the simulator, for rendering."""


def open_port(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise BadInput(f"The dashboard's port is {port}. Give 1 to 65535, or 0 for a free one.")
    listener = listen(host.strip("[]"), port)
    if not is_loopback(listener.getsockname()[0]):
        warning = "is plain HTTP, and its link gives control of the robot. Use a trusted network."
        print(f"rpent: The dashboard on {host} {warning}", file=sys.stderr)
    return listener


def link_to(listener: socket.socket, token: str) -> str:
    """The page's link. The token is in the fragment, which stays out of logs and referrers."""
    return f"{url_of(listener)}/#token={token}"


@contextlib.contextmanager
def beside(
    flags: DashboardFlags | None, output_dir: Path | None, env_python: str | None = None
) -> Iterator[str | None]:
    """Serve the page for the length of the block, if the flags ask for it. Yields its link.

    It has a process of its own, so that no page can hold up a control step. That process ends
    whenever this one does, even by a crash.
    """
    if flags is None or not flags.dashboard:
        if flags not in (None, DashboardFlags()):
            raise BadInput("The page's host, port and language need --dashboard.")
        yield None
        return
    folders = [str(folder.expanduser().absolute()) for folder in (output_dir, LOGS) if folder]
    language = flags.dashboard_language
    settings = Settings(new_token(), language, folders, beside=True, env_python=env_python)
    with open_port(flags.dashboard_host, flags.dashboard_port) as listener:
        link, process = link_to(listener, settings.token), _start(listener, settings)
    try:
        yield link
    finally:
        try:
            process.communicate(timeout=_EXIT_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            process.kill()


def linger() -> None:
    """Keep a finished run's page open until Enter is pressed, if a person is at the terminal."""
    if sys.stdin.isatty() and sys.stdout.isatty():
        print("The dashboard stays open. Enter or Ctrl-C closes it.", file=sys.stderr)
        with contextlib.suppress(KeyboardInterrupt, OSError), signals_as_ctrl_c():
            sys.stdin.readline()


def _start(listener: socket.socket, settings: Settings) -> subprocess.Popen[bytes]:
    # In its own session, Ctrl-C does not end it before the page has shown the run's end.
    process = subprocess.Popen(
        [*service_command("rpent_apps.viewer.dashboard.serving"), str(listener.fileno())],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        pass_fds=[listener.fileno()],
        env=environment_without_secrets(),
        start_new_session=True,
    )
    assert process.stdin is not None
    process.stdin.write(f"{dumps(asdict(settings))}\n".encode())
    return process
