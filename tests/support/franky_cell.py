"""A cell for the real drivers: franky-sim's arms, an emulated Robotiq and recorded cameras.

The left arm has the Franka Hand and a local controller; the right has the Robotiq and a remote one.
A single arm may have either pair.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from robots._shared.cell.robot_file import EXAMPLE
from robots._shared.cell.single_arm_file import SingleArmFile
from rpent.rpc.access import new_token
from rpent.rpc.client import RpcClient
from rpent.rpc.service import Service
from tests.support import realsense, rlinf_cluster
from tests.support.netns import loopback_only
from tests.support.processes import environment
from tests.support.robotiq import RobotiqEmulator

BACKEND = "rlinf" if rlinf_cluster.INSIDE in os.environ else "franky"
CALIBRATION = EXAMPLE.with_name("example_calibration.json")
CONTROLLER = [sys.executable, "-m", "robots._shared.drivers.controller"]
# The defaults would make the tests depend on the machine's load.
_PATIENT = {"max_state_age_s": 2, "max_camera_age_s": 5, "watchdog_s": 60}


def cell_file(folder, robotiq_port):
    """A robot file's content, whose token file this puts in `folder`."""
    content = yaml.safe_load(EXAMPLE.read_text())
    (folder / "right.token").write_text(new_token() + "\n")
    content["robot"] = {
        "control": {"realtime": False},
        "arms": {
            "left": {"ip": "127.0.0.2", "gripper": {"type": "franka"}},
            "right": {
                "ip": "127.0.0.3",
                "gripper": {"type": "robotiq", "connection": robotiq_port},
                "controller": {"endpoint": "127.0.0.4:7100", "token_file": "right.token"},
            },
        },
    }
    del content["cameras"]["observation"]
    content["cameras"]["perception"]["d455"]["recording"] = "d455.db3"
    content["perception"]["calibration"] = {"d455_camera": str(CALIBRATION)}
    content["safety"] |= _PATIENT
    return content


def single_arm_file(folder, robotiq_port=None):
    """The same for one arm. Its fixed camera is where the twin has it."""
    content = yaml.safe_load(SingleArmFile.example.read_text())
    content["robot"] |= {"ip": "127.0.0.2", "control": {"realtime": False}}
    if robotiq_port:
        right = cell_file(folder, robotiq_port)["robot"]["arms"]["right"]
        content["robot"] |= {"end_effector": right["gripper"], "controller": right["controller"]}
    content["cameras"]["devices"] = {"front": {"serial": "000000000002", "recording": "d455.db3"}}
    shutil.copy(SingleArmFile.example.with_name("example_calibration.yaml"), folder / "front.yaml")
    content["perception"]["calibration"] = {"external": "front.yaml"}
    content["safety"] |= _PATIENT
    return content


@dataclass
class SimulatedCell:
    robot_config: Path
    sim: RpcClient
    robotiq: RobotiqEmulator


@contextlib.contextmanager
def simulated_cell(folder, robot="dual_franka", with_robotiq=True):
    """The calling thread is in the cell's network namespace for the length of the block.

    Beside `rlinf_cluster` that is the cluster's, and the controllers are left to RLinf.
    """
    pytest.importorskip("franky")
    realsense.record(folder / "d455.db3", "000000000002")
    network = contextlib.nullcontext() if BACKEND == "rlinf" else loopback_only()
    with network, RobotiqEmulator() as robotiq, contextlib.ExitStack() as stack:
        path = folder / "cell.yaml"
        describe, arm = (single_arm_file, []) if robot == "franka" else (cell_file, ["--arm=right"])
        path.write_text(yaml.dump(describe(folder, robotiq.port if with_robotiq else None)))
        sim = stack.enter_context(
            Service("sim", "tests.support.franky_sim", [f"--robot={robot}"], folder / "sim.log")
        )
        cell = SimulatedCell(path, sim.connect(), robotiq)
        if BACKEND == "franky" and with_robotiq:
            stack.enter_context(_remote_controller(path, arm))
        yield cell


@contextlib.contextmanager
def _remote_controller(path, arm):
    command = [*CONTROLLER, "--robot-config", path, *arm, "--parent-watch"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(), **pipes) as process:
        assert (line := json.loads(process.stdout.readline()))["event"] == "transport_ready", line
        yield
