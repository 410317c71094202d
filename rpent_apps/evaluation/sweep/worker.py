"""A sweep's worker process. It runs one episode after another, with its env and models kept warm.

Requests come pickled on standard input, from the process that started it. Each is answered on
standard output with a line of JSON: null, or the error that kept the episode from running.
Meanwhile it writes a space every second as a heartbeat.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import logging
import os
import pickle
import queue
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any, BinaryIO

from bridges.runner import run_episode
from rpent.episode.env_process import load_task, start_env
from rpent.episode.models import Models
from rpent.errors import RpentError
from rpent.heap import importing, reuse_freed_memory
from rpent.records.run import Run
from rpent.registry import load_robot
from rpent.rpc.client import RpcClient
from rpent.rpc.service import Service
from rpent.spec import EnvSpec, RobotOptions
from rpent_apps.evaluation.diagnosis import Diagnoses

# How long a worker whose sweep has ended may take to stop its robot and its planner.
GRACE_S = 8.0
_PULSE_EVERY_S = 1.0


class WarmEnv:
    """An env process that is kept running between episodes, to save its start-up time."""

    def __init__(self, spec: EnvSpec, log: Path) -> None:
        self._spec = spec
        self._log = log
        self._service: Service | None = None

    def load(self, options: RobotOptions) -> RpcClient:
        """Load this episode's task. A process that cannot `env.load` it is restarted."""
        if self._service is not None:
            with contextlib.suppress(RpentError):
                env = self._service.connect()
                env.handshake()
                load_task(env, options)
                return env
            self.stop()
        self._service = start_env(self._spec, options, self._log)
        # Import now, so that these seconds are not counted in the first episode's time.
        with importing():
            importlib.import_module("bridges.planners.context")
        return self._service.connect()

    def stop(self) -> None:
        if self._service is not None:
            self._service.stop()
            self._service = None


def main(robot_name: str, log: str) -> None:
    # Move both pipes off the standard streams, so that no planner or child process uses them.
    pipe, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, requests), daemon=True).start()
    threading.Thread(target=_pulse, args=(replies,), daemon=True).start()
    reuse_freed_memory()
    robot = load_robot(robot_name)
    env = WarmEnv(robot.get_env_spec(), Path(log))
    models: Models | None = None
    diagnoses = Diagnoses(robot.get_env_spec())
    while request := requests.get():
        options, flags, folder, sweep = request
        problem = None
        try:
            models = models or Models(options.models(), Path(log).parent, f"{Path(log).stem}_")
            outcome = run_episode(
                robot, options, flags, folder, env=env.load(options), models=models, sweep=sweep
            )
            if outcome.run.error:
                env.stop()
            else:
                _diagnose(diagnoses, outcome.run, options)
        except RpentError as error:
            problem = str(error)
            env.stop()
        with contextlib.suppress(BrokenPipeError):
            replies.write(f"{json.dumps(problem)}\n".encode())
    env.stop()
    diagnoses.close()
    if models is not None:
        models.close()


def _diagnose(diagnoses: Diagnoses, run: Run, options: RobotOptions) -> None:
    """The episode is scored already, so a replay that fails must not have it run again."""
    try:
        if diagnoses.wanted(run) and run.last("planner").get("ending") != "interrupted":
            diagnoses.write(run, options.env_python)
    except RpentError:
        logging.exception("%s was not diagnosed", run.tag)


def _listen(pipe: BinaryIO, requests: queue.SimpleQueue[Any]) -> None:
    """Queue the incoming requests. When the sweep's pipe closes, end this process."""
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            requests.put(pickle.load(pipe))
    requests.put(None)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_S)
    os.killpg(0, signal.SIGKILL)


def _pulse(replies: BinaryIO) -> None:
    with contextlib.suppress(BrokenPipeError):
        while True:
            replies.write(b" ")
            time.sleep(_PULSE_EVERY_S)


if __name__ == "__main__":
    main(*sys.argv[1:])
