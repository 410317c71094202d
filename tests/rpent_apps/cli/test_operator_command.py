"""`rpent operator` and `rpent run --interactive` as a person uses them: in a terminal."""

import asyncio
import json

import pytest

from rpent.errors import Refused
from rpent.records.run import Run
from tests.support.processes import rpent, until
from tests.support.terminal import Terminal
from tests.support.twin import twin

NUDGE = {"arm": "left", "delta_xyz": [0, 0, 0.01]}


async def test_a_person_enables_stops_and_judges_at_the_console(twin_env, tmp_path):
    async with twin(twin_env, tmp_path, simulated=False) as robot:
        with Terminal("operator") as console:
            await console.shows("Motion is disabled")
            await console.shows("/help lists")
            for line, reply in [
                ("/success", "No request is pending"),
                ("hello", "Commands begin with a slash"),
                ("/sucess", "Did you mean '/success'"),
                ("/enable", "Motion is enabled"),
                ("/stop too close", "STOPPED. The operator stopped it: too close"),
                ("/clear", "Motion is enabled"),
            ]:
                console.type(line)
                await console.shows(reply)
            assert (await robot.result("move_delta", **NUDGE))["reached"]

            await robot.data("request_operator_verdict", question="Up?\x1b[2J", wait_s=0)
            await console.shows("at step 2: Up? [2J")
            await console.shows("0002_right_wrist.jpg")
            console.type("/done")
            await console.shows("takes success, failure, continue, abort")
            console.type("/continue a little higher")
            heard = await robot.data("request_operator_verdict", wait_s=200)
            assert (heard["verdict"], heard["notes"]) == ("continue", "a little higher")

            console.type(f"/operator {await robot.ask()} success well done")
            await console.shows("Verdict: success")
            console.end_input()
            await until(lambda: console.process.poll() is not None)
            assert console.process.returncode == 0
        await until(lambda: robot.episode.operator.aborted)
        assert (await robot.data("finish", status="success", summary="Up."))["success"]


@pytest.mark.parametrize("closing", ["end of input", "kill"])
async def test_closing_the_console_aborts(twin_env, tmp_path, closing):
    async with twin(twin_env, tmp_path) as robot:
        with Terminal("operator") as console:
            await console.shows("/help lists")
            asking = asyncio.create_task(robot.data("request_operator_verdict", wait_s=200))
            await console.shows("Answer with")
            console.process.kill() if closing == "kill" else console.end_input()
            assert (await asking)["verdict"] == "abort"
        with pytest.raises(Refused, match="aborted"):
            await robot.data("move_delta", **NUDGE)


async def test_one_command_from_a_shell_does_not_abort(twin_env, tmp_path):
    async with twin(twin_env, tmp_path) as robot:
        refused = await asyncio.to_thread(rpent, "operator", "/success")
        assert (refused.returncode, "not kept" in refused.stderr) == (2, True)
        await robot.ask()
        given = await asyncio.to_thread(rpent, "operator", "/failure", "it", "fell")
        assert given.returncode == 0, given.stderr
        assert robot.operator_events()[-1]["notes"] == "it fell"
        assert not robot.episode.operator.aborted
        access = json.loads((await asyncio.to_thread(rpent, "operator", "--show-access")).stdout)
        assert access["token"] == robot.listener.operator_token


async def test_an_interactive_replay_takes_its_verdict_from_the_keyboard(tmp_path):
    recipe, folder = tmp_path / "recipe.jsonl", tmp_path / "run"
    step = {"action": "move_delta", "arm": "right", "delta_xyz": [0.02, 0, 0]}
    recipe.write_text(f"{json.dumps(step)}\n" * 2)
    flags = ["--planner", "replay", "--recipe", recipe, "--output-dir", folder, "--report"]
    with Terminal("run", "--robot", "dual_franka", "--interactive", *flags) as terminal:
        await terminal.shows("Answer with")
        terminal.type("/success")
        await terminal.shows("Solved")
        await terminal.shows("Report:")
        assert await asyncio.to_thread(terminal.process.wait, 60) == 0
    assert Run(folder).success
    # Each call is under task 0's cap and the two together are not, which the video must allow for.
    assert (folder / "episode.mp4").stat().st_size > 10_000
