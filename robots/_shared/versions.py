"""The versions of installed packages."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from importlib.metadata import PackageNotFoundError, version

from rpent.errors import missing_extra


def installed(*names: str) -> dict[str, str]:
    """The version of each of these that is installed."""
    versions = {}
    for name in names:
        with contextlib.suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def required(extra: str, purpose: str, *names: str) -> dict[str, str]:
    """The versions of an extra's packages, all of which must be installed."""
    versions = installed(*names)
    if len(versions) < len(names):
        raise missing_extra(extra, purpose)
    return versions


def listed(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {number}" for name, number in versions.items())
