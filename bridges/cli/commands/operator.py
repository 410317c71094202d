"""`rpent operator`"""

import asyncio
import contextlib
import os
import threading
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from bridges.signals import on_ending_signal
from rpent.records.jsonfiles import dumps

if TYPE_CHECKING:
    from bridges.operator_console import Console


def command(*words: str, url: str | None = None, show_access: bool = False) -> None:
    """Oversee a running robot: answer the agent's requests, stop it, and enable motion.

    With no command this is a console, and closing it aborts the episode. /help lists the commands.

    Args:
        words: One command to carry out instead, like /stop or /success.
        url: The server, if more than one is running or it is on another machine.
        show_access: Print the operator's URL and token, for another MCP client.
    """
    from bridges.client import locate_operator

    if show_access:
        print(dumps(dict(zip(("url", "token"), locate_operator(url), strict=True))))
    else:
        asyncio.run(_operate(url, " ".join(words)))


async def _operate(url: str | None, line: str) -> None:
    from bridges.client import connected
    from bridges.operator_console import Console

    async with connected(url, operator=True) as server:
        console = Console(server, _say)
        if line:
            await console.look(silently=True)
            await console.obey(line if line.startswith("/") else f"/{line}")
            return
        async with console.attending() as following:
            _say("/help lists the commands. Closing this console aborts the episode.")
            listening = asyncio.create_task(_listen(console))
            with on_ending_signal(listening.cancel):
                await asyncio.wait([listening, following], return_when=asyncio.FIRST_COMPLETED)
            listening.cancel()
            if following.done():
                _say("The server has ended.")


async def _listen(console: "Console") -> None:
    """A slow command never holds up the /stop that is typed after it."""
    running: asyncio.Task[None] | None = None

    async def after(earlier: asyncio.Task[None] | None, line: str) -> None:
        if line.lower().startswith(("/stop", "/abort")) and earlier and not earlier.done():
            await console.hear(line)
            # What was typed before it, like /clear, must not have the last word.
        if earlier is not None:
            await earlier
        await console.hear(line)

    async for line in _typed_lines():
        if line.startswith("/"):
            running = asyncio.create_task(after(running, line))
        elif line:
            _say("Commands begin with a slash. /help lists them.")
    if running is not None:
        await running


async def _typed_lines() -> AsyncIterator[str]:
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

    def read() -> None:
        with contextlib.suppress(RuntimeError):
            # Unbuffered, since a thread that holds the lock of sys.stdin would spoil the exit.
            with contextlib.suppress(OSError), os.fdopen(0, "rb", 0, closefd=False) as keyboard:
                for line in keyboard:
                    loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, b"")

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line.decode(errors="replace").strip()


def _say(text: str) -> None:
    """The agent wrote some of this, so nothing in it may steer the terminal."""
    with contextlib.suppress(OSError):
        print("".join(c if c.isprintable() or c == "\n" else " " for c in text), flush=True)
