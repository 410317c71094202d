"""Scores an exported policy on fresh episodes, through onnxruntime as a robot would run it."""

from __future__ import annotations

import contextlib
import io
import itertools
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from gymnasium import spaces

from bridges.rl.adapters.contract import group_spaces
from rpent.errors import BadInput
from rpent.files.jsonfiles import read_json
from rpent.rl.description import METADATA_KEY, OBSERVATION, PolicyDescription
from rpent.rl.env import BatchedEnv, Observations
from rpent_apps.training import require_extra
from rpent_apps.training.configs import read_config
from rpent_apps.training.export import export_policy, flatten
from rpent_apps.training.foreign import blaming, opened, task_named
from rpent_apps.training.libraries.base import Setting, make_learner
from rpent_apps.training.runs import (
    CONFIG,
    DESCRIPTION,
    ONNX,
    TrainingRun,
    checkpoints,
    iteration_of,
)
from rpent_apps.training.video import Clips


class Player:
    """Runs an exported ONNX policy on a batch of envs, and keeps its recurrent state."""

    def __init__(self, file: Path, env: BatchedEnv) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        with blaming(BadInput, f"Cannot load {file}"):
            self._session = onnxruntime.InferenceSession(str(file), options)
            text = self._session.get_modelmeta().custom_metadata_map[METADATA_KEY]
            about = PolicyDescription.model_validate_json(text)
        groups, inner = about.inputs[OBSERVATION], env.unwrapped
        self._space = spaces.Dict(list(group_spaces(env, groups).items()))
        needs = sum(map(about.env.size, groups)), about.env.action.size
        has = spaces.flatdim(self._space), spaces.flatdim(inner.single_action_space)
        if needs != has:
            raise BadInput(
                f"{file} has {needs[0]} inputs and {needs[1]} actions, and this task {has[0]} "
                f"and {has[1]}. Play it on {about.env.task}."
            )
        self._names, self._device = about.input_names, inner.device
        shapes = [(layers, inner.num_envs, width) for layers, width in about.state.values()]
        self._state = [np.zeros(shape, np.float32) for shape in shapes]

    def act(self, observations: Observations) -> torch.Tensor:
        inputs = [flatten(observations, self._space).cpu().numpy(), *self._state]
        actions, *self._state = self._session.run(None, dict(zip(self._names, inputs, strict=True)))
        return torch.from_numpy(actions).to(self._device)

    def forget(self, ended: torch.Tensor) -> None:
        for part in self._state:
            part[:, ended.cpu().numpy()] = 0


def score(file: Path, env: BatchedEnv, clips: Clips | None = None) -> dict[str, float]:
    """Means over each env's first episode, so that short ones count no more than long ones: of
    its return, its steps, and at its end of each extra that has a number for each env."""
    player, (observations, _) = Player(file, env), env.reset()
    running = torch.ones(env.unwrapped.num_envs, dtype=torch.bool, device=env.unwrapped.device)
    totals: dict[str, Any] = {"return": 0.0, "steps": 0.0}
    for step in itertools.count():
        if clips and not clips.written:
            clips.film(step)
        elif not running.any():
            break
        observations, reward, terminated, truncated, extras = env.step(player.act(observations))
        ended = terminated | truncated
        player.forget(ended)
        totals["return"] += reward[running].sum()
        totals["steps"] += running.sum()
        for name, values in extras.items():
            if isinstance(values, torch.Tensor) and values.shape == running.shape:
                totals[name] = totals.get(name, 0.0) + values[running & ended].sum()
        running &= ~ended
    return {name: float(total) / len(running) for name, total in totals.items()}


def policy_of(run: TrainingRun, pattern: str | None = None) -> Path:
    """The run's ONNX file, exported from a checkpoint if one is named or is newer."""
    if pattern is None and _is_exported(run.folder):
        return run.folder / ONNX
    checkpoint = run.checkpoint(pattern)
    library, task = run.record.rl_library, task_named(run.record.task)
    require_extra("Exporting a checkpoint", library)
    config = read_config(library, run.folder / CONFIG)
    with (
        opened(task, run.record.num_envs, run.record.seed) as env,
        tempfile.TemporaryDirectory() as scratch,
        contextlib.redirect_stdout(io.StringIO()),
        blaming(BadInput, f"{checkpoint} does not load with {run.folder / CONFIG}"),
    ):
        learner = make_learner(library, env, config, Setting(Path(scratch) / library, 1))
        with contextlib.closing(learner):
            learner.load(checkpoint)
        folder = run.folder / "exported" / checkpoint.stem
        return export_policy(learner.policy(), env, run.record, iteration_of(checkpoint), folder)


def _is_exported(folder: Path) -> bool:
    """Whether the export is up to date. A killed run has none, or an old one if it was resumed."""
    if not ((folder / ONNX).is_file() and (folder / DESCRIPTION).is_file()):
        return False
    exported = read_json(folder / DESCRIPTION).get("iterations") or 0
    return all(iteration_of(saved) <= exported for saved in checkpoints(folder))
