"""What the API loop does that the other clients do for themselves."""

import pytest

from bridges.llm.api_history import drop_old_images
from rpent.records.run import Run
from rpent_apps.cli import main
from tests.support.agents import GIVE_UP, PLANNERS
from tests.support.libero import DEMO_FLAGS
from tests.support.marks import slow
from tests.support.scripted_model import ScriptedReply, calls, images_in, text_in


@pytest.mark.parametrize("planner", ["openai-chat", *slow("openai", "anthropic")])
def test_a_careless_local_model(planner, simulator, user, script):
    in_order = [("set_gripper", {"gripper": "close"}), ("release", {}), ("view_env_state", {})]
    # Anthropic's format has no way to send arguments that are not JSON.
    torn = ScriptedReply(calls=[("release", "{}" if planner == "anthropic" else '{"max_steps": ')])
    model = script(
        ScriptedReply(calls=in_order),
        calls("relese"),
        torn,
        *[calls("view_env_state")] * 2,
        *GIVE_UP,
    )
    user.env = {name: value for name, value in user.env.items() if "dummy" not in value}
    flags = ["--base-url", f"{model.url}/v1", "--max-tokens", 4000, "--reasoning-effort", "low"]
    user.run(*simulator.load(), *PLANNERS[planner], *flags, status=1)

    assert [step["command"]["action"] for step in Run(user.out).steps[1:3]] == [
        "set_gripper",
        "release",
    ]
    seen = 8 if planner == "anthropic" else 6
    first, last = model.requests[0], model.requests[-1]
    assert [value for key, value in first.items() if key.startswith("max_")] == [4000]
    assert first.get("thinking") or '"low"' in text_in(first)
    images = [len(images_in(request)) for request in model.requests]
    assert images == [0, 6, 6, seen, seen + 2, seen + 4]
    assert ("must be one JSON object" in text_in(last)) == (planner != "anthropic")
    assert user.transcript()["finish"]["status"] == "failure"


@pytest.mark.parametrize("flags", [[], pytest.param(["--trace"], marks=pytest.mark.slow)])
def test_nothing_is_traced_unless_asked(flags, simulator, user, script):
    print_traces = (
        "import agents, agents.tracing.processors as p;"
        "agents.set_trace_processors([p.BatchTraceProcessor(p.ConsoleSpanExporter())])"
    )
    script(*GIVE_UP)
    output = user.run(*simulator.load(), *PLANNERS["openai"], *flags, status=1, first=print_traces)
    assert ("[Exporter]" in output) == bool(flags)


def test_images_that_the_model_has_not_seen_are_kept():
    def result():
        return {"type": "function_call_output", "output": [{"type": "input_image"}] * 2}

    history = [result(), {"type": "function_call"}, result(), result()]
    drop_old_images(history, keep=1)
    kinds = [[part["type"] for part in item.get("output", [])] for item in history]
    assert kinds == [["input_text"] * 2, [], ["input_image"] * 2, ["input_image"] * 2]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "needs --model"),
        (["--model", "gpt-5.5"], "openai:gpt-5.5"),
        (["--model", "antropic:x"], "Did you mean 'anthropic'"),
        (["--base-url", "localhost:8000"], "should be a URL"),
        (["--max-turns", "0"], "--max-turns"),
        (["--planner-timeout-s", "nan"], "--planner-timeout-s"),
        (["--claude-code-max-budget-usd", "0"], "--max-budget-usd"),
        (["--model", "openai:x", "--base-url", "http://127.0.0.1:9"], "CELL_TIMEOUT_S=20m"),
    ],
)
def test_bad_flags_start_nothing(flags, message, tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("CODEX_TIMEOUT_S", raising=False)
    monkeypatch.setenv("CELL_TIMEOUT_S", "20m")
    assert main([*DEMO_FLAGS, *flags, "--output-dir", str(tmp_path / "run")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("planner", "package", "extra"),
    [
        ("claude_code", "claude_agent_sdk", "claude"),
        ("codex", "openai_codex", "codex"),
        ("openai", "agents", "api"),
    ],
)
def test_a_missing_extra_is_named(planner, package, extra, user):
    hide = f"import sys; sys.modules[{package!r}] = None"
    output = user.run(*DEMO_FLAGS, *PLANNERS[planner], status=2, first=hide)
    assert f"needs the {extra} extra. Run: " in output
    assert not user.out.exists()
