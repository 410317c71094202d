"""Builds the network from weight files, strictly, and without running code that they hold."""

from __future__ import annotations

import pickle
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from transformers import PI05Config, PI05ForConditionalGeneration
from transformers.utils import logging

from rpent.errors import BadInput

Weights = dict[str, Any]

# RLinf's heads for reinforcement learning, which take no part in choosing an action.
_TRAINING_ONLY = ("value_head.", "noise_head.")
_PALIGEMMA = "paligemma_with_expert.paligemma."
_VISION = f"{_PALIGEMMA}model.vision_tower.vision_model."
_LANGUAGE = f"{_PALIGEMMA}model.language_model."
_EXPERT = "paligemma_with_expert.gemma_expert.model."
# The one size that cannot be read from a tensor's shape.
_VISION_HEADS = 16


def load_network(files: Sequence[Path], horizon: int) -> Any:
    """The model in float32, on the CPU."""
    weights: Weights = {}
    for path in files:
        part = _read(path)
        if any(name in weights for name in part):
            raise BadInput(f"{path} repeats the weights of a file beside it. Keep only one set.")
        weights |= {name: one for name, one in part.items() if not name.startswith(_TRAINING_ONLY)}
    return network_from(weights, horizon, files[0] if len(files) == 1 else files[0].parent)


def network_from(weights: Weights, horizon: int, where: Path) -> Any:
    try:
        config = _architecture(weights, horizon)
    except KeyError as error:
        raise _not_pi05(where, f"it lacks {error.args[0]}") from error
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    network, report = PI05ForConditionalGeneration.from_pretrained(
        None,
        config=config,
        state_dict=weights,
        dtype=torch.float32,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
    )
    problems = [
        *_some("missing", report["missing_keys"]),
        *_some("unknown", report["unexpected_keys"]),
        *_some("wrongly shaped", (name for name, *_ in report["mismatched_keys"])),
    ]
    if problems:
        raise _not_pi05(where, f"it has {'; '.join(problems)}")
    return network.eval()


def _architecture(weights: Weights, horizon: int) -> Any:
    """The config that these weights fit. The checkpoints carry none that transformers can read."""
    # The embedding is tied to the head, and safetensors keeps only one of the two.
    head = f"{_PALIGEMMA}lm_head.weight"
    vocabulary, _ = weights[head if head in weights else f"{_LANGUAGE}embed_tokens.weight"].shape
    width, _, patch, _ = weights[f"{_VISION}embeddings.patch_embedding.weight"].shape
    vision = {
        "model_type": "siglip_vision_model",
        "hidden_size": width,
        "intermediate_size": len(weights[f"{_VISION}encoder.layers.0.mlp.fc1.weight"]),
        "num_hidden_layers": _depth(weights, f"{_VISION}encoder."),
        "num_attention_heads": _VISION_HEADS,
        "patch_size": patch,
        "image_size": 224,
        "vision_use_head": False,
    }
    # Each layer of the expert attends to its own layer of the language model.
    depth = max(_depth(weights, _LANGUAGE), _depth(weights, _EXPERT))
    language = _gemma(weights, _LANGUAGE, depth) | {"vocab_size": vocabulary}
    return PI05Config(
        vlm_config={
            "model_type": "paligemma",
            "text_config": language,
            "vision_config": vision,
            "projection_dim": language["hidden_size"],
            "image_token_id": vocabulary,
        },
        dit_config=_gemma(weights, _EXPERT, depth),
        chunk_size=horizon,
        max_action_dim=len(weights["action_out_proj.weight"]),
    )


def _gemma(weights: Weights, prefix: str, depth: int) -> dict[str, Any]:
    head, width = weights[f"{prefix}layers.0.self_attn.k_proj.weight"].shape
    return {
        "model_type": "gemma",
        "hidden_size": width,
        "intermediate_size": len(weights[f"{prefix}layers.0.mlp.up_proj.weight"]),
        "num_hidden_layers": depth,
        "num_attention_heads": len(weights[f"{prefix}layers.0.self_attn.q_proj.weight"]) // head,
        "num_key_value_heads": 1,
        "head_dim": head,
    }


def _depth(weights: Weights, prefix: str) -> int:
    layers = (re.match(rf"{re.escape(prefix)}layers\.(\d+)\.", name) for name in weights)
    return 1 + max((int(layer[1]) for layer in layers if layer), default=0)


def _read(path: Path) -> Weights:
    try:
        if path.suffix == ".safetensors":
            weights = load_file(path)
        else:
            weights = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError as error:
        raise BadInput(
            f"{path} is damaged, or holds more than tensors and could run code, so it is not "
            "loaded. Download it again, or save the bare state dict."
        ) from error
    except (OSError, EOFError, RuntimeError, SafetensorError) as error:
        raise BadInput(f"Cannot read {path}: {error}. Download it again.") from error
    if not isinstance(weights, dict) or not all(map(torch.is_tensor, weights.values())):
        raise BadInput(f"{path} does not map names to tensors. Save the bare state dict.")
    return weights


def _some(what: str, names: Iterable[str]) -> list[str]:
    found = sorted(names)
    return [f"{len(found)} {what} weights, such as {found[0]}"] if found else []


def _not_pi05(where: Path, why: str) -> BadInput:
    return BadInput(
        f"{where} is not a whole Pi0.5 checkpoint: {why}. Give one saved by openpi or RLinf in "
        "PyTorch. Any other openpi policy can be served by openpi: --vla-endpoint ws://HOST:PORT."
    )
