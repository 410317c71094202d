"""The client of a Molmo server."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rpent.errors import describe
from rpent.rpc.client import RpcClient
from skills.models import png
from skills.models.vision import MOLMO, VisionClient


@dataclass(frozen=True)
class Pointing:
    """The pixels that Molmo pointed at, and its answer as text."""

    pixels: list[list[int]]
    """Each is [row, col]."""
    answer: str
    """What the model wrote."""


class MolmoClient(VisionClient):
    """Asks a Molmo server to point at what a phrase names in an image."""

    def __init__(self, rpc: RpcClient) -> None:
        super().__init__(MOLMO, rpc)

    def point(self, rgb: NDArray[np.uint8], phrase: str) -> Pointing:
        reply = self._ask(image_base64=png.encode(rgb), query=phrase)
        rows, cols, _ = rgb.shape
        try:
            if list(reply.get("image_size") or [cols, rows]) != [cols, rows]:
                raise ValueError(f"image_size is {reply['image_size']}, not {[cols, rows]}")
            points = reply.get("points_xy") or filter(None, [reply.get("point_xy")])
            pixels = [[_index(y, rows), _index(x, cols)] for x, y in points]
        except (AttributeError, TypeError, ValueError) as error:
            raise self._malformed(describe(error)) from error
        return Pointing(pixels, str(reply.get("answer") or ""))


def _index(distance: float, count: int) -> int:
    """The pixel at a distance from the image's edge."""
    if not 0 <= distance <= count:
        raise ValueError(f"a point is at {distance}, outside 0 to {count}")
    return min(int(distance), count - 1)
