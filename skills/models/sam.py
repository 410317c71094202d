"""The client of a SAM server."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rpent.errors import BadInput, describe
from rpent.rpc.client import RpcClient
from skills.models import png
from skills.models.vision import SAM, VisionClient


@dataclass(frozen=True, eq=False)
class Match:
    """One mask that SAM found, and its confidence."""

    mask: NDArray[np.bool_]
    """(H, W), never empty."""
    score: float | None


@dataclass(frozen=True)
class Segmentation:
    """SAM's masks for one prompt, or the reason that there are none."""

    matches: list[Match] = field(default_factory=list)
    """The best first."""
    reason: str = ""
    """Why there is none."""


class SamClient(VisionClient):
    """Asks a SAM server for the masks of a pixel or a phrase."""

    def __init__(self, rpc: RpcClient) -> None:
        super().__init__(SAM, rpc)
        self.takes_text = "text" in rpc.declares.get("prompts", ["text"])

    def segment(
        self, rgb: NDArray[np.uint8], prompt: str | Sequence[int], min_score: float
    ) -> Segmentation:
        """`prompt` is a phrase, or a pixel [row, col]."""
        asked = {"text_prompt": prompt} if isinstance(prompt, str) else {"point": list(prompt)}
        reply = self._ask(image_base64=png.encode(rgb), min_score=min_score, **asked)
        try:
            if not reply["found"]:
                return Segmentation(reason=str(reply.get("reason") or "The model found nothing."))
            entries = [reply, *reply.get("others", [])]
            return Segmentation([_match(entry, rgb.shape[:2]) for entry in entries])
        except (LookupError, TypeError, ValueError, BadInput) as error:
            raise self._malformed(describe(error)) from error


def _match(entry: dict[str, Any], size: tuple[int, ...]) -> Match:
    mask = png.decode(entry["mask_png_base64"], "mask_png_base64")[..., 0] > 0
    if mask.shape != size:
        raise ValueError(f"the mask is {mask.shape}, and the image {size}")
    if not mask.any():
        raise ValueError("the mask is empty")
    return Match(mask, None if entry.get("score") is None else float(entry["score"]))
