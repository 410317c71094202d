"""Finds a running server's URL and token, from what the user gave and the list of servers."""

from __future__ import annotations

import contextlib
import os
from urllib.parse import urlsplit

from rpent.api.protocol import AGENT_PATH, OPERATOR_PATH
from rpent.errors import BadInput, Fault
from rpent.rpc.access import OPERATOR_TOKEN_VARIABLE, TOKEN_VARIABLE
from rpent.rpc.directory import find_server, running_servers

CONNECT_TIMEOUT_S = 30.0


def cannot_connect(url: str, cause: str, variable: str = TOKEN_VARIABLE) -> Fault:
    return Fault(
        f"Cannot connect to {url}: {cause}. Check the address, and "
        f"{variable} if the server has a token."
    )


def locate_operator(url: str | None) -> tuple[str, str | None]:
    """The operator's URL and token, given either of a robot's URLs or none."""
    url = locate_agent(url)[0].replace("//localhost:", "//127.0.0.1:")
    root = url.removesuffix(OPERATOR_PATH).removesuffix(AGENT_PATH)
    tokens = {listing.url: listing.operator_token for listing in running_servers()}
    token = tokens.get(root + AGENT_PATH) or os.environ.get(OPERATOR_TOKEN_VARIABLE)
    return root + OPERATOR_PATH, token


def locate_agent(url: str | None) -> tuple[str, str | None]:
    """The agent's URL and token. With no URL, those of the only server that is running."""
    if url is None:
        listing = find_server()
        return listing.url, listing.token
    url = _full_url(url.strip())
    tokens = {listing.url: listing.token for listing in running_servers()}
    listed = tokens.get(url.replace("//localhost:", "//127.0.0.1:"))
    return url, listed or os.environ.get(TOKEN_VARIABLE)


def _full_url(text: str) -> str:
    """A URL from any form that `rpent serve --http` takes, a bare port too."""
    port = text.removeprefix(":")
    address = f"127.0.0.1:{port}" if port.isdecimal() else text
    with contextlib.suppress(ValueError):
        parts = urlsplit(address if "://" in address else f"http://{address}")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts._replace(path=parts.path.rstrip("/") or "/mcp").geturl()
    raise BadInput(f"{text!r} is not a server's URL. Write http://HOST:PORT/mcp.")
