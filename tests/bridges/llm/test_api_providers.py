"""The API loop against each provider's rules, in this process and on the real simulator."""

import contextlib
import email.utils
import itertools
import sys
import time

import pytest

from bridges.llm.api_errors import RequestFailed
from bridges.llm.api_models import api_model
from bridges.llm.conversation import Conversation
from bridges.llm.usage import Usage
from bridges.planners.flags import PlannerFlags
from bridges.runner import run_episode
from robots import libero
from rpent.errors import BadInput
from tests.support.agents import GIVE_UP
from tests.support.libero import DEMO
from tests.support.marks import slow
from tests.support.scripted_model import (
    ScriptedError,
    ScriptedModel,
    ScriptedReply,
    calls,
    extends,
    images_in,
    text_in,
)

CLAUDE, GPT, CHAT = "anthropic:claude-opus-5-5", "openai:gpt-5.5", "openai-chat:deepseek-v4"
PROVIDERS = [CLAUDE, GPT, CHAT]
LOOK, FINISH = calls("view_env_state"), GIVE_UP[0]
PONDER = ScriptedReply(calls=[("release", {})], thinking_tokens=10_000)


@pytest.fixture
def run(libero_env, tmp_path, monkeypatch):
    """Runs a script, and gives the endpoint with the episode's `outcome` and `notes`."""
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "dummy")

    def run(model, *steps, context_tokens=None, rejections=0, options=DEMO, **flags):
        libero_env.load()
        with ScriptedModel(*steps, metered=True, context_tokens=context_tokens) as endpoint:
            flags = PlannerFlags(model=model, base_url=f"{endpoint.url}/v1", **flags)
            endpoint.outcome = run_episode(
                libero, options, flags, tmp_path / "run", env=libero_env.rpc
            )
        assert len(endpoint.rejected) == rejections, endpoint.rejected
        endpoint.planner = endpoint.outcome.run.last("planner")
        said = endpoint.outcome.run.all("message")
        endpoint.notes = " ".join(each["text"] for each in said[1:] if each["role"] == "system")
        return endpoint

    return run


@pytest.mark.parametrize("model", [CLAUDE, *slow(GPT, CHAT)])
def test_in_30_turns_with_thinking_each_request_extends_the_last(model, run):
    parallel = ScriptedReply("Both.", [("view_env_state", {})] + [("stop", {})] * 11)
    steps = [*[LOOK] * 9, ScriptedReply("Is that all?"), parallel, *[LOOK] * 18, FINISH]
    endpoint = run(model, *steps, reasoning_effort="high")
    requests, billed = endpoint.requests, endpoint.billed
    assert len(requests) == 30 and endpoint.outcome.error is None
    assert all(extends(new, old) for old, new in itertools.pairwise(requests))
    assert len(images_in(requests[-1])) == 56
    assert "litellm" not in sys.modules, "importing it starts downloads"
    thoughts = text_in(requests[-1]).count('"encrypted_content":' if model == GPT else "Thought ")
    assert thoughts == 29
    assert all(new.cached > old.read - 128 for old, new in itertools.pairwise(billed))
    stats = endpoint.planner["stats"]
    assert stats["input_tokens"] == sum(each.read for each in billed)
    assert stats["cached_input_tokens"] == sum(each.cached for each in billed)
    if model == CLAUDE:
        dollars = sum(t.cached * 0.2 + t.written * 5 + t.output * 20 for t in billed) / 1e6
        assert stats["cost_usd"] == pytest.approx(dollars, abs=1e-4)


@pytest.mark.parametrize("model", [CLAUDE, *slow(GPT, CHAT)])
def test_a_full_context_is_compacted_once(model, run):
    first = ScriptedReply("The sauce is left.", [("set_gripper", {"gripper": "close"})])
    steps = [first, *[LOOK] * 11, FINISH]
    flags = {"reasoning_effort": "low", "options": DEMO.model_copy(update={"toolset": "essential"})}
    endpoint = run(model, *steps, context_tokens=12_500, rejections=1, **flags)
    assert endpoint.outcome.error is None and endpoint.notes.count("compacted") == 1
    (fresh,) = [new for old, new in itertools.pairwise(endpoint.requests) if not extends(new, old)]
    text = text_in(fresh)
    assert "Your task: " in text and "You said: The sauce is left." in text
    assert "You called set_gripper" in text and "robot0_eef_pos" in text
    assert len(images_in(fresh)) == 2 and "Thought" not in text


@pytest.mark.slow
def test_more_images_than_a_request_may_hold(run):
    many = ScriptedReply(calls=[("view_env_state", {})] * 17)
    endpoint = run("anthropic:claude-haiku-4-5", many, many, many, FINISH, rejections=1)
    assert "102 images > 100" in endpoint.notes and endpoint.outcome.error is None


def test_a_context_that_is_too_small_from_the_start(run):
    outcome = run(CHAT, LOOK, context_tokens=2000, rejections=1).outcome
    assert outcome.exit_status == 2 and "--toolset essential" in str(outcome.error)


@pytest.mark.parametrize("model", [GPT, *slow(CLAUDE, CHAT)])
def test_a_cut_reply_is_asked_for_again_with_more_room(model, run):
    endpoint = run(model, LOOK, PONDER, PONDER, FINISH)
    assert "cut at 8192 tokens. Asking again with --max-tokens" in endpoint.notes
    assert [each.output for each in endpoint.billed] == [50, 8192, 10_050, 50]
    assert endpoint.planner["stats"]["output_tokens"] == 18_342
    assert len(endpoint.outcome.run.steps) == 2 and endpoint.outcome.error is None


