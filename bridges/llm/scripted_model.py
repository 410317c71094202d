"""A loopback endpoint that plays a script in place of a model, and records every request.

It speaks Anthropic's Messages and OpenAI's Responses and Chat Completions.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 50


@dataclass
class ScriptedReply:
    """One reply of the scripted model: its text and its tool calls."""

    text: str = ""
    calls: Sequence[tuple[str, Json | str]] = ()
    """Pairs of a tool's bare name and its arguments."""


class ScriptedModel(ThreadingHTTPServer):
    """An HTTP server that answers with one step each: a reply, a status, or a function for one."""

    def __init__(self, *script: ScriptedReply | int | Callable[[], ScriptedReply | int]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = list(script)
        self.requests: list[Json] = []
        self.keys: set[str] = set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, address: object) -> None:
        """Ignore errors, since a client that is stopped drops its connection."""


def offered_tools(request: Json) -> dict[str, Json]:
    """The schema of each tool in a request, by its full name."""
    tools = {}
    inline = [tool for item in request.get("input", []) for tool in item.get("tools", [])]
    for entry in request.get("tools", []) + inline:
        prefix = f"{entry['name']}__" if entry.get("type") == "namespace" else ""
        for tool in entry.get("tools", [entry.get("function", entry)]):
            schema = tool.get("parameters") or tool.get("input_schema")
            tools[prefix + (tool.get("name") or tool["type"])] = schema
    return tools


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_GET(self) -> None:
        self._send(404, {})

    do_HEAD = do_GET

    def do_POST(self) -> None:
        model = self.server
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "count_tokens" in self.path:
            return self._send(200, {"input_tokens": INPUT_TOKENS})
        key = self.headers["x-api-key"] or self.headers["authorization"] or ""
        model.keys.add(key.removeprefix("Bearer "))
        model.requests.append(request)
        number = len(model.requests)
        step = model.script[min(number, len(model.script)) - 1]
        step = step() if callable(step) else step
        if isinstance(step, int):
            kind = {429: "rate_limit_error", 401: "authentication_error"}.get(step, "api_error")
            error = {"type": kind, "message": "A scripted failure"}
            return self._send(step, {"type": "error", "error": error})
        path = self.path.partition("?")[0]
        build = {"/v1/messages": _message, "/v1/responses": _response}.get(path, _completion)
        whole, events = build(step, request, number)
        if not request.get("stream"):
            return self._send(200, whole)
        body = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
        return self._send(200, body, "text/event-stream")

    def _send(self, status: int, body: Json | str, kind: str = "application/json") -> None:
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_: Any) -> None:
        pass


def _calls(step: ScriptedReply, request: Json, number: int) -> Iterator[tuple[str, str, str, str]]:
    """Each call's id, the prefix that this client gives our tools, its name and arguments."""
    finish = next((name for name in offered_tools(request) if name.endswith("finish")), "")
    for index, (tool, arguments) in enumerate(step.calls):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        yield f"call_{number}_{index}", finish.removesuffix("finish"), tool, text


def _message(step: ScriptedReply, request: Json, number: int) -> tuple[Json, list[Json]]:
    blocks: list[Json] = [{"type": "text", "text": step.text}] if step.text else []
    for call, prefix, tool, text in _calls(step, request, number):
        blocks += [
            {"type": "tool_use", "id": call, "name": prefix + tool, "input": json.loads(text)}
        ]
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    stop = {"stop_reason": "tool_use" if step.calls else "end_turn"}
    head: Json = {"id": f"msg_{number}", "type": "message", "role": "assistant", "usage": usage}
    head |= {"model": request["model"], "content": [], "stop_reason": None}
    events: list[Json] = [{"type": "message_start", "message": head}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            start, delta = block | {"text": ""}, block | {"type": "text_delta"}
        else:
            start = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": start},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return head | stop | {"content": blocks}, events


def _response(step: ScriptedReply, request: Json, number: int) -> tuple[Json, list[Json]]:
    items: list[Json] = []
    if step.text:
        content = [{"type": "output_text", "text": step.text, "annotations": []}]
        items += [{"type": "message", "id": f"msg_{number}", "role": "assistant"}]
        items[-1] |= {"status": "completed", "content": content}
    for call, prefix, tool, text in _calls(step, request, number):
        items += [{"type": "function_call", "id": f"fc_{call}", "call_id": call, "name": tool}]
        items[-1] |= {"arguments": text} | ({"namespace": prefix[:-2]} if prefix else {})
    usage = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    whole: Json = {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 0,
        "status": "completed",
    }
    whole |= {"model": request["model"], "output": items, "usage": usage}
    return whole, [
        {"type": "response.created", "response": {"id": whole["id"]}},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": whole},
    ]


def _completion(step: ScriptedReply, request: Json, number: int) -> tuple[Json, list[Json]]:
    tool_calls = [
        {"id": call, "type": "function", "function": {"name": tool, "arguments": text}}
        for call, _, tool, text in _calls(step, request, number)
    ]
    message = {"role": "assistant", "content": step.text or None, "tool_calls": tool_calls or None}
    choice = {
        "index": 0,
        "message": message,
        "finish_reason": "tool_calls" if tool_calls else "stop",
    }
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    head: Json = {"id": f"chat_{number}", "object": "chat.completion", "created": 0}
    return head | {"model": request["model"], "choices": [choice], "usage": usage}, []
