"""Serves a tiny checkpoint with openpi's own loader, model and server. Runs in `.venvs/openpi`.

Usage: `openpi_server.py CONFIG_NAME CHECKPOINT REPO_ID PORT SHAPES_FILE`. It first writes the
tensor shapes of the full-size model to SHAPES_FILE. It departs from stock openpi in three ways:
the model is tiny, it stays in float32, and a request may bring its `noise`.
"""

import dataclasses
import importlib.util
import json
import sys
from pathlib import Path

import torch
from openpi.models_pytorch import gemma_pytorch, pi0_pytorch
from openpi.policies.policy_config import create_trained_policy
from openpi.serving.websocket_policy_server import WebsocketPolicyServer
from openpi.training import config as configs

VOCABULARY = 300


def training_config(name):
    if name == "pi05_libero":
        return configs.get_config(name)
    # The dual Franka's transforms are RLinf's. Its package roots would bring in Ray, so they are
    # registered without being run.
    for package in ("rlinf", "rlinf.models"):
        sys.modules[package] = importlib.util.module_from_spec(importlib.util.find_spec(package))
    from rlinf.models.embodiment.openpi.dataconfig import get_openpi_config

    return get_openpi_config(name)


def shrink():
    """openpi's `dummy` variant leaves the vision tower and the vocabulary at full size."""
    paligemma = gemma_pytorch.PaliGemmaForConditionalGeneration
    expert = gemma_pytorch.GemmaForCausalLM

    def small_paligemma(config):
        config.text_config.vocab_size = VOCABULARY
        config.vision_config.update(
            {"hidden_size": 32, "intermediate_size": 128, "num_hidden_layers": 2}
            | {"projection_dim": config.text_config.hidden_size}
        )
        return paligemma(config)

    def small_expert(config):
        config.vocab_size = VOCABULARY
        return expert(config)

    gemma_pytorch.PaliGemmaForConditionalGeneration = small_paligemma
    gemma_pytorch.GemmaForCausalLM = small_expert
    backbone = gemma_pytorch.PaliGemmaWithExpertModel
    backbone.to_bfloat16_for_selected_params = lambda model, precision: model.float()


class WithGivenNoise:
    def __init__(self, policy):
        self.policy = policy

    def infer(self, request):
        noise = request.pop("noise", None)
        return self.policy.infer(request, noise=None if noise is None else noise.copy())


def main(name, checkpoint, repo_id, port, shapes_file):
    config = training_config(name)
    with torch.device("meta"):
        whole = pi0_pytorch.PI0Pytorch(config.model).state_dict()
    Path(shapes_file).write_text(json.dumps({key: list(one.shape) for key, one in whole.items()}))

    shrink()
    tiny = dataclasses.replace(
        config.model, paligemma_variant="dummy", action_expert_variant="dummy"
    )
    data = dataclasses.replace(config.data, repo_id=repo_id)
    policy = create_trained_policy(
        dataclasses.replace(config, model=tiny, data=data),
        checkpoint,
        sample_kwargs={"num_steps": 5},
    )
    server = WebsocketPolicyServer(WithGivenNoise(policy), "127.0.0.1", int(port), policy.metadata)
    server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
