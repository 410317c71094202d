"""Serves Molmo2 as RPent's `molmo.ground`."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rpent.errors import BadInput
from rpent.rpc.program import Backend
from skills.models import png
from skills.models.vision import MOLMO, serve

Answerer = Callable[[NDArray[np.uint8], str], str]
"""From an image and a question to what the model writes."""

# Molmo2 writes <points coords="IMAGE ID X Y ID X Y ...">, with X and Y in thousandths.
_FIRST_IMAGE = re.compile(r"""<points?\b[^>]*?\bcoords=["']\s*\d+ ([\d ]+)""")
_POINT = re.compile(r"\d+ +(\d{3,4}) +(\d{3,4})\b")
_SCALE = 1000
_DETERMINER = re.compile(r"(the|an?|all|each|every|both)\b", re.IGNORECASE)


def backend(answer: Answerer) -> Backend:
    return MOLMO.backend(functools.partial(ground, answer))


def ground(answer: Answerer, image_base64: str, query: str) -> dict[str, Any]:
    """Point at what `query` names, as [x, y]. `points_xy`, which RPent lacks, has all points."""
    rgb = png.decode(image_base64, "image_base64")
    if not isinstance(query, str) or not query.strip():
        raise BadInput(f"query must be words that name a thing, not {query!r}.")
    rows, cols, _ = rgb.shape
    written = answer(rgb, question(query))
    points = [[x * cols, y * rows] for x, y in points_in(written)]
    return {
        "point_xy": points[0] if points else None,
        "points_xy": points,
        "image_size": [cols, rows],
        "answer": written,
    }


def question(query: str) -> str:
    """The form of words that Molmo2 was trained to answer with points."""
    thing = query.strip().removesuffix(".")
    return f"Point to {thing}." if _DETERMINER.match(thing) else f"Point to the {thing}."


def points_in(answer: str) -> list[tuple[float, float]]:
    """Each point of an answer, as shares of the image's width and height."""
    coords = _FIRST_IMAGE.search(answer)
    points = [(int(x), int(y)) for x, y in _POINT.findall(coords[1] if coords else "")]
    return [(x / _SCALE, y / _SCALE) for x, y in points if max(x, y) <= _SCALE]


def _load(checkpoint: str) -> Backend:
    # Fail now: transformers would notice only after the download, with a vaguer error.
    import torchvision  # noqa: F401

    from skills.models.molmo_model import Molmo

    return backend(Molmo(checkpoint).answer)


if __name__ == "__main__":
    serve(MOLMO, _load)
