"""The scripted endpoint rejects what the providers do, so the planners' tests mean something."""

import base64
import io
import json
import urllib.error
import urllib.request

import pytest
from PIL import Image

from tests.support.scripted_model import ScriptedModel, calls

HELLO = {"role": "user", "content": "Hello."}
UNION = {"anyOf": [{"type": "string"}, {"type": "number"}], "description": "A grip."}


def post(model, path, request):
    sent = urllib.request.Request(f"{model.url}/v1/{path}", json.dumps(request).encode())
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sent) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:
        with error:
            return json.load(error)


def image(side):
    Image.new("1", (side, 1)).save(file := io.BytesIO(), "png")
    data = base64.b64encode(file.getvalue()).decode()
    return {"type": "image", "source": {"type": "base64", "data": data}}


def claude(name="opus-5-5", content="Hello.", **more):
    messages = [{"role": "user", "content": content}]
    return "messages", {"model": f"claude-{name}", "max_tokens": 8192, "messages": messages} | more


def chat(name, argument=None, **more):
    schema = {"type": "object", "properties": {"x": argument or {"type": "string"}}}
    tools = [{"type": "function", "function": {"name": "finish", "parameters": schema}}]
    return "chat/completions", {"model": name, "messages": [HELLO], "tools": tools} | more


def responses(*items, **more):
    return "responses", {"model": "gpt-5.5", "input": [HELLO, *items]} | more


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        (claude(max_tokens=200_000), "max_tokens"),
        (claude(thinking={"type": "disabled"}), "cannot be disabled"),
        (claude(thinking={"type": "enabled", "budget_tokens": 2000}), "no thinking.budget"),
        (claude("haiku-4-5", thinking={"type": "enabled", "budget_tokens": 8192}), "greater than"),
        (claude("haiku-4-5", thinking={"type": "adaptive"}), "not supported"),
        (claude("haiku-4-5", [image(1)] * 101), "101 images"),
        (claude("haiku-4-5", "word " * 200_000), "prompt is too long"),
        (claude(content=[image(2001)] * 21), "2000 pixels"),
        (claude(content=[image(1) | {"cache_control": {"type": "ephemeral"}}] * 5), "maximum of 4"),
        (claude(content=[{"type": "tool_result", "tool_use_id": "a"}]), "do not pair"),
        (claude(), None),
        (chat("gpt-5.5", max_tokens=100), "max_completion_tokens"),
        (chat("gpt-5.5", reasoning_effort="low"), "/v1/responses"),
        (chat("gpt-5.5"), None),
        (chat("gpt-5.6"), "/v1/responses"),
        (chat("gpt-5.6", reasoning_effort="none"), None),
        (chat("gpt-5.5", {"type": "array"}), "missing items"),
        (chat("gpt-5.5", UNION), None),
        (chat("gemini-3-pro", UNION), "only field set"),
        (chat("gemini-3-pro", {"description": "Anything."}), "type field"),
        (responses(max_output_tokens=5), ">= 16"),
        (responses({"type": "function_call", "call_id": "a"}), "No tool output"),
        (responses({"type": "reasoning", "id": "rs_1"}, HELLO), "following item"),
    ],
)
def test_a_rule(sent, message):
    with ScriptedModel(calls("finish")) as model:
        reply = post(model, *sent)
    if message is None:
        assert len(model.requests) == 1 and not model.rejected
    else:
        assert message in reply["error"]["message"] and not model.requests


@pytest.mark.parametrize(("name", "bound"), [("opus-5-5", True), ("opus-5", False)])
def test_thinking_is_bound_to_what_came_before_it(name, bound):
    with ScriptedModel(calls("finish")) as model:
        path, request = claude(name)
        blocks = post(model, path, request)["content"]
        result = {"type": "tool_result", "tool_use_id": blocks[-1]["id"]}
        rest = [{"role": "assistant", "content": blocks}, {"role": "user", "content": [result]}]
        assert "error" not in post(model, path, request | {"messages": [HELLO, *rest]})
        edited = request | {"messages": [HELLO | {"content": "Hi."}, *rest]}
        assert ("error" in post(model, path, edited)) == bound


def test_anthropic_caches_only_up_to_a_mark():
    def text(words, mark=False):
        return {"type": "text", "text": words * 2000} | (
            {"cache_control": {"type": "ephemeral"}} if mark else {}
        )

    with ScriptedModel(calls("finish"), metered=True) as model:
        for content in (
            [text("a", True), text("b")],
            [text("a"), text("b", True)],
            [text("x"), text("b", True)],
            [text("a"), text("b"), *[text("c")] * 20, text("d", True)],
        ):
            post(model, *claude(content=content))
    first, second, edited, too_far = model.billed
    assert (first.cached, first.written) == (0, first.read // 2)
    assert (second.cached, second.written) == (first.written, first.written)
    assert edited.cached == too_far.cached == 0
