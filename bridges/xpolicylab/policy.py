"""The policy class that XPolicyLab's server calls. An exported `model.py` only sets its folder."""

from __future__ import annotations

import itertools
import os
import re
import signal
import threading
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from bridges import planners
from bridges.xpolicylab.agent import read_agent
from bridges.xpolicylab.attempt import Attempt, Setup
from bridges.xpolicylab.deployment import read_needs, read_settings
from bridges.xpolicylab.services import Services
from bridges.xpolicylab.wire import Action, read_observation, write_action
from rpent.errors import BadInput, Refused
from rpent.registry import load_robot

# How long the last episode may take to write its records when the server ends.
_CLOSING_S = 15.0


class AgentPolicy:
    """The agent as a policy. It has no extra public methods, as XPolicyLab exposes them all."""

    def __init__(self, model_cfg: Mapping[str, Any], folder: Path) -> None:
        """Load the export in `folder`, and refuse a setup that would fail every episode."""
        agent = read_agent(folder / "agent.json")
        self._settings = settings = read_settings(model_cfg, agent.robot)
        robot = load_robot(agent.robot)
        options = agent.robot_options(folder / "checkpoints")
        flags = agent.planner_flags(settings.base_url, settings.max_wall_seconds)
        planners.prepare(flags, robot.get_env_spec(), options, robot.get_toolkit())

        task = re.sub(r"[^\w.-]+", "_", str(settings.task_name or "task"))
        name = f"{task}-{datetime.now():%Y%m%d_%H%M%S}-{os.getpid()}"
        self._traces = (folder / settings.results_dir.expanduser() / name).absolute()
        try:
            self._traces.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(
                f"Cannot make {self._traces}: {error.strerror}. Set results_dir."
            ) from error
        services = Services(options.models(), read_needs(folder / "deploy.toml"), self._traces)
        self._setup = Setup(robot, options, flags, services, settings.max_wall_seconds)
        self._latest: Attempt | None = None
        self._in_episode = False
        self._numbers = itertools.count()
        self._close_with_the_process()

    def reset(self) -> None:
        self._in_episode = False
        if self._latest is not None:
            self._latest.exchange.end()

    def update_obs(self, obs: Mapping[str, Any]) -> None:
        seen = read_observation(obs)
        if self._latest is not None and self._in_episode:
            self._latest.exchange.observe(seen)
            return
        trace = self._traces / f"episode_{next(self._numbers):03d}"
        self._latest = Attempt(self._setup, seen, trace, after=self._latest)
        self._in_episode = True

    def get_action(self) -> list[Action]:
        """One action, or none while the agent thinks or a model loads."""
        if self._latest is None or not self._in_episode:
            raise BadInput("get_action needs an observation. Call update_obs first.")
        targets = self._latest.exchange.take(self._settings.poll_seconds)
        error = self._latest.error
        # A refused key would otherwise silently score every episode as zero.
        if isinstance(error, BadInput) and not isinstance(error, Refused):
            raise error
        return [] if targets is None else [write_action(targets)]

    def update_obs_batch(self, obs_list: Sequence[Mapping[str, Any]]) -> None:
        if len(obs_list) != 1:
            raise BadInput(f"The agent drives one env, not {len(obs_list)}. Set eval_batch: false.")
        self.update_obs(obs_list[0])

    def get_action_batch(self, env_idx_list: Sequence[int] | None = None) -> list[list[Action]]:
        return [self.get_action()]

    def _close(self) -> None:
        self.reset()
        self._setup.services.models.close()
        if self._latest is not None:
            self._latest.wait(_CLOSING_S)

    def _close_with_the_process(self) -> None:
        """Close on SIGTERM or exit, since XPolicyLab never says that the last episode is over."""

        def terminate(*_: object) -> None:
            self._close()
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)

        # atexit would be too late: Python first joins the threads of tools that wait for a step.
        threading._register_atexit(self._close)  # type: ignore[attr-defined]
        on_main_thread = threading.current_thread() is threading.main_thread()
        if on_main_thread and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, terminate)
