"""The Python API, against real servers."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import rpent
from rpent.records.run import Run
from rpent.rpc.directory import running_servers
from tests.support.processes import environment, has_ended, wait_until
from tests.support.twin import LONG_MOVE


@pytest.fixture
def robot(twin_env, tmp_path):
    twin_env.call("test.begin", 1, 0, True)
    flags = {"task_id": 1, "env_endpoint": twin_env.endpoint, "output_dir": tmp_path / "run"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RPENT_SERVICE_TOKEN", twin_env._token)
        with rpent.launch("dual_franka", **flags) as session:
            yield session


async def test_tools_are_methods_inside_a_running_loop_and_leave_a_record(robot):
    seen = robot.view_env_state()
    assert seen.images[0].size == (640, 480) and "Clear the desk" in seen.data["task_language"]
    assert seen._repr_html_().count("<img") == len(seen.images) == 1
    moved = robot.move_delta(arm="left", delta_xyz=np.array([0, 0, 0.01]))
    assert moved.data["log"]["result"]["reached"]
    assert "pick" in dir(robot) and "straight line" in robot.move_to.__doc__

    with pytest.raises(rpent.Refused, match="below the work surface"):
        robot.call("move_to", arm="left", xyz=[0.5, 0.6, -1])
    with pytest.raises(rpent.BadInput, match="Did you mean 'pick'"):
        robot.pik()
    assert not hasattr(robot, "pik")
    with rpent.connect() as other:
        assert other.view_env_state().data["step"] == 1

    robot.close()
    run = Run(robot.output_dir)
    assert run.steps[1]["command"]["action"] == "move_delta" and run.last("outcome")
    assert running_servers() == []
    with pytest.raises(rpent.BadInput, match="closed"):
        robot.view_env_state()


def test_ctrl_c_stops_the_motion_and_keeps_the_session(robot):
    def interrupt():
        wait_until((robot.output_dir / "actions.jsonl").exists)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        robot.move_to(**LONG_MOVE)
    signal.signal(signal.SIGINT, before)
    wait_until(lambda: len(Run(robot.output_dir).steps) == 2)
    assert robot.view_env_state().data["log"]["result"]["stop_reason"] == "cancelled"


@pytest.mark.parametrize(
    ("robot", "flags", "cause"),
    [
        ("libro", {}, "Did you mean 'libero'"),
        ("libero", {"suite": "libero_goal", "task": 10}, "Give 0 to 9"),
        ("libero", {"sweet": "libero_goal"}, "--sweet"),
    ],
)
def test_a_bad_launch_raises_its_cause(robot, flags, cause):
    with pytest.raises(rpent.BadInput, match=cause):
        rpent.launch(robot, **flags)


def python(code, folder):
    variables = environment()
    variables["PYTHONPATH"] = os.pathsep.join([".", variables["PYTHONPATH"]])
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_importing_it_loads_no_library_and_every_export_exists(tmp_path):
    code = "import rpent, sys; print(*{'numpy', 'pydantic', 'fastmcp'} & set(sys.modules))"
    assert python(code, tmp_path) == []
    assert all(hasattr(rpent, name) for name in rpent.__all__)
    from rpent import tool

    assert tool("moves")(lambda context: {}).effect == "moves"


def test_a_users_own_packages_stay_theirs_and_the_server_ends_with_its_script(tmp_path):
    for package in ("skills", "robots"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text("")
    (tmp_path / "skills/arm.py").write_text("OWNER = 'user'")
    (tmp_path / "prompts.py").write_text("OWNER = 'user'")
    code = """
import os, rpent, skills.arm, prompts
from rpent.rpc.directory import find_server
robot = rpent.launch("arx_x5")
print(skills.arm.OWNER, prompts.OWNER, len(robot.view_env_state().images), flush=True)
print(find_server().pid, flush=True)
os._exit(0)
"""
    *said, server = python(code, tmp_path)
    assert said == ["user", "user", "3"]
    wait_until(lambda: has_ended(server))
    assert "pick" in python(
        "import rpent_apps.cli as c; c.main(['tools', '--robot=arx_x5'])", tmp_path
    )
