"""An exported policy's ONNX file, checked against the description inside it."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rpent.errors import BadInput, missing_extra
from rpent.files.jsonfiles import parse_json
from rpent.rl.description import ACTIONS, METADATA_KEY, PolicyDescription, read_description
from skills.models.contract import Contract, as_numbers, fits

Shape = tuple[int | None, ...]
_EXPORT = "Give the policy.onnx that `rpent train` wrote."


def contract_of(about: PolicyDescription) -> Contract:
    shapes = {name: (about.input_size(name),) for name in about.inputs}
    return Contract(str(about.env.robot), shapes, about.env.action.size, about.env.action.kind)


class ExportedPolicy:
    """Runs an exported RL policy with onnxruntime."""

    def __init__(self, path: Path) -> None:
        try:
            content = path.read_bytes()
        except OSError as error:
            raise BadInput(f"Cannot read {path}: {error.strerror}. {_EXPORT}") from error
        self.sha256 = hashlib.sha256(content).hexdigest()
        self._session = _session(content, path)
        text = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
        if text is None:
            raise BadInput(f"{path} does not describe its inputs and outputs. {_EXPORT}")
        self.description = read_description(parse_json(text, path), path)
        self._check(path)
        self.reset()

    def declaration(self) -> dict[str, Any]:
        """What the handshake declares: as for a VLA, with the description as `policy`."""
        about = self.description
        policy = about.model_dump(mode="json")
        return contract_of(about).declaration(
            horizon=1, stateful=bool(about.state), policy=policy, sha256=self.sha256
        )

    def reset(self) -> None:
        self._memory: dict[str, NDArray[np.float32]] = {}

    def predict(self, obs: Any, options: Any = None) -> NDArray[np.float32]:
        """(batch, 1, actions). A recurrent policy remembers each row of the batch until `reset`."""
        given = obs if isinstance(obs, Mapping) else {}
        feed, batch = {}, None
        for name in self.description.inputs:
            wanted, values = (batch, self.description.input_size(name)), as_numbers(given.get(name))
            if values is None or not fits(values.shape, wanted) or not np.isfinite(values).all():
                raise BadInput(f"An observation needs {name}: finite numbers, {_text(wanted)}.")
            feed[name], batch = values.astype(np.float32), len(values)
        for name, (layers, width) in self.description.state.items():
            blank = np.zeros((layers, batch or 0, width), np.float32)
            feed[f"{name}_in"] = memory = self._memory.get(name, blank)
            if memory.shape != blank.shape:
                raise BadInput(f"The batch was {memory.shape[1]}, not {batch}. Call vla.reset.")
        actions, *state = self._session.run(self.description.output_names, feed)
        self._memory = dict(zip(self.description.state, state, strict=True))
        return np.asarray(actions)[:, None]

    def _check(self, path: Path) -> None:
        about = self.description
        inputs = {each.name: _shape(each) for each in self._session.get_inputs()}
        outputs = {each.name: _shape(each) for each in self._session.get_outputs()}
        if set(inputs) != set(about.input_names) or set(about.output_names) - set(outputs):
            raise BadInput(
                f"{path} goes from {list(inputs)} to {list(outputs)}, but its description "
                f"says {about.input_names} to {about.output_names}. Export it again."
            )
        described: dict[str, Shape] = {ACTIONS: (None, about.env.action.size)}
        for name, (layers, width) in about.state.items():
            described[f"{name}_in"] = layers, None, width
        for name in about.inputs:
            described[name] = None, about.input_size(name)
        for name, shape in described.items():
            if not fits(found := (inputs | outputs)[name], shape):
                raise BadInput(
                    f"In {path}, {name} is {_text(found)}, but its description says "
                    f"{_text(shape)}. Export it again."
                )


def _session(content: bytes, path: Path) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise missing_extra("rl", "An exported policy") from error
    settings = onnxruntime.SessionOptions()
    # More threads would only spin, beside the robot's control loop.
    settings.intra_op_num_threads = 1
    try:
        return onnxruntime.InferenceSession(content, settings, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors have no common class
        reason = str(error).rpartition(" : ")[2].strip().removesuffix(".")
        raise BadInput(f"{path} is not an ONNX model that runs ({reason}). {_EXPORT}") from error


def _shape(port: Any) -> Shape:
    return tuple(size if isinstance(size, int) else None for size in port.shape)


def _text(shape: Shape) -> str:
    return f"({', '.join('N' if size is None else str(size) for size in shape)})"
