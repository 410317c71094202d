"""`rpent operator`"""

import asyncio
import contextlib

from bridges.llm.typed_lines import TypedLines
from bridges.signals import on_ending_signal
from rpent.files.jsonfiles import dumps


def command(*words: str, url: str | None = None, show_access: bool = False) -> None:
    """Oversee a running robot: answer the agent's requests, stop it, and enable motion.

    With no command this is a console, and closing it aborts the episode. /help lists the commands.

    Args:
        words: One command to carry out instead, like /stop or /success.
        url: The server, if more than one is running or it is on another machine.
        show_access: Print the operator's URL and token, for another MCP client.
    """
    from rpent.api.locating import locate_operator

    if show_access:
        print(dumps(dict(zip(("url", "token"), locate_operator(url), strict=True))))
    else:
        asyncio.run(_operate(url, " ".join(words)))


async def _operate(url: str | None, line: str) -> None:
    from bridges.operator_console import Console
    from rpent.api.client import connected

    async with connected(url, operator=True) as server:
        console = Console(server, _say)
        if line:
            await console.look(silently=True)
            await console.obey(line if line.startswith("/") else f"/{line}")
            return
        typed = TypedLines()
        async with (
            console.attending(),
            console.following() as following,
            typed.listening(console.submit) as reading,
        ):
            _say("/help lists the commands. Closing this console aborts the episode.")
            hinting = asyncio.create_task(_hint(typed))
            with on_ending_signal(reading.cancel):
                await asyncio.wait([reading, following], return_when=asyncio.FIRST_COMPLETED)
            hinting.cancel()
            if following.done():
                _say("The server has ended.")
            elif not reading.cancelled():
                await console.settled()


async def _hint(typed: TypedLines) -> None:
    while await typed.wait():
        typed.take()
        _say("Commands begin with a slash. /help lists them.")


def _say(text: str) -> None:
    with contextlib.suppress(OSError):
        print(text, flush=True)
