"""The server with no task, as the repository's .mcp.json starts it."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from fastmcp import Client
from fastmcp.client.transports import StdioTransport

from mcp_servers.task_selection import TaskSelector
from robots import arx_x5
from robots.libero.instructions import CORRECTED, instructions
from rpent.api.client import RobotClient
from rpent.episode.tools import view_env_state
from rpent.errors import BadInput, Refused
from rpent.records.run import Run
from rpent_apps.cli import main
from tests.support import slider
from tests.support.libero import BASKET, DEMO, SAUCE
from tests.support.processes import ROOT


async def test_several_tasks_in_one_session(tmp_path):
    entry = json.loads((ROOT / ".mcp.json").read_text())["mcpServers"]["rpent"]
    words = ["-m", "rpent_apps.cli", *entry["args"], "--output-dir", str(tmp_path)]
    words += ["--max-episode-steps", "900"]
    transport = StdioTransport(sys.executable, words, dict(os.environ), str(ROOT), keep_alive=False)
    async with Client(transport, init_timeout=120) as mcp:
        call = RobotClient(mcp).call
        assert {"list_tasks", "start_task", "pick"} <= {t.name for t in await mcp.list_tools()}
        with pytest.raises(Refused, match="Call start_task"):
            await call("view_env_state")
        assert (await call("list_tasks")).data["suites"][DEMO.suite] == 10
        listed = (await call("list_tasks", {"suite": "libero_goal_task"})).data["tasks"][1]
        # Its file is named for the bowl.
        assert listed == {"task": 1, "instruction": "put the plate on the stove"}

        first = await call("start_task", {"suite": "libero_goal_task", "task": 1, "seed": 10})
        assert first.data["task_language"] == listed["instruction"]
        assert len(first.images) == 2
        for wrong, message in [
            ({"suite": "object_swap", "task": 3}, "Did you mean 'libero_object_swap'"),
            ({"suite": DEMO.suite, "task": 10}, "Give 0 to 9"),
            ({"suite": DEMO.suite, "task": 3, "seed": -1}, "seed"),
            ({"task": 3}, "suite(: is missing| is required)"),
        ]:
            with pytest.raises(BadInput, match=message):
                await call("start_task", wrong)
        assert (await call("release", images=False)).data["step"] == 1
        code = "while True:\n    view_camera_meta()\n    sum(range(10**6))"
        program = asyncio.create_task(call("run_program", {"code": code}, images=False))
        while not (Run(tmp_path / "goal_task_t1_s10").last("program") or program.done()):
            await asyncio.sleep(0.01)
        with pytest.raises(Refused, match="program is running"):
            await call("start_task", {"suite": DEMO.suite, "task": 3})
        await call("stop")
        assert (await program).data["ending"] == "stopped"

        await call("start_task", {"suite": DEMO.suite, "task": 3, "seed": 10}, images=False)
        ended = Run(tmp_path / "goal_task_t1_s10")
        assert ended.last("outcome")["success"] is False
        assert not Path(f"/proc/{ended.last('ready')['env_pid']}").exists()
        await call("pick", {"point": SAUCE}, images=False)
        assert (await call("place", {"point": BASKET, "step": 0}, images=False)).data["terminated"]
    solved = Run(tmp_path / DEMO.tag())
    assert solved.last("outcome")["success"]
    assert solved.task["max_episode_steps"] == 900


def test_listed_instructions_are_what_the_simulator_loads():
    script = """
import json, sys
from libero.libero.envs.bddl_utils import get_problem_info
from robots.libero.tasks import _find
asked = json.load(sys.stdin)
print(json.dumps([get_problem_info(_find(*a).bddl)["language_instruction"] for a in asked]))
"""
    listed = {(s, t): text for s, tasks in instructions().items() for t, text in tasks.items()}
    asked = json.dumps(list(listed))
    loaded = subprocess.run(
        [sys.executable, "-c", script], input=asked, capture_output=True, text=True, cwd=ROOT
    )
    assert loaded.returncode == 0, loaded.stderr
    assert len(listed) > 290
    assert (
        dict(zip(listed, json.loads(loaded.stdout.splitlines()[-1]), strict=True)) | CORRECTED
        == listed
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--suite", DEMO.suite], "--task"),
        (["--seed", "10"], "--suite"),
        (["--env-endpoint", "127.0.0.1:1"], "has one task"),
    ],
)
def test_half_a_task_is_refused(flags, message, capsys):
    assert main(["serve", "--robot", "libero", *flags]) == 2
    assert message in capsys.readouterr().err


def test_the_tools_are_those_of_the_chosen_contract():
    spec = replace(arx_x5.get_env_spec(), tasks=dict)
    assert "list_dir" not in TaskSelector(spec, arx_x5.get_toolkit(), {}).toolkit
    assert "list_dir" in TaskSelector(spec, arx_x5.get_toolkit(), {"contract": "native"}).toolkit


def test_a_task_is_started_twice_in_a_folder_that_no_shell_has_expanded(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    spec, toolkit = replace(slider.get_env_spec(), tasks=dict), slider.get_toolkit()
    selector = TaskSelector(
        spec, toolkit.plus([view_env_state]), {"stage": str(tmp_path)}, Path("~/runs")
    )
    with contextlib.closing(selector):
        for _ in range(2):
            selector.call("start_task", {"task": 1})
    assert sorted(path.name for path in (tmp_path / "runs").iterdir()) == ["t1_s0", "t1_s0_2"]
