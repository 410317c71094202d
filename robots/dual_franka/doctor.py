"""What `rpent doctor` checks for the dual Franka."""

from __future__ import annotations

from importlib import metadata

from robots._shared.graphics import working_backend
from rpent.errors import RpentError, missing_extra
from rpent.spec import Check


def require_extra() -> dict[str, str]:
    """The versions of the packages that the env process needs."""
    try:
        return {name: metadata.version(name) for name in ("mujoco", "mink", "franky-sim")}
    except metadata.PackageNotFoundError:
        raise missing_extra("franka", "The dual Franka") from None


def checks() -> list[Check]:
    found = []
    try:
        stack = ", ".join(f"{name} {version}" for name, version in require_extra().items())
        found.append(Check("twin", True, stack))
        found.append(Check("rendering", True, working_backend()))
    except RpentError as error:
        found.append(Check("rendering" if found else "twin", False, str(error)))
    return found
