"""Images and masks as RPent's model servers pass them: PNG files in base64."""

from __future__ import annotations

import base64
import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rpent.errors import BadInput
from rpent.files.input_limits import MAX_IMAGE_PIXELS

VIEWS = {"main": "main_images", "wrist": "wrist_images", "extra": "extra_view_images"}
"""An observation's images, by their names in RPent's older policy method, `predict`."""


def encode(pixels: NDArray[np.uint8]) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return base64.b64encode(file.getvalue()).decode()


def decode(text: str, name: str) -> NDArray[np.uint8]:
    """(H, W, 3), from a PNG or a JPEG. `name` is what an error calls the text."""
    try:
        file = io.BytesIO(base64.b64decode(text, validate=True))
        image = Image.open(file, formats=["PNG", "JPEG"])
        if image.width * image.height > MAX_IMAGE_PIXELS:
            raise BadInput(f"{name} has more than {MAX_IMAGE_PIXELS:,} pixels. Scale it down.")
        return np.array(image.convert("RGB"))
    except (TypeError, ValueError, OSError, SyntaxError, Image.DecompressionBombError):
        raise BadInput(f"{name} is not a PNG or JPEG file in base64: {text!r:.40}") from None
