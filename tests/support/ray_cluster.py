"""Runs a command beside a two-node Ray cluster, in namespaces that nothing can leave or outlive.

Ray listens on every interface, so it gets a loopback-only network. It also gets its own process
ids, which ends every Ray process when the command ends.
"""

import os
import secrets
import subprocess
import sys
from pathlib import Path

NODES = ("127.0.0.10", "127.0.0.11")
ADDRESS = f"{NODES[0]}:6379"
SMALL_NODE = ["--num-cpus=1", "--disable-usage-stats", f"--object-store-memory={80 * 2**20}"]
_UNSHARE = ["unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc"]


def beside_cluster(command, hidden):
    """`command` with a cluster at ADDRESS, whose nodes see the folder `hidden` as empty."""
    return contained([sys.executable, __file__, hidden, *command])


def contained(command):
    """`command` as process 1 of new namespaces."""
    import pytest

    from tests.support.netns import isolated

    trial = subprocess.run(isolated([*_UNSHARE, "true"]), capture_output=True, text=True)
    if trial.returncode:
        pytest.skip(f"Cannot make a PID namespace: {trial.stderr.strip()[-200:]}")
    return isolated([*_UNSHARE, *command])


def _start_node(hidden, *flags):
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', hidden]
    ray = [Path(sys.executable).with_name("ray"), "start", *SMALL_NODE]
    subprocess.run([*hide, *ray, *flags], check=True, stdout=subprocess.DEVNULL)


def prepare():
    # Ray's socket paths must be short, and this folder goes when the namespace does.
    subprocess.run(["mount", "-t", "tmpfs", "none", "/dev/shm"], check=True)
    os.environ |= {
        "RAY_TMPDIR": "/dev/shm",
        "RAY_agent_register_timeout_ms": "180000",
        "RAY_raylet_start_wait_time_s": "180",
    }


def main(hidden, *command):
    prepare()
    os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    _start_node(hidden, "--head", f"--node-ip-address={NODES[0]}", "--include-dashboard=false")
    _start_node(hidden, f"--address={ADDRESS}", f"--node-ip-address={NODES[1]}")
    return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
