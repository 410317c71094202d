"""Every way that an agent's run can end badly ends it cleanly."""

import os
import re
import shutil
import signal

import pytest

from rpent.records.run import Run
from tests.support.agents import CLIENTS, GIVE_UP, PLANNERS, SLOW_ARM, clients
from tests.support.libero import DEMO_FLAGS
from tests.support.marks import slow
from tests.support.processes import wait_until
from tests.support.scripted_model import ScriptedError, ScriptedReply, calls, text_in

CRAWL = calls("move_to", xyz=[0, 0.25, 0.35], step_clip=0.001, max_steps=600)
"""Half a minute or more for the slow arm. The scripted model would ask for it again and again."""


def action_count(user):
    log = user.out / "actions.jsonl"
    return log.read_bytes().count(b"\n") if log.exists() else 0


def assert_stopped_in_mid_motion(user):
    run = Run(user.out)
    assert [step["result"]["stop_reason"] for step in run.steps[1:]] == ["interrupted"]
    assert run.steps[-1]["actions"] == len(run.actions) > 0
    transcript = user.transcript()
    assert any(each.get("tool") == "move_to" for each in transcript["messages"])
    assert transcript["stats"]["tool_calls"] >= 1
    assert transcript["environment_success"] is False


@pytest.mark.parametrize("planner", CLIENTS)
def test_a_missing_key_is_refused_before_anything_starts(planner, user):
    output = user.run(*DEMO_FLAGS, *PLANNERS[planner], status=2)
    assert "has no key" in output and "_API_KEY" in output
    assert not user.out.exists()


def test_a_robot_that_fails_to_start(user, script):
    model = script(*GIVE_UP)
    broken = ["--env-python", shutil.which("false")]
    output = user.run(*DEMO_FLAGS, *broken, *PLANNERS["claude_code"], status=3)
    assert "The env service did not start" in output
    assert "did not start" in user.transcript()["error"]
    assert not model.requests


@pytest.mark.parametrize("planner", ["codex", *slow("claude_code")])
def test_a_server_that_the_client_cannot_reach(planner, simulator, user, script):
    model = script(*GIVE_UP)
    no_token_fits = "import mcp_servers.http as http; http.token_matches = lambda *_: False"
    output = user.run(*simulator.load(), *PLANNERS[planner], status=3, first=no_token_fits)
    assert "server" in user.transcript()["error"]
    assert user.transcript()["error"] in output
    assert not model.requests


@pytest.mark.parametrize("planner", [*clients("openai"), *slow("anthropic")])
def test_a_rate_limit_is_retried_until_it_lasts(planner, simulator, user, script):
    model = script(429, calls("release"), 429)
    output = user.run(*simulator.load(), *PLANNERS[planner], "--max-retries", 1, status=3)
    assert "The model answered 429. Trying again" in output
    assert "rate limit (429)" in output and "rate limit (429)" in user.transcript()["error"]
    assert len(model.requests) == 4
    assert len(Run(user.out).steps) == 2


def test_codex_tries_an_overloaded_model_again_and_counts_its_tier(simulator, user, script):
    script(ScriptedError(status=503, code="server_is_overloaded"), *GIVE_UP)
    assert "answered 503. Trying again" in user.run(*simulator.load(), *PLANNERS["codex"], status=1)
    assert user.transcript()["stats"]["cost_usd"] == pytest.approx(2 * (0.0125 + 50 * 75e-6))


REFUSES = ScriptedReply("I cannot.", refuses=True)
ENDLESS = ScriptedReply(thinking_tokens=130_000)
FLAGGED = ScriptedError("Invalid prompt: it may violate our usage policy.", code="invalid_prompt")


@pytest.mark.parametrize(
    ("planner", "step", "status", "message"),
    [
        ("claude_code", REFUSES, 1, "The model refused"),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("claude_code", ENDLESS, 1, "CLAUDE_CODE_MAX_OUTPUT_TOKENS"),
                ("claude_code", ScriptedError("prompt is too long"), 1, "could not finish"),
                ("codex", REFUSES, 1, "without calling finish"),
                ("codex", FLAGGED, 1, "The model refused"),
                ("codex", ENDLESS, 1, "could not finish"),
                ("codex", ScriptedError(status=404, code="model_not_found"), 2, "Check --model"),
            ]
        ),
    ],
)
def test_what_is_no_outage_is_no_fault(planner, step, status, message, simulator, user, script):
    script(step)
    assert message in user.run(*simulator.load(), *PLANNERS[planner], status=status)


