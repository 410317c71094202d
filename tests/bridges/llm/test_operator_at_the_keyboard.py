"""In an interactive run, one keyboard serves the agent and the operator."""

from rpent.records.run import Run
from tests.support.agents import PLANNERS
from tests.support.processes import wait_until
from tests.support.scripted_model import ScriptedReply, calls, text_in

ASK = calls("request_operator_verdict", wait_s=250)
FINISH = calls("finish", status="success", summary="All done.")


def asked(user):
    """Start a run on the twin, and wait until its terminal shows the agent's request."""
    process = user.start_run("--robot", "dual_franka", *PLANNERS["openai"], "--interactive")
    assert any("Answer with" in line for line in process.stderr)
    return process


def test_a_slash_command_answers_and_anything_else_is_chat(user, script):
    model = script(ASK, FINISH, ScriptedReply("Done."))
    process = asked(user)
    process.stdin.write("mind the cup\n/success\n")
    process.stdin.flush()
    wait_until(lambda: Run(user.out).claim)
    user.wait(process, 0)
    heard = text_in(model.requests[1])
    assert "mind the cup" in heard and '"verdict": "success"' in heard
    assert "/success" not in heard


def test_the_end_of_the_input_aborts(user, script):
    script(ASK, FINISH, ScriptedReply("Done."))
    user.wait(asked(user), 1)
    verdicts = [event.get("verdict") for event in Run(user.out).all("operator")]
    assert "abort" in verdicts and "success" not in verdicts
