"""The client of a SigLIP server."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rpent.geometry.vectors import Array, vector
from rpent.rpc.client import RpcClient
from skills.models.vision import SIGLIP, VisionClient


class SiglipClient(VisionClient):
    """Asks a SigLIP server for the vectors of pictures and texts."""

    def __init__(self, rpc: RpcClient) -> None:
        super().__init__(SIGLIP, rpc)

    def embed(self, pictures: Sequence[NDArray[np.uint8]], texts: Sequence[str]) -> Array:
        """A vector of length 1 for each picture (H, W, 3), and then for each text."""
        return vector(self._ask(pictures=list(pictures), texts=list(texts)))
