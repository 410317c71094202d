"""What is checked before RLinf starts. Nothing here needs RLinf or a cluster."""

import subprocess
import sys

import pytest
import yaml

from robots._shared.cell.robot_file import EXAMPLE, RobotFile
from robots.dual_franka.backends import BACKENDS
from robots.dual_franka.rlinf import PYTHON_VARIABLE
from robots.dual_franka.rlinf.cluster import judge
from robots.dual_franka.rlinf.config import cluster_config
from robots.dual_franka.rlinf.rig import Worker
from rpent.errors import BadInput, Fault
from rpent.version import __version__
from tests.support.processes import ROOT, environment


def cell_file(folder, right_ip="127.0.0.2"):
    """As in RPent's cell, the arms share an address, each behind its own computer."""
    content = yaml.safe_load(EXAMPLE.read_text())
    content["robot"]["arms"] = {
        arm: {"ip": ip, "gripper": {"type": "robotiq", "connection": f"/dev/none-{arm}"}}
        for arm, ip in {"left": "127.0.0.2", "right": right_ip}.items()
    }
    (path := folder / "cell.yaml").write_text(yaml.dump(content))
    return path


def node(number, **differences):
    usual = {"rank": str(number), "rlinf": "0.3.0", "rpent-mcp": __version__}
    return {"ip": f"127.0.0.1{number}", **usual, **differences}


def test_each_arm_gets_its_own_node_and_port(tmp_path):
    BACKENDS.check_robot_file("rlinf", path := cell_file(tmp_path))
    (robot,) = cluster_config(RobotFile.read(path))["node_groups"][0]["hardware"]["configs"]
    assert [robot[f"{arm}_controller_node_rank"] for arm in ("left", "right")] == [0, 1]
    assert (robot["node_rank"], robot["right_gripper_connection"]) == (0, "/dev/none-right")


def test_a_host_name_is_refused(tmp_path):
    with pytest.raises(BadInput, match=r"robot\.arms\.right\.ip is 'localhost'.*numeric"):
        BACKENDS.check_robot_file("rlinf", cell_file(tmp_path, "localhost"))


def test_a_python_without_rlinf_gives_the_command_that_builds_one(tmp_path, monkeypatch):
    monkeypatch.setenv(PYTHON_VARIABLE, sys.executable)
    with pytest.raises(BadInput, match="make rlinf"):
        Worker(RobotFile.read(path := cell_file(tmp_path)), path)


def test_the_nodes_are_ordered_by_their_ranks():
    said = judge([node(1, rank="0"), node(0, rank="1")])
    assert said == "left arm on node 0 at 127.0.0.11, right arm on node 1 at 127.0.0.10"


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node(0)], "must have two nodes.*Of its 1"),
        ([node(0), node(1, rank=None)], "RLINF_NODE_RANK=1.*127.0.0.11 has none"),
        ([node(0), node(1, rank="0")], "127.0.0.11 has 0"),
        ([node(0), node(1, rlinf=None)], "127.0.0.11 has rlinf missing.*make rlinf"),
        ([node(0), node(1, **{"rpent-mcp": "0.0.0"})], "has rpent-mcp 0.0.0, and needs"),
    ],
)
def test_a_cluster_that_rlinf_cannot_use_is_explained(nodes, message):
    with pytest.raises(Fault, match=message):
        judge(nodes)


def test_the_shim_of_make_test_rlinf_still_fits_our_modules():
    modules = "robots.dual_franka.rlinf.rig, robots._shared.drivers.robotiq, rpent.robot"
    code = f"import {modules}; print(rpent.rpc.service.STARTUP_TIMEOUT_S)"
    variables = environment(PYTHONPATH=f"{ROOT}/tests/support/rlinf_shim:{ROOT}")
    done = subprocess.run(
        [sys.executable, "-c", code], env=variables, capture_output=True, text=True
    )
    assert done.stdout == "3000.0\n", done.stderr
