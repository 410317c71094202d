"""ONNX files like those of `rpent train`, with weights that a test chooses."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from rpent.rl.description import METADATA_KEY

REACH = {
    "task": "reach",
    "robot": "dual_franka",
    "control_period_s": 0.1,
    "max_steps": 60,
    "observations": {"policy": [{"name": "hand_to_target", "shape": [3], "scale": 40}]},
    "action": {"kind": "hand_step", "size": 3, "scale": 0.02},
    "goal": {"low": [0.3, -0.35, -0.1], "high": [0.65, 0.35, 0.55], "tolerance_m": 0.02},
}


def write_policy(path, weights=None, *, memory=False, **changes):
    """A linear policy. With `memory`, its action is the sum of all its outputs so far.

    As it stands, it heads for the target of `REACH`. `changes` replace parts of that.
    """
    weights = np.eye(3) if weights is None else weights
    seen, size = np.shape(weights)
    state = {"h": (1, size)} if memory else {}
    description = {"format_version": 1, "env": REACH | changes, "library": "none", "state": state}
    inputs, outputs = [_port("obs", "N", seen)], [_port("actions", "N", size)]
    nodes = [helper.make_node("MatMul", ["obs", "weights"], ["new" if memory else "actions"])]
    constants = [numpy_helper.from_array(np.float32(weights), "weights")]
    if memory:
        inputs.append(_port("h_in", 1, "N", size))
        outputs.append(_port("h_out", 1, "N", size))
        nodes.append(helper.make_node("Add", ["new", "h_in"], ["h_out"]))
        nodes.append(helper.make_node("Squeeze", ["h_out"], ["actions"], axes=[0]))
    graph = helper.make_graph(nodes, "policy", inputs, outputs, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=8)
    helper.set_model_props(model, {METADATA_KEY: json.dumps(description)})
    onnx.save(model, path)
    return path


def _port(name, *shape):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
