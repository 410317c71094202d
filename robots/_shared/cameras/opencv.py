"""Imports OpenCV, which is an optional dependency."""

from typing import Any

from rpent.errors import missing_extra


def opencv(purpose: str) -> Any:
    """The module `cv2`. `purpose` names what needs it, should it be missing."""
    try:
        import cv2
    except ModuleNotFoundError:
        raise missing_extra("hardware", purpose) from None
    return cv2
