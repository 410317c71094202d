"""A tiny random Pi0.5 checkpoint in openpi's format, and observations for it.

`make openpi-parity` shows that openpi's own strict loader takes these names and shapes.
"""

import contextlib
import io
import json

import numpy as np
import sentencepiece
from safetensors.numpy import save_file
from scipy.spatial.transform import Rotation

from tests.support.processes import started

VOCABULARY, VISION, WIDTH, MLP, HEADS, HEAD, DEPTH = 300, 32, 64, 128, 8, 16, 4
PALIGEMMA = "paligemma_with_expert.paligemma"
EXPERT = "paligemma_with_expert.gemma_expert"
REPO_IDS = {"libero": "physical-intelligence/libero", "dual_franka": "lab/desk"}
INSTRUCTION = "pick up the tomato sauce"

# Each hand stays within about a centimetre and a few degrees of where it is, and may open or close.
_NEAR = np.array([0, 0, 0, 1, 0, 0, 0, 1, 0, 0] * 2), np.array(([0.003] * 3 + [0.01] * 6 + [1]) * 2)
RANGES = {
    "libero": (np.array([-0.4, -0.3, -0.5, -0.05, -0.04, -0.06, -1]), np.linspace(0.1, 1, 7) / 2),
    "dual_franka": (_NEAR[0] - _NEAR[1], _NEAR[0] + _NEAR[1]),
}
# The last action of the chunk for `observation(embodiment, size=(480, 640))` and `noise(horizon)`.
LAST_ACTION_FROM_OPENPI = {
    "libero": [-0.28637, -0.65278, 0.14777, -0.03587, 0.35153, 0.62341, 0.67442],
    "dual_franka": [
        *(0.31107, 0.34198, 0.49049, -0.67642, -0.02817, -0.73598, -0.64505, 0.50496, 0.57352),
        -1.86097,
        *(0.5053, 0.5468, 0.50064, 0.36952, 0.23715, 0.89845, -0.79484, -0.42017, 0.43781),
        -1.86777,
    ],
}


def _linear(name, outputs, inputs):
    return {f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs,)}


def _layer_norm(name):
    return {f"{name}.weight": (VISION,), f"{name}.bias": (VISION,)}


def _siglip(at):
    shapes = _layer_norm(f"{at}.post_layernorm") | {
        f"{at}.embeddings.patch_embedding.weight": (VISION, 3, 14, 14),
        f"{at}.embeddings.patch_embedding.bias": (VISION,),
        f"{at}.embeddings.position_embedding.weight": (256, VISION),
    }
    for layer in (f"{at}.encoder.layers.{index}" for index in range(2)):
        shapes |= _layer_norm(f"{layer}.layer_norm1") | _layer_norm(f"{layer}.layer_norm2")
        shapes |= _linear(f"{layer}.mlp.fc1", MLP, VISION) | _linear(
            f"{layer}.mlp.fc2", VISION, MLP
        )
        for name in ("q", "k", "v", "out"):
            shapes |= _linear(f"{layer}.self_attn.{name}_proj", VISION, VISION)
    return shapes


def _gemma(at, norm):
    shapes = norm(f"{at}.norm")
    for layer in (f"{at}.layers.{index}" for index in range(DEPTH)):
        shapes |= norm(f"{layer}.input_layernorm") | norm(f"{layer}.post_attention_layernorm")
        shapes |= {
            f"{layer}.self_attn.q_proj.weight": (HEADS * HEAD, WIDTH),
            f"{layer}.self_attn.k_proj.weight": (HEAD, WIDTH),
            f"{layer}.self_attn.v_proj.weight": (HEAD, WIDTH),
            f"{layer}.self_attn.o_proj.weight": (WIDTH, HEADS * HEAD),
            f"{layer}.mlp.gate_proj.weight": (MLP, WIDTH),
            f"{layer}.mlp.up_proj.weight": (MLP, WIDTH),
            f"{layer}.mlp.down_proj.weight": (WIDTH, MLP),
        }
    return shapes


