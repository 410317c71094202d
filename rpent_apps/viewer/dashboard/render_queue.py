"""Renders the runs that a page asks for: one at a time, each in a process of its own."""

from __future__ import annotations

import asyncio
import json
from asyncio.subprocess import DEVNULL, PIPE
from pathlib import Path
from typing import Any

from rpent.errors import Refused
from rpent.records import ACTIONS, EVENTS, FRAMES, HEADER, STEPS
from rpent.records.run import Run
from rpent.rpc.access import environment_without_secrets
from rpent.rpc.directory import running_servers
from rpent.rpc.service import service_command
from rpent_apps.viewer.dashboard.run_index import inside


def check_renderable(folder: Path) -> None:
    """Rendering reads and writes in the folder, so no link may lead out of it."""
    frames = [f"{FRAMES}/{path.name}" for path in (folder / FRAMES).glob("*")]
    for name in (HEADER, EVENTS, STEPS, ACTIONS, FRAMES, *frames):
        inside(folder, name)
    running = [Path(each.folder).resolve() for each in running_servers() if each.folder]
    if not Run(folder).last("outcome") and folder in running:
        raise Refused("The episode is still running. Render it once it has ended.")


class RenderQueue:
    """The renderings that wait, run or have failed."""

    def __init__(self, env_python: str | None = None) -> None:
        """`env_python` has the simulator. The one that a run's records name is never run."""
        self._python = [env_python] if env_python else []
        self._states: dict[Path, dict[str, Any]] = {}
        self._tasks: dict[Path, asyncio.Task[None]] = {}
        self._turn = asyncio.Lock()

    def state(self, folder: Path) -> dict[str, Any] | None:
        """What it is `doing`, with control steps `done` of a `total`; or its `error`."""
        return self._states.get(folder)

    def add(self, folder: Path) -> None:
        if folder not in self._tasks:
            self._states[folder] = {"doing": "waiting"}
            self._tasks[folder] = asyncio.create_task(self._render(folder))

    async def _render(self, folder: Path) -> None:
        ending: dict[str, Any] | None = {"error": "The rendering process died."}
        try:
            async with self._turn:
                self._states[folder] = {"doing": "starting"}
                ending = await self._follow_process(folder)
        finally:
            del self._tasks[folder]
            if ending is None:
                del self._states[folder]
            else:
                self._states[folder] = ending

    async def _follow_process(self, folder: Path) -> dict[str, Any] | None:
        command = [*service_command("rpent_apps.viewer.report.rendering"), str(folder)]
        process = await asyncio.create_subprocess_exec(
            *command,
            *self._python,
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            env=environment_without_secrets(),
        )
        assert process.stdin is not None and process.stdout is not None
        try:
            async for line in process.stdout:
                if line.startswith(b"{"):
                    self._states[folder] = json.loads(line)
        finally:
            process.stdin.close()
            status = await process.wait()
        if "error" in self._states[folder]:
            return self._states[folder]
        return {"error": f"The rendering process ended with status {status}."} if status else None
