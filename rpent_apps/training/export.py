"""Writes a trained policy as ONNX and TorchScript, which need nothing of its library."""

from __future__ import annotations

import io
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from gymnasium import spaces

from bridges.rl.adapters.contract import group_spaces
from rpent.errors import BadInput
from rpent.files.jsonfiles import write_whole
from rpent.rl.description import ACTIONS, METADATA_KEY, OBSERVATION, PolicyDescription, describe_env
from rpent.rl.env import BatchedEnv
from rpent_apps.training.foreign import blaming
from rpent_apps.training.libraries.base import Policy
from rpent_apps.training.runs import DESCRIPTION, ONNX, TORCHSCRIPT, Record

_OPSET = 18


class _Exported(torch.nn.Module):  # type: ignore[misc]
    """A policy that takes one flat observation, and splits it into the groups that it expects."""

    def __init__(self, policy: Policy, space: spaces.Dict) -> None:
        super().__init__()
        self.parts = torch.nn.ModuleList(policy.modules)
        self._act, self._space = policy.act, space

    def forward(self, obs: torch.Tensor, *state: torch.Tensor) -> Any:
        actions, after = self._act(_unflatten(obs, self._space), state)
        return (actions, *after) if state else actions


def check_exportable(env: BatchedEnv, task: str) -> None:
    """Raise before training if the env's policy could not be exported afterwards."""
    actions = env.unwrapped.single_action_space
    if not isinstance(actions, spaces.Box):
        raise BadInput(f"{task} has the actions {actions}. Only those of a Box can be exported.")
    with blaming(BadInput, f"The env of {task} cannot be described"):
        describe_env(env, task)


def export_policy(
    policy: Policy, env: BatchedEnv, record: Record, iterations: int, folder: Path
) -> Path:
    """Write the ONNX and TorchScript files and the description. Returns the ONNX file."""
    about = PolicyDescription(
        env=describe_env(env, record.task),
        library=record.rl_library,
        iterations=iterations,
        inputs={OBSERVATION: list(policy.groups)},
        state=dict(policy.state),
    )
    space = spaces.Dict(list(group_spaces(env, policy.groups).items()))
    module = _Exported(policy, space).eval().requires_grad_(False)
    memory = [torch.zeros(layers, 2, width) for layers, width in about.state.values()]
    example = (torch.zeros(2, spaces.flatdim(space)), *memory)
    # torch warns that tracing is old, and about each size that it turns into a constant.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        script, graph = _torchscript(module, example, about), _onnx(module, example, about)
    write_whole(folder / TORCHSCRIPT, script)
    write_whole(folder / DESCRIPTION, about.model_dump_json(indent=2) + "\n")
    write_whole(folder / ONNX, graph)
    return folder / ONNX


def _torchscript(module: _Exported, example: tuple[Any, ...], about: PolicyDescription) -> bytes:
    file, traced = io.BytesIO(), torch.jit.trace(module, example, check_trace=False)
    # Freezing leaves out the weights that no action depends on, such as a critic's.
    torch.jit.save(torch.jit.freeze(traced), file, {DESCRIPTION: about.model_dump_json()})
    return file.getvalue()


def _onnx(module: _Exported, example: tuple[Any, ...], about: PolicyDescription) -> bytes:
    file, names = io.BytesIO(), [*about.input_names, *about.output_names]
    torch.onnx.export(
        module,
        example,
        file,
        input_names=about.input_names,
        output_names=about.output_names,
        dynamic_axes={
            name: {0 if name in (OBSERVATION, ACTIONS) else 1: "batch"} for name in names
        },
        opset_version=_OPSET,
        dynamo=False,
    )
    graph = onnx.load_from_string(file.getvalue())
    onnx.helper.set_model_props(graph, {METADATA_KEY: about.model_dump_json()})
    return bytes(graph.SerializeToString())


def _unflatten(rows: torch.Tensor, space: spaces.Space) -> Any:
    if isinstance(space, spaces.Dict):
        pieces = rows.split([spaces.flatdim(part) for part in space.values()], dim=1)
        return {
            key: _unflatten(piece, space[key]) for key, piece in zip(space, pieces, strict=True)
        }
    shaped = rows.reshape(-1, *space.shape)
    return shaped.to(torch.uint8) if space.dtype == np.uint8 else shaped


def flatten(observations: Any, space: spaces.Space) -> torch.Tensor:
    """Flatten and concatenate an env's observations into the input of an exported policy."""
    if isinstance(space, spaces.Dict):
        return torch.cat([flatten(observations[key], part) for key, part in space.items()], dim=1)
    return observations.reshape(-1, math.prod(space.shape)).float()
