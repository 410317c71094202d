"""What a planner is given: the server, the prompt, and a transcript to write to."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from fastmcp import Client, FastMCP

from bridges.display import Display
from bridges.llm.typed_lines import TypedLines
from rpent.api.client import RobotClient
from rpent.episode.episode import Episode
from rpent.errors import RpentError
from rpent.tool import Reply


class GaveUp(RpentError):
    """The planner cannot go on. The task is not solved, but nothing is broken."""

    exit_status = 1


class Planner(Protocol):
    """Anything that drives an episode by calling its tools."""

    async def run(self, handover: PlannerContext) -> None:
        """Drive the episode. Raise `GaveUp`, `BadInput` or `Fault` to say why it ended early."""


@dataclass
class Transcript:
    """Every planner's messages in one format, shown and saved as they come."""

    episode: Episode
    display: Display
    model: str | None = None
    stats: dict[str, Any] = field(default_factory=dict)
    """Tokens, cost and turns so far. It is saved however the run ends."""

    def text(self, role: str, text: str) -> None:
        """Record a message from the "user", the "assistant" or the "system"."""
        self.episode.run.event("message", role=role, type="text", text=text)
        self.display.say(text, "" if role == "assistant" else "dim")

    def call(self, tool: str, arguments: Mapping[str, Any]) -> None:
        fields = {"tool": tool, "arguments": arguments}
        self.episode.run.event("message", role="assistant", type="tool_call", **fields)
        self.display.call(tool, arguments)

    def result(self, tool: str, data: Mapping[str, Any], images: int = 0) -> None:
        """A tool's JSON, which is `{"error": text}` for an error, and its count of images."""
        fields = {"tool": tool, "result": data, "images": images}
        self.episode.run.event("message", role="tool", type="tool_result", **fields)
        self.display.result(data)


@dataclass
class PlannerContext:
    """The episode that a planner drives, the ways to reach its server, and the prompt."""

    episode: Episode
    server: FastMCP
    url: str
    """The server's loopback endpoint, for a client in another process."""
    token: str | None
    prompt: str
    transcript: Transcript
    typed: TypedLines = field(default_factory=TypedLines)
    """What a person types for the agent, in an interactive run."""

    @contextlib.asynccontextmanager
    async def connect(self) -> AsyncIterator[TranscribedClient]:
        """An MCP client for a planner that is plain code. It asks for no images."""
        async with Client(self.server) as mcp:
            yield TranscribedClient(RobotClient(mcp, self.transcript.display.busy), self.transcript)


@dataclass
class TranscribedClient:
    """A robot client that writes each call and its result to the transcript."""

    client: RobotClient
    transcript: Transcript

    async def call(self, tool: str, arguments: Mapping[str, Any] | None = None) -> Reply:
        self.transcript.call(tool, arguments or {})
        try:
            reply = await self.client.call(tool, arguments, images=False)
        except RpentError as error:
            self.transcript.result(tool, {"error": str(error)})
            raise
        self.transcript.result(tool, reply.data)
        return reply

    async def await_verdict(self, question: str) -> None:
        """Ask for a verdict: until it comes if an operator is attending, or else just once."""
        operator = self.transcript.episode.operator
        while True:
            reply = await self.call("request_operator_verdict", {"question": question})
            if reply.data["verdict"] or not operator.attended:
                return