@pytest.mark.parametrize("planner", clients("codex"))
def test_a_time_out_stops_the_arm(planner, simulator, user, script):
    script(CRAWL)
    flags = [*simulator.load(), *PLANNERS[planner], "--planner-timeout-s", 8]
    assert "ran out of time after 8 s" in user.run(*flags, status=1, first=SLOW_ARM)
    assert_stopped_in_mid_motion(user)


@pytest.mark.parametrize("planner", clients("claude_code"))
def test_ctrl_c_stops_the_arm(planner, user, script):
    script(CRAWL)
    process = user.start_run(*DEMO_FLAGS, *PLANNERS[planner], first=SLOW_ARM)
    wait_until(lambda: action_count(user) > 10 or process.poll() is not None)
    env_pid = Run(user.out).last("ready")["env_pid"]
    assert "dummy" not in user.processes()[env_pid]
    os.killpg(process.pid, signal.SIGINT)
    assert "Interrupted. The robot is stopped" in user.wait(process, 1)
    assert_stopped_in_mid_motion(user)
    assert "Interrupted" in user.transcript()["error"]


@pytest.mark.parametrize("planner", clients("openai"))
@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--max-turns", 2], "used its 2 turns"), (["--max-budget-usd", 0.007], "budget of $0.007")],
)
def test_limits(planner, flags, message, simulator, user, script):
    user.env["RPENT_CODEX_SERVICE_TIER"] = "default"
    script(calls("release"))
    assert message in user.run(*simulator.load(), *PLANNERS[planner], *flags, status=1)
    assert user.transcript()["stats"]["turns"] == 2
    assert len(Run(user.out).steps) <= 3


@pytest.mark.parametrize("planner", clients("openai"))
def test_a_wrong_key(planner, simulator, user, script):
    script(401)
    output = user.run(*simulator.load(), *PLANNERS[planner], "--max-retries", 0, status=2)
    assert "refused the key (401)" in output


def test_an_agent_that_stops_early_is_reminded_once(simulator, user, script):
    model = script(ScriptedReply("I would pick it up."))
    assert "without calling finish" in user.run(*simulator.load(), *PLANNERS["openai"], status=1)
    assert ["still open" in text_in(request) for request in model.requests] == [False, True]


@pytest.mark.parametrize("planner", clients("openai"))
def test_a_dead_simulator_ends_the_conversation(planner, user, script):
    def kill():
        os.kill(Run(user.out).last("ready")["env_pid"], signal.SIGKILL)
        return calls("release")

    script(kill, calls("view_env_state"))
    assert "env service" in user.run(*DEMO_FLAGS, *PLANNERS[planner], status=3)
    assert user.transcript()["stats"]["turns"] <= 2


@pytest.mark.slow
@pytest.mark.parametrize("planner", ["claude_code", "codex"])
def test_a_client_that_dies_in_mid_motion(planner, simulator, user, script):
    script(CRAWL)
    process = user.start_run(*simulator.load(), *PLANNERS[planner], first=SLOW_ARM)
    wait_until(lambda: action_count(user) > 3 or process.poll() is not None)
    for pid in user.processes().keys() - {process.pid}:
        os.kill(pid, signal.SIGKILL)
    assert re.search("rpent: (Claude Code|Codex) failed", user.wait(process, 3))
    (step,) = Run(user.out).steps[1:]
    assert step["result"]["stop_reason"] in ("interrupted", "cancelled")


def test_an_abort_ends_the_conversation(simulator, user, script):
    model = script(CRAWL)
    process = user.start_run(*simulator.load(), *PLANNERS["openai"], "-i", first=SLOW_ARM)
    wait_until(lambda: action_count(user) > 3 or process.poll() is not None)
    process.stdin.write("/abort\n")
    assert "The operator aborted" in user.wait(process, 1)
    assert len(model.requests) == 1