def weights():
    """Large enough that every input visibly changes the actions."""
    shapes = {
        **_siglip(f"{PALIGEMMA}.model.vision_tower.vision_model"),
        **_linear(f"{PALIGEMMA}.model.multi_modal_projector.linear", WIDTH, VISION),
        **_gemma(f"{PALIGEMMA}.model.language_model", lambda name: {f"{name}.weight": (WIDTH,)}),
        **_gemma(f"{EXPERT}.model", lambda name: _linear(f"{name}.dense", 3 * WIDTH, WIDTH)),
        f"{PALIGEMMA}.lm_head.weight": (VOCABULARY, WIDTH),
        f"{EXPERT}.lm_head.weight": (VOCABULARY, WIDTH),
        **_linear("action_in_proj", WIDTH, 32),
        **_linear("action_out_proj", 32, WIDTH),
        **_linear("time_mlp_in", WIDTH, WIDTH),
        **_linear("time_mlp_out", WIDTH, WIDTH),
    }
    random = np.random.default_rng(0)
    spread = {name: np.prod(shape[1:] or 4) ** -0.5 for name, shape in shapes.items()}
    return {name: random.normal(0, spread[name], shapes[name]).astype("f4") for name in shapes}


def write_tokenizer(path, size=VOCABULARY):
    """It stands in for PaliGemma's, and like that one it keeps a newline as a token."""
    model = io.BytesIO()
    sentences = [INSTRUCTION, "hand the green bowl to the left arm and put it in the basket"]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences),
        model_writer=model,
        model_type="bpe",
        vocab_size=size,
        byte_fallback=True,
        user_defined_symbols=["\n"],
        normalization_rule_name="identity",
        add_dummy_prefix=False,
        minloglevel=2,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.getvalue())


def write_statistics(folder, embodiment):
    def entry(low, high):
        columns = {"mean": (low + high) / 2, "std": (high - low) / 4, "q01": low, "q99": high}
        return {name: np.pad(one, (0, 32 - len(one))).tolist() for name, one in columns.items()}

    statistics = {"state": entry(-np.ones(20), np.ones(20)), "actions": entry(*RANGES[embodiment])}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "norm_stats.json").write_text(json.dumps({"norm_stats": statistics}, indent=2))
    return folder / "norm_stats.json"


def openpi_checkpoint(folder, embodiment="libero"):
    write_statistics(folder / "assets" / REPO_IDS[embodiment], embodiment)
    write_tokenizer(folder / "paligemma_tokenizer.model")
    save_file(weights(), folder / "model.safetensors")
    return folder


def rlinf_checkpoint(folder, embodiment="dual_franka"):
    """As a training run leaves it: pickled, with both tied weights and a value head."""
    import torch

    write_statistics(folder / REPO_IDS[embodiment], embodiment)
    write_tokenizer(folder / "paligemma_tokenizer.model")
    tensors = {name: torch.from_numpy(one) for name, one in weights().items()}
    embedding = f"{PALIGEMMA}.model.language_model.embed_tokens.weight"
    tensors[embedding] = tensors[f"{PALIGEMMA}.lm_head.weight"]
    tensors["value_head.mlp.0.weight"] = torch.ones(8, WIDTH)
    (folder / "actor/model_state_dict").mkdir(parents=True)
    torch.save(tensors, folder / "actor/model_state_dict/full_weights.pt")
    return folder


def observation(embodiment, seed=0, size=(256, 256), instruction=INSTRUCTION):
    """One moment, with no batch axis. Each image is noise around a colour of its own."""
    random = np.random.default_rng(seed)
    images = random.integers(128, size=(3, *size, 3)) + random.integers(128, size=(3, 1, 1, 3))
    images = images.astype(np.uint8)
    if embodiment == "libero":
        seen = {"wrist_images": images[1], "states": random.normal(size=8).astype("f4")}
    else:
        turns = Rotation.from_rotvec(random.normal(size=(2, 3))).as_matrix()
        hands = np.hstack([random.uniform(0.2, 0.6, (2, 3)), turns[:, :, 0], turns[:, :, 1]])
        seen = {"extra_view_images": images[1:], "states": np.float32([0.08, 0.02, *hands.flat])}
    return {"main_images": images[0], **seen, "task_descriptions": instruction}


def batch(*observations):
    together = {key: [one[key] for one in observations] for key in observations[0]}
    return {
        key: values if key == "task_descriptions" else np.stack(values)
        for key, values in together.items()
    }


def noise(horizon, seed=0):
    return np.random.default_rng(seed).standard_normal((horizon, 32)).astype("f4")


@contextlib.contextmanager
def pi05_server(*flags, **variables):
    """The address of a running `rpent model pi05`."""
    with started("model", "pi05", *flags, **variables) as process:
        ready = json.loads(process.stdout.readline() or "{}")
        assert ready.get("event") == "transport_ready", (ready, process.stderr.read())
        yield f"{ready['kind']}://{ready['host']}:{ready['port']}"
