"""Checks the Ray cluster before RLinf starts, as RLinf would wait for ever for a missing node."""

from __future__ import annotations

import logging
import os
import socket
from importlib import metadata
from typing import Any

import ray
from ray._private.services import get_ray_address_from_environment
from ray.exceptions import AuthenticationError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from robots.dual_franka.rlinf import NODE_OF
from rpent.errors import Fault
from rpent.version import __version__

_RLINF = "0.3.0"
_CONNECT_TIMEOUT_S, _REPLY_TIMEOUT_S = 5.0, 120.0


def check_cluster() -> str:
    """Where each arm's node is. It raises `Fault` if RLinf could not drive the arms from there."""
    try:
        # Ray itself tries a head that is gone for many minutes.
        host, _, port = get_ray_address_from_environment("auto", None).rpartition(":")
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_TIMEOUT_S).close()
        ray.init(address="auto", logging_level=logging.WARNING, log_to_driver=False)
    except AuthenticationError:
        raise Fault(
            "The Ray cluster needs its token. Put it in ~/.ray/auth_token, or name its file in "
            "RAY_AUTH_TOKEN_PATH. RAY_AUTH_TOKEN is not passed on to the robot's processes."
        ) from None
    except (OSError, ValueError):
        raise Fault(
            "No Ray cluster answers. Run `RLINF_NODE_RANK=0 ray start --head` on this computer, "
            "and `RLINF_NODE_RANK=1 ray start --address HEAD:6379` on the right arm's."
        ) from None
    try:
        listed = ray.nodes()  # type: ignore[no-untyped-call]
        nodes = [_describe(node) for node in listed if node["Alive"]]
    finally:
        ray.shutdown()
    return judge(nodes)


def judge(nodes: list[dict[str, Any]]) -> str:
    if sorted(str(node["rank"]) for node in nodes) != [str(rank) for rank in NODE_OF.values()]:
        found = ", ".join(f"{node['ip']} has {node['rank'] or 'none'}" for node in nodes)
        raise Fault(
            "The Ray cluster must have two nodes, started with RLINF_NODE_RANK=0 (the left arm's) "
            f"and RLINF_NODE_RANK=1 (the right arm's). Of its {len(nodes)}, {found}."
        )
    for node in nodes:
        for package, needed in (("rlinf", _RLINF), ("rpent-mcp", __version__)):
            if node[package] != needed:
                raise Fault(
                    f"The Ray node at {node['ip']} has {package} {node[package] or 'missing'}, and "
                    f"needs {needed}. Run `make rlinf` there, and start Ray from .venvs/rlinf."
                )
    places = {int(node["rank"]): node["ip"] for node in nodes}
    return ", ".join(f"{arm} arm on node {n} at {places[n]}" for arm, n in NODE_OF.items())


def _describe(node: dict[str, Any]) -> dict[str, Any]:
    def look() -> dict[str, Any]:
        """Report a node's rank and versions. Nested, so that Ray can run it without our package."""
        found = {"rank": os.environ.get("RLINF_NODE_RANK"), "rlinf": None, "rpent-mcp": None}
        try:
            found["rlinf"] = metadata.version("rlinf")
            found["rpent-mcp"] = __import__("rpent").__version__
        except ImportError:
            pass
        return found

    there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
    job = ray.remote(look).options(num_cpus=0, scheduling_strategy=there).remote()
    return {"ip": node["NodeManagerAddress"], **ray.get(job, timeout=_REPLY_TIMEOUT_S)}
