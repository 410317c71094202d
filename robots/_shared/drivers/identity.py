"""Tells a Panda from an FR3, once franky has connected to it."""

from __future__ import annotations

import re
from collections.abc import Iterable

_URDF_NAME = re.compile(r"<robot\b[^>]*\bname=[\"'](fr3|fer|panda)", re.IGNORECASE)
_LIBRARY = re.compile(r"libfranka[-\w]*\.so\.(\d+)\.(\d+)")
# An arm accepts only a libfranka that fits its firmware, and no release fits both models.
_FIRST_FOR_FR3 = (0, 10)


def identify(urdf: str, franky_files: Iterable[object]) -> str | None:
    """`fr3` or `panda`, by the URDF that a recent arm sends, or else by the libfranka that
    franky's wheel bundles. None for a franky that was built from source for an older arm."""
    if named := _URDF_NAME.search(urdf):
        return "fr3" if named[1].lower() == "fr3" else "panda"
    for path in franky_files:
        if version := _LIBRARY.search(str(path)):
            return "panda" if (int(version[1]), int(version[2])) < _FIRST_FOR_FR3 else "fr3"
    return None
