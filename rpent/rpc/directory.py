"""The private per-user list of running servers, by which commands find them."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import filelock
import platformdirs
from pydantic import BaseModel, ValidationError

from rpent.errors import BadInput, Fault
from rpent.rpc.access import new_token

STATE_DIR_VARIABLE = "RPENT_STATE_DIR"


class Listing(BaseModel):
    """One running server's entry: its address, tokens, process and robot."""

    format_version: int = 1
    url: str
    token: str | None
    pid: int
    robot: str
    title: str
    """The task's tag, to tell servers apart."""
    operator_token: str | None = None
    dashboard: str | None = None
    """The link to its own dashboard, with that one's token."""
    folder: str | None = None
    """The run folder of the episode that it began with."""


def state_dir() -> Path:
    return Path(os.environ.get(STATE_DIR_VARIABLE) or platformdirs.user_state_dir("rpent"))


def servers_dir() -> Path:
    return state_dir() / "servers"


@contextlib.contextmanager
def listed(listing: Listing) -> Iterator[None]:
    """List a server for the length of the block. A file lock shows that it is still alive."""
    path = servers_dir() / f"{listing.pid}-{new_token()[:8]}.json"
    lock = filelock.FileLock(path.with_suffix(".lock"))
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire()
        path.touch(mode=0o600)
        path.write_text(listing.model_dump_json(), encoding="utf-8")
    except OSError as error:
        raise Fault(
            f"Cannot list the server in {path.parent}: {error.strerror}. "
            f"Set {STATE_DIR_VARIABLE} to a folder of your own."
        ) from error
    try:
        yield
    finally:
        _remove(path)
        lock.release()


def running_servers() -> list[Listing]:
    """Every live server of this user. Entries that a killed server left are removed."""
    listings = []
    for path in sorted(servers_dir().glob("*.json")):
        try:
            with filelock.FileLock(path.with_suffix(".lock"), blocking=False):
                _remove(path)
        except filelock.Timeout:
            with contextlib.suppress(OSError, ValidationError):
                listings.append(Listing.model_validate_json(path.read_bytes()))
    return listings


def find_server() -> Listing:
    """The one running server."""
    listings = running_servers()
    if not listings:
        raise BadInput("No server is running. Start one with `rpent serve`, or give --url.")
    if len(listings) > 1:
        choices = "; ".join(f"{each.url} ({each.robot} {each.title})" for each in listings)
        raise BadInput(f"Several servers are running. Choose one with --url: {choices}.")
    return listings[0]


def _remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    path.with_suffix(".lock").unlink(missing_ok=True)
