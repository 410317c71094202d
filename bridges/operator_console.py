"""The operator's slash commands, as a client of the operator's server."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from typing import TYPE_CHECKING, Any

from bridges.heartbeat import call_with_heartbeat
from bridges.tasks import running
from rpent.api.client import RobotClient, connected
from rpent.errors import BadInput, Fault, Refused, RpentError, unknown

if TYPE_CHECKING:
    from bridges.planners.context import PlannerContext
    from mcp_servers.agent import ToolHost

HELP = {
    "/success [note]": "the task is done: answer the request, or end an exploration",
    "/failure [note]": "the task has failed: likewise",
    "/continue [note]": "answer a request for a verdict: the agent should go on",
    "/done [note]": "answer a request for a reset: the scene is set, and the robot may move",
    "/operator ID ANSWER [note]": "answer the request with this id",
    "/stop [reason]": "stop the robot until /clear",
    "/clear": "clear a stop",
    "/enable": "enable motion, which hardware starts without",
    "/abort [note]": "stop the robot and end the episode",
    "/status": "show how things stand",
    "/help": "show this list",
}
COMMANDS = [usage.split()[0] for usage in HELP]

_ANSWERS = ("/success", "/failure", "/continue", "/done")
_FINAL = ("/success", "/failure", "/abort")
_LOOK_EVERY_S = 0.25


class Console:
    """A terminal console that runs the operator's commands and shows the agent's requests."""

    def __init__(self, server: RobotClient, say: Callable[[str], None]) -> None:
        self._server = server
        self._print = say
        self._latest: asyncio.Task[None] | None = None
        self._looking = asyncio.Lock()
        self._seen: Mapping[str, Any] = {}
        """The status that the person was last shown."""

    async def obey(self, line: str) -> None:
        """Carry out one slash command, or raise an `RpentError` that says what is wrong."""
        command, _, rest = " ".join(line.split()).partition(" ")
        command = command.lower()
        if command in _FINAL and self._seen.get("exploration"):
            await self._conclude(command[1:], rest)
        elif command in _ANSWERS:
            # The person means the request that they saw, not one that has just replaced it.
            if not (request := self._seen.get("request")):
                raise Refused(f"No request is pending, so {command} was not kept.")
            await self._answer(request["id"], command[1:], rest)
        elif command == "/operator":
            if len(words := rest.split(" ", 2)) < 2:
                raise BadInput("Write /operator ID ANSWER [note]. /status shows the id.")
            await self._answer(*words)
        elif command == "/stop":
            await self._call("stop", reason=rest)
        elif command == "/abort":
            await self._call("abort", note=rest)
        elif command in ("/clear", "/enable"):
            await self._call("clear_stop" if command == "/clear" else "enable_motion")
        elif command == "/status":
            self._seen = {"exploration": self._seen.get("exploration")}
            await self.look()
        elif command == "/help":
            for usage, meaning in HELP.items():
                self._say(f"{usage:<28}{meaning}")
        else:
            raise unknown("command", command, COMMANDS)

    def submit(self, line: str) -> None:
        """Queue a typed command behind the earlier ones. An error is printed, not raised."""
        self._latest = asyncio.create_task(self._in_turn(line, self._latest))

    async def settled(self) -> None:
        """Wait for every submitted command."""
        if self._latest is not None:
            await self._latest

    async def look(self, *, silently: bool = False) -> Mapping[str, Any]:
        """Tell the person what has changed since they last saw the status."""
        async with self._looking:
            status = (await self._server.call("view_status", images=False)).data
            if silently:
                self._seen = status
            self._show(status)
        return status

    @contextlib.asynccontextmanager
    async def following(self) -> AsyncIterator[asyncio.Task[None]]:
        """Show what happens during the block. Yields a task that ends when the server does."""
        async with running(self._follow()) as task:
            yield task

    @contextlib.asynccontextmanager
    async def attending(self) -> AsyncIterator[None]:
        """Attend as the operator during the block. Leaving it, or dying, aborts the episode."""
        async with running(self._attend()) as task:
            while not ((await self.look())["attended"] or task.done()):
                await asyncio.sleep(0.02)
            yield

    async def _in_turn(self, line: str, earlier: asyncio.Task[None] | None) -> None:
        if earlier is not None and not earlier.done():
            # A stop is sent at once, and again in its turn in case a /clear was ahead of it.
            if line.split()[0].lower() in ("/stop", "/abort"):
                await self._hear(line)
            await earlier
        await self._hear(line)

    async def _hear(self, line: str) -> None:
        try:
            await self.obey(line)
        except RpentError as error:
            self._say(str(error))

    async def _attend(self) -> None:
        """Attend each episode in turn, since every session of an exploration is a new one."""
        try:
            with contextlib.suppress(Refused, Fault):
                while (await call_with_heartbeat(self._server, "attend")).data["exploration"]:
                    await asyncio.sleep(0.05)
        except BadInput as error:
            self._say(f"The server does not let this console keep watch. {error}")

    async def _follow(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            try:
                await self.look()
            except Fault:
                return

    async def _answer(self, request_id: str, answer: str, note: str = "") -> None:
        arguments = {"request_id": request_id, "answer": answer, "note": note}
        await self._server.call("answer_request", arguments, images=False)
        self._say(f"Answered {request_id}: {answer}.")
        await self.look()

    async def _conclude(self, verdict: str, note: str) -> None:
        """End the exploration and show the reply, since the server may exit right after it."""
        arguments = {"verdict": verdict, "note": note}
        self._show((await self._server.call("end_exploration", arguments, images=False)).data)

    async def _call(self, tool: str, **arguments: str) -> None:
        await self._server.call(tool, arguments, images=False)
        self._seen = {key: value for key, value in self._seen.items() if key != "stopped"}
        await self.look()

    def _say(self, line: str) -> None:
        """Print a line without control characters, since the agent wrote part of it."""
        self._print("".join(each if each.isprintable() else " " for each in line))

    def _show(self, status: Mapping[str, Any]) -> None:
        before, self._seen = self._seen, status

        def changed(*keys: str) -> bool:
            return any(key not in before or before[key] != status[key] for key in keys)

        if changed("tag", "task_language"):
            self._say(f"{status['tag']}: {status['task_language'] or 'the robot is starting.'}")
        if changed("stopped", "motion_enabled", "aborted", "task_language") and (
            motion := _motion(status)
        ):
            self._say(motion)
        if changed("exploration", "task_language") and (exploration := status["exploration"]):
            self._say(_progress(exploration))
        if changed("fault") and status["fault"]:
            self._say(f"Fault: {status['fault']}")
        if changed("verdict") and (status["verdict"] or before.get("verdict")):
            self._say(f"Verdict: {status['verdict'] or 'cleared'}.")
        if changed("request") and (request := status["request"]):
            self._say(f"Request {request['id']} at step {request['step']}: {request['question']}")
            for image in status["images"]:
                self._say(f"  {image['camera']:<12}{image['path']}")
            self._say(_choices(request, exploring=bool(status["exploration"])))
        if changed("finished") and status["finished"]:
            self._say(f"The {'session' if status['exploration'] else 'episode'} is finished.")


@contextlib.asynccontextmanager
async def at_the_keyboard(
    handover: PlannerContext, host: ToolHost | None = None
) -> AsyncIterator[None]:
    """Make this terminal the operator's console too, for the length of an interactive run.

    Give the `host` if it runs further episodes after this one.
    """
    current = host or handover
    async with connected(handover.url, operator=True) as server:
        console = Console(server, handover.transcript.display.say)
        await console.look(silently=True)

        async def abort_when_closed() -> None:
            await asyncio.wait([reading])
            await console.settled()
            # For a simulated robot, the end of piped input aborts nothing.
            while (episode := current.episode) and episode.spec.judged_by_operator:
                with contextlib.suppress(RpentError):
                    await asyncio.to_thread(episode.operator.abort_unattended)
                # An exploration that was just between two sessions must not begin the next.
                while current.episode is episode:
                    await asyncio.sleep(0.05)

        with handover.episode.operator.attending():
            async with (
                console.following(),
                handover.typed.listening(console.submit) as reading,
                running(abort_when_closed()),
            ):
                yield
            await console.settled()


def _choices(request: Mapping[str, Any], *, exploring: bool) -> str:
    if request["kind"] == "reset":
        return (
            "Set the scene, stand clear and give /done: the robot then moves. /abort ends the run."
        )
    if exploring:
        return (
            f"Answer with /continue, or with /operator {request['id']} failure to allow another "
            "attempt. /success, /failure and /abort end the exploration."
        )
    return f"Answer with {', '.join(f'/{word}' for word in request['answers'])}."


def _progress(exploration: Mapping[str, Any]) -> str:
    if exploration["final"]:
        return f"The exploration ends with {exploration['final']}."
    if not exploration["scene_ready"]:
        return f"Session {exploration['session']}: the agent may not move until a scene reset."
    return f"Session {exploration['session']}, attempt {exploration['attempt']}."


def _motion(status: Mapping[str, Any]) -> str | None:
    if status["aborted"]:
        return "Aborted. Motion is locked."
    if status["stopped"]:
        return f"STOPPED. {status['stopped']} /clear allows motion again."
    if status["step"] is None:
        return None
    return "Motion is enabled." if status["motion_enabled"] else "Motion is disabled: /enable it."
