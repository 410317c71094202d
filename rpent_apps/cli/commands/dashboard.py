"""`rpent dashboard`"""

import asyncio
import contextlib
import socket
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rpent.errors import BadInput
from rpent.rpc.access import new_token
from rpent.rpc.directory import running_servers
from rpent_apps.viewer.dashboard.launch import (
    LOGS,
    USUAL_PORT,
    Language,
    Settings,
    link_to,
    open_port,
)


def command(
    *folders: Path,
    url: str | None = None,
    host: Annotated[str, Parameter(alias="--dashboard-host")] = "127.0.0.1",
    port: Annotated[int, Parameter(alias="--dashboard-port")] = 0,
    language: Annotated[Language, Parameter(alias="--dashboard-language")] = "en",
    show_access: bool = False,
    env_python: str | None = None,
) -> None:
    """Watch and oversee running robots in a browser, and look through earlier runs and sweeps.

    Args:
        folders: Where earlier runs are. Default: logs/.
        url: The one server to oversee, which may be on another machine. Default: all of yours.
        host: The address that the page listens on.
        port: Its port; 0 takes a free one: 7368 if it can, so that bookmarks last.
        language: Its language.
        show_access: Print the link of each running `rpent serve --dashboard` instead.
        env_python: The Python interpreter that has the simulator, if not this one. It renders the
            images and the video that a page asks for.
    """
    if show_access:
        _show_links()
        return
    from rpent.api.locating import locate_operator
    from rpent_apps.viewer.dashboard.serving import serve, until_signal

    roots = [folder.expanduser() for folder in folders]
    if missing := [root for root in roots if not root.is_dir()]:
        raise BadInput(f"{missing[0]} is not a folder. Give one that holds runs, or none: logs/.")
    wanted = url and locate_operator(url)[0]
    places = list(map(str, roots or [LOGS]))
    settings = Settings(new_token(), language, places, wanted, env_python=env_python)
    with _listener(host, port) as listener:
        print(f"Dashboard: {link_to(listener, settings.token)}", flush=True)
        asyncio.run(serve(listener, settings, until_signal()))


def _listener(host: str, port: int) -> socket.socket:
    if port == 0:
        with contextlib.suppress(BadInput):
            return open_port(host, USUAL_PORT)
    return open_port(host, port)


def _show_links() -> None:
    shown = [each for each in running_servers() if each.dashboard]
    if not shown:
        raise BadInput("No running server has a dashboard. `rpent dashboard` starts one for all.")
    for each in shown:
        print(f"{each.robot} {each.title}: {each.dashboard}")
