"""Pixels and tokens, exactly as openpi prepares them in training."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image
from sentencepiece import SentencePieceProcessor

from rpent.errors import BadInput
from skills.models.pi05.embodiments import Array

MAX_TOKENS = 200


def pixels(image: Array, side: int) -> Array:
    """(3, side, side) in [-1, 1]: the image scaled to fit, in the middle of a black square."""
    height, width, _ = image.shape
    shrink = max(width / side, height / side)
    # Rounding down, even from 223.99999, is what the model was trained on.
    size = max(1, int(width / shrink)), max(1, int(height / shrink))
    square = Image.new("RGB", (side, side))
    scaled = Image.fromarray(image).resize(size, Image.Resampling.BILINEAR)
    square.paste(scaled, ((side - size[0]) // 2, (side - size[1]) // 2))
    return np.asarray(square, np.float32).transpose(2, 0, 1) / 255 * 2 - 1


class Tokenizer:
    """PaliGemma's tokenizer. transformers' own adds a "Task: ..." that training never had."""

    def __init__(self, path: Path) -> None:
        try:
            self._pieces = SentencePieceProcessor(model_file=str(path))
        except (OSError, RuntimeError) as error:
            raise BadInput(f"{path} is not a SentencePiece model. Download it again.") from error

    def __len__(self) -> int:
        return len(self._pieces)

    def __call__(self, instruction: str) -> list[int]:
        text = instruction.strip().replace("_", " ").replace("\n", " ")
        tokens: list[int] = self._pieces.encode(text, add_bos=True) + self._pieces.encode("\n")
        if len(tokens) > MAX_TOKENS:
            raise BadInput(
                f"The instruction is {len(tokens)} tokens long, and Pi0.5 reads {MAX_TOKENS}. "
                "Shorten it."
            )
        return tokens
