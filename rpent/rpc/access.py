"""Who may talk to a server: tokens, and the Host and Origin checks of HTTP."""

from __future__ import annotations

import hmac
import ipaddress
import os
import re
import secrets
from urllib.parse import urlsplit

from rpent.errors import BadInput

TOKEN_VARIABLE = "RPENT_TOKEN"
OPERATOR_TOKEN_VARIABLE = "RPENT_OPERATOR_TOKEN"
SERVICE_TOKEN_VARIABLE = "RPENT_SERVICE_TOKEN"
_SECRET_NAME = re.compile(r"KEY$|API_?KEY|ACCESS_KEY|TOKEN$|SECRET|PASSWORD|CREDENTIAL", re.I)


def new_token() -> str:
    return secrets.token_hex(24)


def token_matches(given: object, expected: str | None) -> bool:
    """Compare in constant time. A server with no token accepts everyone."""
    if expected is None:
        return True
    return isinstance(given, str) and hmac.compare_digest(
        given.encode(errors="replace"), expected.encode()
    )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def require_token_beyond_loopback(host: str, token: str | None, variable: str) -> None:
    if not token and not is_loopback(host):
        raise BadInput(
            f"Listening on {host} needs a token. Set {variable} to a long random string here "
            "and for each client, or listen on 127.0.0.1."
        )


def http_objection(bound_host: str, host: str, origin: str | None) -> str | None:
    """Why a request looks like it came from a foreign web page, or None if it does not.

    A server beyond loopback cannot know its own names, so it relies on the token and skips the Host
    check.
    """
    try:
        name = urlsplit(f"//{host}").hostname or ""
        source = None if origin is None else urlsplit(origin).netloc
    except ValueError:
        return "The Host or Origin header is malformed."
    if is_loopback(bound_host) and not is_loopback(name):
        return f"Host {host!r} is not this server."
    if source is not None and source != host:
        return f"Requests from {origin!r} are not allowed."
    return None


def environment_without_secrets() -> dict[str, str]:
    """This process's variables without keys and tokens. `HF_TOKEN` stays, for model downloads."""
    return {
        name: value
        for name, value in os.environ.items()
        if name == "HF_TOKEN" or not _SECRET_NAME.search(name)
    }
