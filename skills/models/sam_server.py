"""Serves SAM 3 or SAM 2.1 as RPent's `sam3.segment`."""

from __future__ import annotations

import functools
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rpent.errors import BadInput
from rpent.rpc.program import Backend
from skills.models import png
from skills.models.vision import SAM, Candidates, serve

NO_TEXT = (
    "This server runs SAM 2.1, which takes a point and no text. Give point=[row, col], or serve "
    "SAM 3 at --sam3-endpoint."
)


class Segmenter(Protocol):
    """A model that finds masks from a pixel and, if `takes_text`, from a phrase."""

    takes_text: bool

    def at_point(self, image: str, size: tuple[int, int], row: int, col: int) -> Candidates: ...

    def of_text(self, image: str, size: tuple[int, int], text: str) -> Candidates: ...


def backend(model: Segmenter) -> Backend:
    prompts = ["point", "text"] if model.takes_text else ["point"]
    return SAM.backend(functools.partial(segment, model), prompts=prompts)


def segment(
    model: Segmenter,
    image_base64: str,
    text_prompt: str | None = None,
    point: list[int] | None = None,
    min_score: float = 0.2,
) -> dict[str, Any]:
    """The best mask. `others`, which RPent lacks, holds the next best."""
    rows, cols, _ = png.decode(image_base64, "image_base64").shape
    text = text_prompt.strip() if isinstance(text_prompt, str) else ""
    if bool(text) == (point is not None):
        raise BadInput("Give either text_prompt or point=[row, col].")
    if not isinstance(min_score, int | float) or not 0 <= min_score <= 1:
        raise BadInput(f"min_score must be from 0 to 1, not {min_score!r}.")
    if point is not None:
        candidates = model.at_point(image_base64, (rows, cols), *_pixel(point, rows, cols))
    elif model.takes_text:
        candidates = model.of_text(image_base64, (rows, cols), text)
    else:
        raise BadInput(NO_TEXT)

    candidates = [(score, mask) for score, mask in candidates if mask.any()]
    if not candidates:
        return {"found": False, "reason": "The model's mask is empty."}
    if (best := candidates[0][0]) < min_score:
        reason = f"The best score is {best:.3f}, and min_score is {min_score:g}."
        return {"found": False, "score": best, "reason": reason}
    others = [_match(*each) for each in candidates[1:] if each[0] >= min_score]
    return {"found": True, **_match(*candidates[0]), "others": others}


def _pixel(point: Any, rows: int, cols: int) -> tuple[int, int]:
    match point:
        case [int() | float() as row, int() | float() as col] if (
            0 <= row < rows and 0 <= col < cols
        ):
            return int(row), int(col)
    raise BadInput(
        f"point must be [row, col] with row 0 to {rows - 1} and col 0 to {cols - 1}, not {point!r}."
    )


def _match(score: float, mask: NDArray[np.bool_]) -> dict[str, Any]:
    pixels = np.argwhere(mask)[:, ::-1]
    return {
        "score": score,
        "box": [*pixels.min(axis=0).tolist(), *pixels.max(axis=0).tolist()],
        "mask_png_base64": png.encode(mask.astype(np.uint8) * 255),
        "mask_shape": list(mask.shape),
    }


def _load(checkpoint: str) -> Backend:
    from skills.models.sam_model import Sam

    return backend(Sam(checkpoint))


if __name__ == "__main__":
    serve(SAM, _load)
