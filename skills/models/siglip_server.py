"""Serves SigLIP as `siglip.embed`."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from rpent.errors import BadInput
from rpent.rpc.program import Backend
from skills.models.download import downloaded
from skills.models.vision import SIGLIP, serve


def _load(checkpoint: str) -> Backend:
    from skills.models.siglip_model import Siglip

    model = Siglip(downloaded(checkpoint, "--siglip-model-path"))

    def embed(pictures: list[NDArray[np.uint8]], texts: list[str]) -> NDArray[np.float32]:
        if any(np.shape(each)[2:] != (3,) or each.dtype != np.uint8 for each in pictures):
            raise BadInput("Each picture must be an array of bytes with the shape (H, W, 3).")
        seen = list(model.of_pictures(pictures)) if pictures else []
        return np.array([*seen, *(model.of_text(str(text)) for text in texts)])

    return SIGLIP.backend(embed)


if __name__ == "__main__":
    serve(SIGLIP, _load)
