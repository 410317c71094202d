"""SigLIP, which maps pictures and texts to vectors that lie close when they mean the same."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from transformers import AutoTokenizer, SiglipModel
from transformers.utils import logging

from skills.models.pretrained import DEVICE, Checkpoint


class Siglip:
    """A checkpoint of SigLIP or of fixed-resolution SigLIP 2. Its vectors have length 1."""

    def __init__(self, source: str) -> None:
        checkpoint = Checkpoint(source, ("siglip",))
        # Its config names two tokens that it never uses, and transformers warns of them.
        logging.set_verbosity_error()
        # A CPU without instructions for bfloat16 is several times slower at it.
        halved = DEVICE == "cuda" or torch.ops.mkldnn._is_mkldnn_bf16_supported()
        self._model = checkpoint.model(SiglipModel, torch.bfloat16 if halved else torch.float32)
        self._tokenizer = checkpoint.part(AutoTokenizer)
        self.of_text = functools.lru_cache(4096)(self._of_text)

    def of_pictures(self, pictures: Sequence[NDArray[np.uint8]]) -> NDArray[np.float32]:
        size = (self._model.config.vision_config.image_size,) * 2
        resized = [
            Image.fromarray(each).resize(size, Image.Resampling.BICUBIC) for each in pictures
        ]
        pixels = torch.tensor(np.array(resized), device=DEVICE).permute(0, 3, 1, 2) / 127.5 - 1
        return _vectors(self._model.get_image_features, pixel_values=pixels.to(self._model.dtype))

    def _of_text(self, text: str) -> NDArray[np.float32]:
        length = self._model.config.text_config.max_position_embeddings
        tokens = self._tokenizer(
            text.lower(), padding="max_length", max_length=length, truncation=True
        )["input_ids"]
        ids = torch.tensor([tokens], device=DEVICE)
        return np.asarray(_vectors(self._model.get_text_features, input_ids=ids)[0])


def _vectors(encode: Callable[..., Any], **inputs: Any) -> NDArray[np.float32]:
    with torch.inference_mode():
        pooled = encode(**inputs).pooler_output.float()
    return np.asarray(torch.nn.functional.normalize(pooled, dim=-1).cpu().numpy())
