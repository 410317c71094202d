"""Programs on the real simulators, over MCP."""

import asyncio
import json

import pytest

from robots import arx_x5
from rpent.episode import sandbox
from rpent.errors import Refused
from rpent.records.run import Run
from rpent_apps.cli import main
from tests.support.flash import flash, load
from tests.support.libero import BASKET, DEMO, DEMO_FLAGS, SAUCE, served
from tests.support.processes import ROOT
from tests.support.twin import LONG_MOVE, twin


async def run(robot, code):
    return await robot.data("run_program", code=code)


def test_a_program_solves_a_task_and_its_recipe_and_plan_do_too(libero_env, tmp_path):
    code = f"""
basket = segment(point={BASKET})
if pick(point={SAUCE})["holding"]:
    place(point={BASKET}, step=0)
    print("placed")
    release()
"""

    async def solve():
        async with served(libero_env, tmp_path / "run") as robot:
            return await robot.client.call("run_program", {"code": code})

    reply = asyncio.run(solve())
    data = reply.data
    assert (data["ending"], data["printed"]) == ("task_solved", "placed\n") and data["terminated"]
    assert [(each["tool"], each.get("step")) for each in data["calls"]] == [
        ("segment", None),
        ("pick", 1),
        ("place", 2),
    ]
    assert len(reply.images) == 2 and "error" not in data
    record = Run(tmp_path / "run")
    assert record.success and record.last("program")["code"] == code
    recipe = [json.loads(line)["action"] for line in record.recipe_path.read_text().splitlines()]
    assert recipe == ["segment", "pick", "place"]
    options = load(libero_env.rpc, "object_swap", DEMO.task, DEMO.seed)
    replay = {"planner": "replay", "recipe": record.recipe_path}
    assert flash(libero_env.rpc, options, tmp_path / "again", **replay).run.success
    plans = tmp_path / "memory" / "flash"
    assert main(["flash", "generate", str(record.folder), "--destination", str(plans)]) == 0
    options = load(libero_env.rpc, "object_swap", DEMO.task, 11)
    (plan,) = plans.glob("*_plan.json")
    assert flash(libero_env.rpc, options, tmp_path / "flash", plan=plan).run.success


def test_a_recipe_may_not_hold_a_program(tmp_path, capsys):
    (recipe := tmp_path / "recipe.jsonl").write_text('{"action": "run_program", "code": "1"}')
    flags = ["--planner", "replay", "--recipe", str(recipe), "--output-dir", str(tmp_path / "run")]
    assert main([*DEMO_FLAGS, *flags]) == 2
    assert "the calls that a program made" in capsys.readouterr().err


async def test_variables_last_and_an_error_says_what_has_moved(libero_env, tmp_path):
    async with served(libero_env, tmp_path) as robot:
        first = await run(robot, "def shut():\n    return set_gripper(gripper=1)\nn = 2\nn * 21")
        assert (first["ending"], first["value"], first["calls"]) == ("done", "42", [])
        failed = await run(robot, "r = shut()\nprint(r['name'], n)\nmove_to(xyz=(9, 9, 9))\nshut()")
        assert (failed["ending"], failed["line"]) == ("error", 3)
        assert failed["printed"] == "set_gripper 2\n" and failed["step"] == 1
        assert failed["error"].startswith("Line 3: ValueError: ")
        assert failed["error"].endswith("The motions of steps [1] have run.")
        caught = await run(robot, "try:\n    pick(pont=1)\nexcept ValueError as e:\n    print(e)")
        assert caught["ending"] == "done" and "Did you mean 'point'" in caught["printed"]
        assert (await run(robot, "r['step']"))["value"] == "1"
        zoomed = await robot.client.call("run_program", {"code": f"view_zoom(point={SAUCE})"})
        assert len(zoomed.images) == 1
    assert [each["tool"] for each in Run(tmp_path).all("refusal")] == ["move_to", "pick"]


