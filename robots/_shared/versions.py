"""The versions of installed packages."""

from __future__ import annotations

import contextlib
from importlib.metadata import PackageNotFoundError, version


def installed(*names: str) -> dict[str, str]:
    """The version of each of these that is installed."""
    versions = {}
    for name in names:
        with contextlib.suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions
