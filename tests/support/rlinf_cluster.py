"""`python -m tests.support.rlinf_cluster COMMAND...` runs it beside a two-node cluster for RLinf.

Everything gets a loopback-only network and process ids of its own, so nothing can leave, see other
processes or outlive the command. It has no right to real-time priority, and `rlinf_shim` is loaded.
"""

import contextlib
import os
import re
import resource
import subprocess
import sys
from pathlib import Path

from tests.support import ray_cluster
from tests.support.processes import ROOT

INSIDE = "RPENT_TEST_RLINF_CLUSTER"
"""Set for the command."""
RAY = ROOT / ".venvs" / "rlinf" / "bin" / "ray"
_MODULE = "tests.support.rlinf_cluster"
_STARTS, _NO_CLUSTER = 3, 75


def start_node(rank):
    role = [f"--address={ray_cluster.ADDRESS}"] if rank else ["--head", "--include-dashboard=false"]
    flags = [*role, f"--node-ip-address={ray_cluster.NODES[rank]}", *ray_cluster.SMALL_NODE]
    variables = os.environ | {"RLINF_NODE_RANK": str(rank)}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
    return subprocess.run([RAY, "start", *flags], env=variables, **quiet).returncode == 0


def controllers():
    """The process id of the arm's controller on each node, by that node's address."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cmdline").read_text().startswith("ray::ArmController"):
                raylet = Path("/proc", _stat(process)[1], "cmdline").read_text()
                found[re.search(r"--node_ip_address=([\d.]+)", raylet)[1]] = int(process.name)
    return found


def real_time_priorities():
    """Those of every thread in the namespace. An ordinary thread has 0."""
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            found |= {int(_stat(thread)[37]) for thread in (process / "task").iterdir()}
    return found


def _stat(process):
    return (process / "stat").read_text().rpartition(") ")[2].split()


def _inside(command):
    assert os.getpid() == 1
    # Root of a user namespace is bound by this limit, and libfranka asks even under the shim.
    resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0))
    ray_cluster.prepare()
    shim = Path(__file__).with_name("rlinf_shim")
    os.environ |= {"HOME": "/dev/shm", "PYTHONPATH": f"{shim}:{ROOT}", INSIDE: "1"}
    subprocess.run([RAY, "get-auth-token", "--generate"], check=True, capture_output=True)
    os.environ |= {"RAY_raylet_start_wait_time_s": "45", "RAY_worker_niceness": "0"}
    if not (start_node(0) and start_node(1)):
        return _NO_CLUSTER
    return subprocess.run(command).returncode


def main(*words):
    if words[0] == "--inside":
        return _inside(words[1:])
    if not RAY.exists():
        return f"{RAY} is missing. Run `make rlinf`."
    command = ray_cluster.contained([sys.executable, "-m", _MODULE, "--inside", *words])
    kept = {name: os.environ[name] for name in ("PATH", "TERM", "LANG") if name in os.environ}
    # Ray gives a node's agent a fixed 15 s to start, which a loaded machine can miss.
    for _ in range(_STARTS):
        status = subprocess.run(command, cwd=ROOT, env=kept | {"OMP_NUM_THREADS": "1"}).returncode
        if status != _NO_CLUSTER:
            return status
    return f"Ray did not start in {_STARTS} tries."


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
