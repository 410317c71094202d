"""The address of a service."""

from __future__ import annotations

import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from rpent.errors import BadInput

TRANSPORTS = ("http", "socket")


@dataclass(frozen=True)
class Endpoint:
    """A service's transport (`http` or `socket`), host and port."""

    transport: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Endpoint:
        """Read `[http|socket://]host:port`. The default transport is HTTP."""
        text = text.strip()
        try:
            parts = urlsplit(text if "://" in text else f"http://{text}")
            if parts.scheme in TRANSPORTS and parts.hostname and parts.port is not None:
                return cls(parts.scheme, parts.hostname, parts.port)
        except ValueError:
            pass
        raise BadInput(f"{text!r} is not an address. Write [http|socket://]HOST:PORT.")

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.transport}://{host}:{self.port}"


def url_of(listener: socket.socket) -> str:
    """The root URL at which this machine reaches a listening socket."""
    host, port = listener.getsockname()[:2]
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{reachable}]' if ':' in reachable else reachable}:{port}"