async def test_what_a_program_cannot_do(libero_env, tmp_path, monkeypatch):
    (own := tmp_path / "own.txt").write_text("mine")
    monkeypatch.setattr(sandbox, "MAX_COMPUTE_S", 2)
    errors = {
        f"open({str(own)!r}).read()": "Line 1: PermissionError",
        f"open({str(own)!r}, 'w').write('x')": "Line 1: PermissionError",
        "import socket": "ModuleNotFoundError",
        "import subprocess": "ModuleNotFoundError",
        "import os\nos.environ": "Line 2: RuntimeError",
        "import time\ntime.sleep(100)": "not supported",
        "kept = 2\nwhile True: pass": "TimeoutError",
        "kept = 3\nbig = [0] * 10**8": "Line 2: MemoryError",
        "def f(): f()\nf()": "RecursionError",
        "x = (": "SyntaxError",
        "release(5)": "release takes its arguments by name",
        "run_program(code='1')": "NameError",
        "move_to(xyz={1, 2})": "Line 1: ValueError",
        "move_to(xyz=[0, 0, 0.3], target_yaw=float('nan'))": "Line 1: ValueError",
        "a = []\na.append(a)\nmove_to(xyz=a)": "Line 3: ",
        "while True:\n    try: list_dir()\n    except: pass": "may make 100 calls",
    }
    async with served(libero_env, tmp_path / "run") as robot:
        await run(robot, "kept = 1")
        for code, message in errors.items():
            error = (await run(robot, code))["error"]
            assert message in error and error.endswith("Nothing has moved."), code
        assert (await run(robot, "kept"))["value"] == "1"
        flood = await run(robot, "for _ in range(50): print('x' * 1000)")
        assert flood["printed"].endswith("(cut)") and len(flood["printed"]) < 10_100
    assert own.read_text() == "mine" and len(Run(tmp_path / "run").steps) == 1


@pytest.mark.slow
async def test_the_manuals_program_clears_the_twins_desk_in_one_call(twin_env, tmp_path):
    code = (ROOT / "docs/programs.md").read_text().split("```python\n")[1].partition("```")[0]
    async with twin(twin_env, tmp_path, seed=10) as robot:
        data = await run(robot, code)
    assert data["ending"] == "done", data
    tools = [each["tool"] for each in data["calls"]]
    assert tools == ["view_scene", *["pick", "handoff", "place", "move_delta"] * 5], data["calls"]
    assert [step["command"]["action"] for step in Run(tmp_path).steps[1:]] == tools[1:]
    assert [piece["in_basket"] for piece in twin_env.call("truth.pieces").values()] == [True] * 5


STUBBORN = f"""
for _ in range(3):
    try:
        move_to(**{LONG_MOVE})
    except BaseException:
        print("caught")
"""


@pytest.mark.parametrize("by", ["agent", "operator"])
async def test_a_stop_in_mid_program_holds_the_arm(by, twin_env, tmp_path, monkeypatch):
    async with twin(twin_env, tmp_path) as robot:
        episode, interrupt, at_stop = robot.episode, robot.episode.interrupt, []

        def noting(reason="interrupted"):
            moving = interrupt(reason)
            at_stop.append(episode.run.action_count)
            return moving

        monkeypatch.setattr(episode, "interrupt", noting)
        running = asyncio.create_task(run(robot, STUBBORN))
        while episode.run.action_count < 5 and not running.done():
            await asyncio.sleep(0.01)
        await (robot.data("stop") if by == "agent" else robot.tell("stop"))
        data = await running
        assert episode.run.action_count - at_stop[0] <= 1
        assert data["ending"] in ("stopped", "operator_stop", "safety_stop")
        assert [each["tool"] for each in data["calls"]] == ["move_to"]
        assert data["printed"] == "caught\n" * 3


async def test_between_its_motions_a_program_keeps_the_robot_and_can_be_stopped(twin_env, tmp_path):
    code = "request_operator_verdict(wait_s=200)\nopen_gripper(arm='left')"
    async with twin(twin_env, tmp_path) as robot:
        running = asyncio.create_task(run(robot, code))
        while robot.episode.operator.pending is None and not running.done():
            await asyncio.sleep(0.01)
        for tool, arguments in [("open_gripper", {"arm": "left"}), ("run_program", {"code": "1"})]:
            with pytest.raises(Refused, match="program is running"):
                await robot.data(tool, **arguments)
        assert await robot.data("stop") == {"stopped": True}
        assert (await running)["ending"] == "stopped" and not robot.episode.run.action_count
        assert (await run(robot, "open_gripper(arm='left')['reached']"))["value"] == "True"


async def test_the_operators_words_end_a_program(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        robot.episode.steering.send("Leave the cup.")
        data = await run(robot, "view_env_state()\nopen_gripper(arm='left')")
        listed = {tool.name: tool for tool in await robot.client.mcp.list_tools()}
    assert (data["ending"], data["operator_message"]) == ("operator_message", "Leave the cup.")
    assert len(data["calls"]) == 1
    # Clients ask before a destructive tool runs on a real robot.
    assert listed["run_program"].annotations.destructive_hint


def test_an_evaluated_agent_has_no_programs():
    toolkit = arx_x5.get_toolkit()
    assert "run_program" not in toolkit and "run_program" in toolkit.under("native")