@pytest.mark.parametrize("model", PROVIDERS)
@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (PONDER, "cut at 9000 tokens. --max-tokens allows more"),
        (ScriptedReply("I cannot.", refuses=True), "The model refused"),
    ],
)
def test_a_models_own_failure_is_scored_and_not_retried(model, reply, message, run):
    endpoint = run(model, reply, max_tokens=9000)
    assert message in str(endpoint.outcome.error) and endpoint.outcome.exit_status == 1
    assert endpoint.planner["ending"] == "gave_up"
    assert endpoint.planner["stats"]["turns"] == len(endpoint.requests) == 1


def test_a_filter_that_rejects_the_prompt_is_a_refusal(run):
    endpoint = run(GPT, ScriptedError("It was flagged.", code="invalid_prompt"))
    assert endpoint.planner["ending"] == "gave_up" and "flagged" in endpoint.planner["error"]


@pytest.mark.parametrize("model", [CLAUDE, GPT])
def test_retry_after_is_honoured(model, run, monkeypatch):
    async def note(self, status, delay_s):
        waits.append(delay_s)

    def limited(seconds):
        return ScriptedError(status=429, headers={"retry-after": str(seconds)})

    waits = []
    monkeypatch.setattr(Conversation, "wait_to_retry", note)
    outcome = run(model, limited(200), 529, limited(3600)).outcome
    assert waits == [200, 2]
    assert outcome.exit_status == 3 and "asks for a wait of 3600 s" in str(outcome.error)


def test_the_providers_wait_is_not_the_agents_time(run, monkeypatch):
    @contextlib.asynccontextmanager
    async def noting(clock):
        paused.append(clock)
        yield

    paused = []
    monkeypatch.setattr("bridges.llm.conversation._paused", noting)
    monkeypatch.setattr("bridges.llm.api.back_off_s", lambda _: 0)
    assert run(GPT, 503, FINISH).outcome.error is None and len(paused) == 1


def test_each_form_of_retry_after():
    def wait(**headers):
        return RequestFailed(429, "", {k.replace("_", "-"): v for k, v in headers.items()})

    date = email.utils.formatdate(time.time() + 100, usegmt=True)
    assert wait(retry_after=date).retry_after_s() == pytest.approx(100, abs=10)
    assert wait(retry_after="9", retry_after_ms="1500").retry_after_s() == 1.5
    assert wait(retry_after="soon").retry_after_s() == wait().retry_after_s() == 0


@pytest.mark.parametrize(("name", "effort"), [("gpt-5.6", None), ("gpt-5.5", "low")])
def test_a_model_that_takes_no_tools_on_chat_completions(name, effort, run):
    endpoint = run(f"openai-chat:{name}", LOOK, FINISH, rejections=1, reasoning_effort=effort)
    assert "Responses API" in endpoint.notes and endpoint.outcome.error is None
    assert len(images_in(endpoint.requests[-1]["input"])) == 2


def test_a_small_model_can_be_made_to_call_tools(run):
    requests = run("openai-chat:local", LOOK, FINISH, tool_choice="required").requests
    assert [each["tool_choice"] for each in requests] == ["required"] * 2
    with pytest.raises(BadInput, match="--tool-choice is for openai"):
        api_model(PlannerFlags(model=CLAUDE, base_url="http://x", tool_choice="required"))


def test_gemini_accepts_the_schemas(run):
    assert run("openai-chat:gemini-3-pro", FINISH).outcome.error is None


@pytest.mark.parametrize(
    ("name", "effort", "thinking", "level"),
    [
        ("claude-haiku-4-5", "xhigh", {"type": "enabled", "budget_tokens": 6144}, None),
        ("claude-haiku-4-5", "low", {"type": "enabled", "budget_tokens": 1024}, None),
        ("claude-opus-4-6", "xhigh", {"type": "adaptive"}, "high"),
        ("claude-opus-5", "none", {"type": "disabled"}, None),
        ("claude-opus-5", None, None, None),
        ("claude-opus-5-5", "none", {"type": "adaptive"}, "low"),
        ("claude-opus-9", "xhigh", {"type": "adaptive"}, "xhigh"),
    ],
)
def test_claude_gets_the_effort_in_its_own_form(name, effort, thinking, level):
    flags = PlannerFlags(model=f"anthropic:{name}", base_url="http://x", reasoning_effort=effort)
    sent = api_model(flags).settings(flags).extra_args
    assert (sent.get("thinking"), sent.get("output_config", {}).get("effort")) == (thinking, level)


def test_no_room_to_think_is_refused_at_once():
    flags = {"base_url": "http://x", "reasoning_effort": "low", "max_tokens": 1000}
    with pytest.raises(BadInput, match="--max-tokens above 1024"):
        api_model(PlannerFlags(model="anthropic:claude-haiku-4-5", **flags))


@pytest.mark.parametrize(
    ("model", "read", "more", "dollars"),
    [
        ("gpt-5.5", 100_000, {}, 0.5 + 0.03),
        ("gpt-5.5", 100_000, {"tier": "fast"}, 1.25 + 0.075),
        ("gpt-5.5", 100_000, {"tier": "flex"}, 0.25 + 0.015),
        ("gpt-5.5", 100_000, {"tier": "default"}, 0.5 + 0.03),
        ("gpt-5.5", 300_000, {}, 3 + 0.045),
        ("gpt-5.5", 300_000, {"tier": "priority"}, 2.5 * (3 + 0.045)),
        ("claude-haiku-4-5", 100_000, {"written": 100_000}, 0.125 + 0.005),
        ("my-own", 100_000, {}, None),
    ],
)
def test_the_price_of_a_turn(model, read, more, dollars):
    usage = Usage()
    usage.add_turn(model, read, 0, 1000, **more)
    assert usage.cost_usd == pytest.approx(dollars)
