"""`rpent serve` in a process of its own, for tests whose event loop belongs to a browser."""

import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen

from rpent.api.client import connected
from tests.support.processes import started, url_of


@dataclass
class Cell:
    server: Popen
    url: str
    folder: Path
    threads: ThreadPoolExecutor

    def begin(self, tool, *, operator=False, **arguments):
        """A call of the agent's, on another thread, since Playwright has this one's event loop."""

        async def call():
            async with connected(self.url, operator=operator) as client:
                return (await client.call(tool, arguments, images=False)).data

        return self.threads.submit(asyncio.run, call())

    def call(self, tool, **arguments):
        return self.begin(tool, **arguments).result()

    def status(self):
        return self.call("view_status", operator=True)


@contextlib.contextmanager
def served(folder, *flags, **settings):
    words = ["serve", *flags, "--http", "0", "--output-dir", folder]
    with ThreadPoolExecutor() as threads, started(*words, **settings) as server:
        yield Cell(server, url_of(server), folder, threads)
