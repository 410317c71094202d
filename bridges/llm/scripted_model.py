"""A loopback endpoint that plays a script in place of a model, and records every request.

It speaks Anthropic's Messages, OpenAI's Responses and Chat Completions, and Gemini's API. It
rejects what that provider would: `scripted/` has each one's rules, with their sources.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import ModuleType
from typing import Any

from bridges.llm.scripted import anthropic_messages, gemini, openai_chat, openai_responses
from bridges.llm.scripted.meter import Meter
from bridges.llm.scripted.script import (
    Json,
    ScriptedError,
    ScriptedReply,
    Tokens,
    Turn,
    offered_tools,
)

__all__ = ["Json", "ScriptedError", "ScriptedModel", "ScriptedReply", "offered_tools"]

Step = ScriptedReply | ScriptedError | int

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 50
_LONGEST_REPLY = 128_000
_APIS = {
    "/messages": anthropic_messages,
    "/responses": openai_responses,
    "/chat/completions": openai_chat,
    "enerateContent": gemini,
}
_ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}


class ScriptedModel(ThreadingHTTPServer):
    """An HTTP server that answers with one step each: a reply, an error, or a function for one."""

    def __init__(
        self,
        *script: Step | Callable[[], Step],
        metered: bool = False,
        context_tokens: int | None = None,
    ) -> None:
        """The last step is repeated. With `metered`, a reply reports the tokens that its request
        has, and not `INPUT_TOKENS`. `context_tokens` replaces the model's own limit."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = list(script)
        self.requests: list[Json] = []
        """The requests that the provider would accept. Each uses one step of the script."""
        self.rejected: list[str] = []
        """Why each of the other requests was rejected."""
        self.billed: list[Tokens] = []
        self.keys: set[str] = set()
        self._meter = Meter() if metered else None
        self._context_tokens = context_tokens
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, address: object) -> None:
        """Ignore errors, since a client that is stopped drops its connection."""

    def next_turn(self, api: ModuleType, request: Json) -> Turn:
        """Check a request, and take the script's next step. Raises `ScriptedError`."""
        try:
            api.check(request, self._context_tokens)
        except ScriptedError as error:
            self.rejected.append(error.message)
            raise
        self.requests.append(request)
        number = len(self.requests)
        step = self.script[min(number, len(self.script)) - 1]
        step = step() if callable(step) else step
        if not isinstance(step, ScriptedReply):
            raise ScriptedError(status=step) if isinstance(step, int) else step
        wanted = step.thinking_tokens + OUTPUT_TOKENS
        tokens = Tokens(INPUT_TOKENS, min(wanted, api.reply_limit(request) or _LONGEST_REPLY))
        if self._meter is not None:
            tokens = self._meter.count(request, tokens.output, by_marks=api is anthropic_messages)
        self.billed.append(tokens)
        if step.refuses:
            return Turn(step, request, number, tokens, "refused")
        return Turn(step, request, number, tokens, "cut" if tokens.output < wanted else "done")


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_GET(self) -> None:
        self._send(404, {})

    do_HEAD = do_GET

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path.partition("?")[0]
        if path.endswith(("count_tokens", "countTokens")):
            return self._send(200, {"input_tokens": INPUT_TOKENS, "totalTokens": INPUT_TOKENS})
        api = next((api for end, api in _APIS.items() if path.endswith(end)), None)
        if api is None:
            return self._send(404, {})
        key = self.headers["x-api-key"] or self.headers["x-goog-api-key"]
        self.server.keys.add((key or self.headers["authorization"] or "").removeprefix("Bearer "))
        try:
            whole, events = api.reply(self.server.next_turn(api, request))
        except ScriptedError as failure:
            error = {"type": _ERROR_TYPES.get(failure.status, "api_error"), "code": failure.code}
            body = {"type": "error", "error": error | {"message": failure.message}}
            return self._send(failure.status, body, failure.headers)
        if not (request.get("stream") or "alt=sse" in self.path):
            return self._send(200, whole)
        names = [f"event: {each['type']}\n" if "type" in each else "" for each in events]
        stream = [f"{name}data: {json.dumps(e)}\n\n" for name, e in zip(names, events, strict=True)]
        return self._send(200, "".join(stream), {"content-type": "text/event-stream"})

    def _send(self, status: int, body: Json | str, headers: Mapping[str, str] = {}) -> None:
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        usual = {"content-type": "application/json", "content-length": str(len(data))}
        for name, value in {**usual, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_: Any) -> None:
        pass
