"""Exploration as a person runs it: the command, a real agent client, and a scripted model."""

import asyncio
import json
import re
import threading

import pytest

from rpent.records.run import Run
from rpent_apps.cli import main
from tests.support.agents import GIVE_UP, PLANNERS
from tests.support.libero import BASKET, DEMO, FLOOR, SAUCE
from tests.support.memory import TAG, lesson, published
from tests.support.reports import content_of
from tests.support.scripted_model import ScriptedReply, calls, text_in
from tests.support.terminal import Terminal

LESSON = "The sauce is the brown bottle; the floor is not the basket."


def system_prompt(folder):
    return Run(folder).all("message")[0]["text"]


@pytest.mark.parametrize(
    "planner",
    ["claude_code", *(pytest.param(name, marks=pytest.mark.slow) for name in ("codex", "openai"))],
)
def test_fail_reset_succeed_merge_and_then_flash_and_the_next_prompt(
    planner, simulator, user, script, tmp_path, capsys
):
    memory, out = user.project / "memory", user.out
    inbox, last = memory / "_internal/inbox" / TAG, out / "sessions/session_002"

    def write_the_task_note():
        front = re.search(r"---\nscope: suite.*?---", system_prompt(last), re.DOTALL)[0]
        return calls("write_text_file", path=str(inbox / "task.md"), content=f"{front}\n{LESSON}")

    ends = [ScriptedReply("Done.")] * (planner != "openai")
    model = script(
        calls("set_gripper", gripper=1, steps=2),
        calls("write_text_file", path=str(inbox / "wip/notes.md"), content="Try a pick."),
        calls("finish", status="failure", summary="Closing the hand did nothing."),
        *ends,
        calls("pick", point=SAUCE),
        calls("place", point=FLOOR, step=0),
        calls("reset", reason="I put it on the floor."),
        calls("pick", point=SAUCE),
        calls("place", point=BASKET, step=3),
        write_the_task_note,
        calls("finish", status="success", summary="It is in the basket."),
        *ends,
    )
    flags = [*PLANNERS[planner], "--memory-dir", "memory"]
    output = user.run(*simulator.load(), *flags, "--explore", "--trial-seeds", "11,12", status=0)
    assert "Solved. Sessions: 2. Attempts: 3." in output
    assert "solves 2 of 2 trial seeds. It is kept." in output

    fresh = text_in(model.requests[3 + len(ends)])
    assert "Closing the hand did nothing." in fresh and "Try a pick." in fresh
    assert "Your task: " in fresh and "call_1_0" not in fresh
    recipe = published(memory)[f"task_only/{TAG}_recipe.jsonl"].splitlines()
    assert list(map(json.loads, recipe)) == [
        {"action": "pick", "point": SAUCE},
        {"action": "place", "point": BASKET, "step": 0},
    ]
    assert main(["memory", "validate", "--memory-dir", str(memory)]) == 0
    for seed in (13, 14):
        options, user.out = DEMO.model_copy(update={"seed": seed}), tmp_path / str(seed)
        user.run(*simulator.load(options), "--planner", "flash", "--memory-dir", memory, status=0)

    model, user.out = script(*GIVE_UP), tmp_path / "next"
    user.run(*simulator.load(options), *flags, status=1)
    assert LESSON in text_in(model.requests[0])

    assert_the_other_commands_read(out, memory, capsys, video=planner == "openai")
    if planner == "codex":
        assert_an_attempt_that_was_given_up_is_checked_too(out, capsys)


def assert_the_other_commands_read(out, memory, capsys, *, video):
    plans = out.with_name("plans")
    assert main(["flash", "generate", str(out), "--destination", str(plans)]) == 0
    assert published(plans).items() <= published(memory / "flash").items()
    assert main(["report", str(out), *["--no-video"] * (not video)]) == 0
    assert len(list(out.rglob("episode.mp4"))) == 2 * video
    sessions = content_of(out)["sessions"]
    assert "I put it on the floor." in str(sessions)
    images = [attempt["image"] for session in sessions for attempt in session["attempts"]]
    assert all((out / link).is_file() for link in [*(s["id"] for s in sessions), *images])
    assert "Closing the hand did nothing." in str(content_of(out / "sessions/session_002"))
    assert main(["verify", str(out)]) == 0
    assert re.search("session_002: confirmed, solved .* of attempt 2", capsys.readouterr().out)


def assert_an_attempt_that_was_given_up_is_checked_too(out, capsys):
    log = out / "sessions/session_002/actions.jsonl"
    still = json.dumps({"action": [0.0] * 7}) + "\n"
    log.write_text(still * 30 + "".join(log.read_text().splitlines(keepends=True)[30:]))
    assert main(["verify", str(log.parent)]) == 1
    assert "NOT CONFIRMED. Attempt 1: At step" in capsys.readouterr().out


async def test_an_operator_explores_the_twin_at_a_terminal(user, script):
    memory, released = user.project / "memory", threading.Event()
    reset = calls("request_scene_reset", reason="To begin.", expected_scene_state="Cup left.")
    reset.calls[0][1]["wait_s"] = 250
    draft = str(memory / "_internal/inbox/dual_franka_t0_s0/rim.md")
    script(
        reset,
        calls("request_operator_verdict", wait_s=250),
        calls("finish", status="failure", summary="I did nothing."),
        reset,
        calls("write_text_file", path=draft, content=lesson()),
        calls("move_delta", arm="right", delta_xyz=[0.02, 0, 0]),
        lambda: released.wait(250) and ScriptedReply("Too late."),
    )
    flags = [*PLANNERS["openai"], "--memory-dir", memory, "--output-dir", user.out]
    with Terminal("run", "--robot", "dual_franka", "--explore", "-i", *flags, user=user) as screen:
        await screen.shows("stand clear and give /done")
        for line, reply in [
            ("/success", "needs a confirmed reset"),
            ("/done", "Answer with /continue"),
            ("/operator {id} failure nothing moved", "Session 2 of 3"),
            (None, "stand clear and give /done"),
            ("/done", "> move_delta"),
            (None, "control steps"),
            ("/done", "No request is pending"),
            ("/continue", "No request is pending"),
            ("/success it moved", "Solved. Sessions: 2. Attempts: 2."),
        ]:
            if line is not None:
                screen.type(line.format(id=re.findall(r"Request (r\w+)", screen.screen)[-1]))
            await screen.shows(reply)
        assert await asyncio.to_thread(screen.process.wait, 60) == 0
    released.set()
    assert "Expected: Cup left." in screen.screen and "Traceback" not in screen.screen
    audit = json.loads(published(memory)["task_only/dual_franka_t0_s0.json"])
    assert (audit["operator_notes"], audit["claim"]) == ("it moved", None)
    assert "global/rim.md" in published(memory) and not (memory / "flash").exists()
