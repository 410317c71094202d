"""The `main` of a service process: its shared flags, its ready line and its shutdown."""

from __future__ import annotations

import argparse
import json
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rpent.errors import RpentError, kind_of
from rpent.rpc.access import SERVICE_TOKEN_VARIABLE, require_token_beyond_loopback
from rpent.rpc.endpoint import TRANSPORTS, Endpoint
from rpent.rpc.server import Methods, RpcServer

# How long a service whose parent has gone may take to close its devices.
ORPHAN_GRACE_S = 3.0


@dataclass
class Backend:
    """A service's RPC methods. `immediate` ones must be safe to call while another runs."""

    methods: Methods
    immediate: Methods = field(default_factory=dict)
    close: Callable[[], None] = lambda: None
    declares: Mapping[str, Any] = field(default_factory=dict)
    """What a model says of itself in its handshake, under `declares` in the reply to `healthz`."""


def service_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--transport", choices=TRANSPORTS, default="http")
    add("--host", default="127.0.0.1", help=f"beyond loopback, set {SERVICE_TOKEN_VARIABLE}")
    add("--port", type=int, default=0, help="0 takes a free one")
    add("--cuda-device", type=int, help="the GPU to use")
    add("--parent-watch", action="store_true", help="exit when standard input closes")
    add("--token-stdin", action="store_true", help="read the token from standard input")
    return parser


def confine_to_device(flags: argparse.Namespace) -> None:
    """Let torch see only the GPU of `--cuda-device`. Call it before torch is imported."""
    if flags.cuda_device is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = str(flags.cuda_device)


def run_service(flags: argparse.Namespace, load: Callable[[], Backend]) -> None:
    """Load the backend, print the `transport_ready` line and serve until told to end."""
    # Simulators print freely, so only our own lines get the real standard output.
    announcements = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    token = os.environ.get(SERVICE_TOKEN_VARIABLE) or None
    if flags.token_stdin:
        token = sys.stdin.readline().strip()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if flags.parent_watch:
        threading.Thread(target=_end_with_parent, daemon=True).start()

    backend = None
    try:
        require_token_beyond_loopback(flags.host, token, SERVICE_TOKEN_VARIABLE)
        backend = load()
        wanted = Endpoint(flags.transport, flags.host, flags.port)
        server = RpcServer(backend.methods, wanted, token, backend.immediate, backend.declares)
        ready = {"kind": flags.transport, "host": flags.host, "port": server.endpoint.port}
        print(json.dumps({"event": "transport_ready", **ready}), file=announcements)
        server.run()
    except RpentError as error:
        line = {"event": "startup_error", "kind": kind_of(error), "error": str(error)}
        print(json.dumps(line), file=announcements)
        print(f"rpent: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        pass
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if backend is not None:
            backend.close()


def _end_with_parent() -> None:
    while os.read(0, 4096):
        pass
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(ORPHAN_GRACE_S)
    os._exit(1)
