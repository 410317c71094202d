"""Lets the agent choose tasks, on a server that runs one episode after another."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rpent.arguments import Count
from rpent.episode.caller import Caller
from rpent.episode.episode import Episode
from rpent.episode.gate import Gate
from rpent.errors import BadInput, Refused, Stopped, unknown
from rpent.files.validation import explain
from rpent.spec import EnvSpec, RobotOptions
from rpent.tool import Reply, Tool
from rpent.toolkit import Toolkit


class TaskSelector:
    """Adds `list_tasks` and `start_task` to a toolkit. Every other call goes to the gate."""

    def __init__(
        self,
        spec: EnvSpec,
        toolkit: Toolkit,
        shared: Mapping[str, Any],
        folder: Path | None = None,
        memory_dir: Path | None = None,
    ) -> None:
        """`shared` holds the options of every episode, and `folder` their run folders."""
        assert spec.tasks is not None
        self._spec = spec
        self._tasks = spec.tasks
        self._robot_tools = toolkit
        self._shared = shared
        self._folder = folder and folder.expanduser()
        self._memory_dir = memory_dir
        self._gate: Gate | None = None
        self._switching = threading.Lock()
        self._closed = False
        self._own = (Tool(self.list_tasks, "reads"), Tool(self.start_task, "writes"))
        options = spec.options.model_construct(**shared)
        models = [each.name for each in options.models()]
        self.toolkit = toolkit.for_run(options, models, memory=bool(memory_dir)).plus(self._own)
        if shared.get("env_endpoint"):
            raise BadInput("An env server at --env-endpoint has one task. Name it with its flags.")

    @property
    def episode(self) -> Episode | None:
        return self._gate.episode if self._gate else None

    def call(self, name: str, arguments: Mapping[str, Any], caller: Caller | None = None) -> Reply:
        tool = self.toolkit.get(name)
        if tool in self._own:
            return tool.run(caller or Caller(), self.toolkit.parse(tool, arguments))
        if self._gate is None:
            raise Refused("No task is running. Call start_task; list_tasks shows the choices.")
        return self._gate.call(name, arguments, caller)

    def close(self) -> None:
        with self._switching:
            self._closed = True
            if self.episode is not None:
                self.episode.close()

    def list_tasks(self, caller: Caller, suite: str | None = None) -> dict[str, Any]:
        """List the suites of tasks, or one suite's tasks with their instructions.

        Args:
            suite: The suite. Leave it out for each suite's name and count of tasks.
        """
        suites = self._tasks()
        if suite is None and len(suites) > 1:
            return {"suites": {name: len(tasks) for name, tasks in suites.items()}}
        suite = suite or next(iter(suites), "")
        if suite not in suites:
            raise unknown("suite", suite, suites, listed_by="list_tasks")
        tasks = [{"task": task, "instruction": text} for task, text in suites[suite].items()]
        return {"suite": suite, "tasks": tasks}

    def start_task(
        self, caller: Caller, task: Count, suite: str | None = None, seed: Count | None = None
    ) -> Reply:
        """Begin a fresh episode of a task, and show it as view_env_state does.

        An episode that is running ends first, and keeps its records.

        Args:
            task: The task's number, from list_tasks.
            suite: Its suite, from list_tasks.
            seed: Chooses where the objects start. Default: 0.
        """
        options = self._options({"suite": suite, "task": task, "seed": seed})
        with self._switching:
            before = self.episode
            if self._closed:
                raise Refused("The server is shutting down.")
            if before is not None and (before.mover or before.program):
                raise Refused("A motion or a program is running. Wait for it, or call stop.")
            if before is not None and before.operator.stopped:
                raise Refused(f"The robot is stopped. {before.operator.stopped}")
            folder = self._fresh_folder(options.tag())
            episode = Episode(self._spec, options, folder, memory_dir=self._memory_dir)
            gate = self._gate = Gate(episode, self._robot_tools)
            if before is not None:
                before.close()
        with contextlib.suppress(Stopped):
            view = gate.call("view_env_state", {}, caller)
            about = {"tag": episode.run.tag, "output_dir": episode.run.folder}
            return Reply(about | view.data, view.images)
        return Reply({"tag": episode.run.tag, "starting": True})

    def _options(self, asked: Mapping[str, Any]) -> RobotOptions:
        """The options of a task, checked before the running episode is touched."""
        axes = self._spec.options.sweep_axes()
        fields = {axes[axis]: asked[axis] for axis in axes if asked[axis] is not None}
        try:
            options = self._spec.options.model_validate({**self._shared, **fields})
        except ValidationError as error:
            raise BadInput(f"start_task: {explain(error)} See list_tasks.") from None
        if not options.simulated():
            raise Refused("A real robot's task is chosen by whoever starts its server.")
        options.check()
        return options

    def _fresh_folder(self, tag: str) -> Path | None:
        if self._folder is None:
            return None
        names = itertools.chain([tag], (f"{tag}_{count}" for count in itertools.count(2)))
        return next(self._folder / name for name in names if not (self._folder / name).exists())
