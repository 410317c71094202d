"""Molmo2 on transformers."""

from __future__ import annotations

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from PIL import Image

from skills.models.pretrained import DEVICE, Checkpoint

# Enough for about ten points.
_MAX_NEW_TOKENS = 128


class Molmo:
    """A loaded Molmo2 checkpoint that answers a prompt about an image."""

    def __init__(self, source: str) -> None:
        checkpoint = Checkpoint(source, ("molmo2",))
        self._processor = checkpoint.part(transformers.Molmo2Processor)
        self._model = checkpoint.model(transformers.Molmo2ForConditionalGeneration, torch.bfloat16)

    def answer(self, rgb: NDArray[np.uint8], question: str) -> str:
        content = [
            {"type": "text", "text": question},
            {"type": "image", "image": Image.fromarray(rgb)},
        ]
        inputs = self._processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        ).to(DEVICE, torch.bfloat16)
        tokens = self._model.generate(**inputs, max_new_tokens=_MAX_NEW_TOKENS, do_sample=False)
        written = tokens[0, inputs["input_ids"].shape[1] :]
        return str(self._processor.decode(written, skip_special_tokens=True)).strip()
