"""Tiny random checkpoints of SAM 3 and Molmo2, laid out as the published ones are.

`python tests/support/tiny_vision.py sam3|molmo FOLDER` writes one. Molmo needs torchvision.
"""

import string
import sys

ANSWER = '<points coords="1 1 253 462">bbq sauce</points>'
"""What the tiny Molmo is biased to write: the sauce in the demo scene."""
SIDE = 112


def sam3(folder):
    import torch
    import transformers

    small = {"hidden_size": 32, "num_attention_heads": 2}
    layer = small | {"intermediate_size": 32, "num_layers": 1}
    backbone = small | {
        "model_type": "sam3_vit_model",
        "intermediate_size": 32,
        "num_hidden_layers": 2,
        "global_attn_indexes": [1],
        "window_size": 4,
        "image_size": SIDE,
        "pretrain_image_size": SIDE // 2,
    }
    vision = {
        "model_type": "sam3_vision_model",
        "backbone_config": backbone,
        "fpn_hidden_size": 32,
        "backbone_feature_sizes": [[32, 32], [16, 16], [8, 8]],
    }
    letters = [*string.ascii_lowercase, *(f"{letter}</w>" for letter in string.ascii_lowercase)]
    words = [*letters, "<|startoftext|>", "<|endoftext|>"]
    text = small | {
        "model_type": "clip_text_model",
        "vocab_size": len(words),
        "bos_token_id": len(words) - 2,
        "eos_token_id": len(words) - 1,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "max_position_embeddings": 32,
    }
    config = transformers.Sam3VideoConfig(
        detector_config={
            "model_type": "sam3",
            "vision_config": vision,
            "text_config": text,
            "geometry_encoder_config": layer,
            "detr_encoder_config": layer,
            "detr_decoder_config": layer | {"num_queries": 12},
            "mask_decoder_config": small,
        },
        tracker_config={
            "model_type": "sam3_tracker_video",
            "image_size": SIDE,
            "vision_config": vision,
            "prompt_encoder_config": {"hidden_size": 32, "image_size": SIDE},
            "mask_decoder_config": small | {"mlp_dim": 32, "iou_head_hidden_dim": 32},
            "memory_attention_num_layers": 1,
            "memory_fuser_num_layers": 1,
        },
    )
    torch.manual_seed(0)
    model = transformers.Sam3VideoModel(config)
    # As first initialised, its output hardly depends on its input.
    for weights in model.parameters():
        if weights.ndim > 1:
            torch.nn.init.normal_(weights, std=weights[0].numel() ** -0.5)
    # By default, transformers would write the tracker's prefix twice, and not read it back.
    model.save_pretrained(folder, save_original_format=False)
    vocabulary = {word: number for number, word in enumerate(words)}
    transformers.CLIPTokenizer(vocab=vocabulary, merges=[]).save_pretrained(folder)


def molmo(folder):
    import tokenizers
    import torch
    import transformers

    special = "<|im_end|> <|image|> <|video|> <im_patch> <im_col> <im_start> <im_end> <im_low>"
    special = [*special.split(), "<low_res_im_start>", "<frame_start>", "<frame_end>"]
    words = ["?", ANSWER, "Point", "to", "the", *special]
    ids = {word: number for number, word in enumerate(words)}
    splitter = tokenizers.Tokenizer(tokenizers.models.WordLevel(ids, "?"))
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=splitter, eos_token=special[0], extra_special_tokens=special[1:]
    )
    template = (
        "{% for part in messages[0].content|sort(attribute='type') %}"
        "{{ part.text or '<|image|>' }}{% endfor %}"
    )
    size = {"height": SIDE, "width": SIDE}
    transformers.Molmo2Processor(
        transformers.Molmo2ImageProcessor(size=size, max_crops=2, overlap_margins=[1, 1]),
        transformers.Molmo2VideoProcessor(size=size),
        tokenizer,
        chat_template=template,
    ).save_pretrained(folder)

    small = {"hidden_size": 32, "intermediate_size": 32, "head_dim": 16}
    small |= {"num_attention_heads": 2, "num_key_value_heads": 2}
    config = transformers.Molmo2Config(
        vision_config=small | {"num_hidden_layers": 2, "image_size": [SIDE, SIDE]},
        adapter_config=small | {"vision_feature_layer": [1, 0], "text_hidden_size": 32},
        text_config=small | {"num_hidden_layers": 1, "vocab_size": len(words)},
        image_start_token_id=ids["<im_start>"],
        low_res_image_start_token_id=ids["<low_res_im_start>"],
        image_end_token_id=ids["<im_end>"],
        image_patch_id=ids["<im_patch>"],
        frame_start_token_id=ids["<frame_start>"],
        frame_end_token_id=ids["<frame_end>"],
    )
    torch.manual_seed(0)
    model = transformers.Molmo2ForConditionalGeneration(config)
    answer, end = ids[ANSWER], ids[special[0]]
    model.generation_config = transformers.GenerationConfig(
        eos_token_id=end, pad_token_id=end, sequence_bias=[[[answer], 50.0], [[answer, end], 99.0]]
    )
    model.save_pretrained(folder)


if __name__ == "__main__":
    {"sam3": sam3, "molmo": molmo}[sys.argv[1]](sys.argv[2])
