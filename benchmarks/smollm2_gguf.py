"""Writes SmolLM2-135M-Instruct as a GGUF file for llama.cpp, with a chat template that has tools.

    pip install -e ".[models]" gguf
    python -m benchmarks.smollm2_gguf smollm2.gguf

The model's own template has no place for tools, so llama.cpp would never show them to it.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# ChatML, with calls in the form that llama.cpp parses. The tools come first, so that every episode
# finds them in the server's cache.
TEMPLATE = r"""
{{- '<|im_start|>system\n' }}
{%- if tools %}
  {{- 'You have these tools:\n' }}
  {%- for tool in tools %}{{ tool.function | tojson }}{{ '\n' }}{% endfor %}
  {{- 'Call one like this:\n<tool_call>\n{"name": "NAME", "arguments": {}}\n</tool_call>\n\n' }}
{%- endif %}
{%- if messages[0].role == 'system' %}{{ messages[0].content }}{% endif %}
{{- '<|im_end|>\n' }}
{%- for message in (messages[1:] if messages[0].role == 'system' else messages) %}
  {{- '<|im_start|>' + ('assistant' if message.role == 'assistant' else 'user') + '\n' }}
  {%- if message.content %}{{ message.content }}{% endif %}
  {%- for call in message.tool_calls or [] %}
    {{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' }}
    {{- call.function.arguments | tojson }}{{ '}\n</tool_call>' }}
  {%- endfor %}
  {{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}
""".strip()


def add_shape(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {each["content"] for each in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if each in special else gguf.TokenType.NORMAL for each in tokens]
    )
    vocab = gguf.SpecialVocab(folder, load_merges=True)
    vocab.chat_template = TEMPLATE
    vocab.add_to_gguf(writer)


def add_weights(writer: gguf.GGUFWriter, folder: Path, config: dict) -> None:
    """Matrices at 8 bits. llama.cpp rotates neighbouring rows of a head, not its two halves."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, tensor in load_file(folder / "model.safetensors").items():
        values = tensor.float().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            rows = np.arange(len(values)).reshape(-1, 2, half).swapaxes(1, 2)
            values = values[rows.ravel()]
        kind = gguf.GGMLQuantizationType["Q8_0" if values.ndim == 2 else "F32"]
        name = names.get_name(name, try_suffixes=[".weight"])
        writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)


if __name__ == "__main__":
    source = Path(snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"]))
    settings = json.loads((source / "config.json").read_bytes())
    output = gguf.GGUFWriter(sys.argv[1], "llama")
    add_shape(output, settings)
    add_tokenizer(output, source)
    add_weights(output, source, settings)
    output.write_header_to_file()
    output.write_kv_data_to_file()
    output.write_tensors_to_file()
    output.close()
