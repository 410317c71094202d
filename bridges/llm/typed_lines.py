"""Reads what a person types while an agent works."""

from __future__ import annotations

import asyncio
import contextlib
import os
import select
from collections import deque
from collections.abc import AsyncIterator, Callable

_STDIN = 0
_POLL_S = 0.05


class TypedLines:
    """The lines that have been typed and not yet passed to the agent."""

    def __init__(self) -> None:
        self.ended = True
        """Whether nothing more can come."""
        self._lines: deque[str] = deque()
        self._on_command: Callable[[str], None] = self._lines.append

    @contextlib.asynccontextmanager
    async def listening(
        self, on_command: Callable[[str], None]
    ) -> AsyncIterator[asyncio.Task[None]]:
        """Read input during the block. Lines with a leading slash go to `on_command` instead.

        Yields a task that ends with the input.
        """
        self.ended, self._on_command = False, on_command
        reading = asyncio.create_task(self._read())
        try:
            yield reading
        finally:
            reading.cancel()

    def take(self) -> str:
        """Every waiting line, as one text."""
        return "\n".join([self._lines.popleft() for _ in range(len(self._lines))])

    def add(self, text: str) -> None:
        """Queue text from another source, such as the dashboard. Any thread may call this."""
        self._lines.append(text)

    def put_back(self, text: str) -> None:
        self._lines.appendleft(text)

    async def wait(self, *, past_the_end: bool = False) -> bool:
        """Wait for a line. Returns False at the end of the input, unless `past_the_end`."""
        while not self._lines and (past_the_end or not self.ended):
            await asyncio.sleep(_POLL_S)
        return bool(self._lines)

    def _accept(self, line: str) -> None:
        """Route a typed line: to the command handler if it begins with a slash, else the queue."""
        if line.startswith("/"):
            self._on_command(line)
        elif line:
            self._lines.append(line)

    async def _read(self) -> None:
        """Poll, because a blocked thread would outlive the run and take the next run's input."""
        unfinished = b""
        while not self.ended:
            await asyncio.sleep(_POLL_S)
            try:
                if not select.select([_STDIN], [], [], 0)[0]:
                    continue
                data = os.read(_STDIN, 65536)
            except OSError:
                data = b""
            self.ended = not data
            *lines, unfinished = (unfinished + (data or b"\n")).split(b"\n")
            for line in lines:
                self._accept(line.decode(errors="replace").strip())
