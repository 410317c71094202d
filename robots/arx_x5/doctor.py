"""What `rpent doctor` checks for the ARX X5."""

from __future__ import annotations

from robots._shared.graphics import working_backend
from robots._shared.versions import installed
from rpent.errors import RpentError, missing_extra
from rpent.spec import Check

_NEEDED = ("mujoco", "mink")


def require_extra() -> dict[str, str]:
    """The versions of the packages that the kinematics and the twin need."""
    versions = installed(*_NEEDED)
    if len(versions) < len(_NEEDED):
        raise missing_extra("arx", "The ARX X5")
    return versions


def checks() -> list[Check]:
    try:
        stack = ", ".join(f"{name} {version}" for name, version in require_extra().items())
    except RpentError as error:
        return [Check("twin", False, str(error))]
    try:
        rendering = Check("rendering", True, working_backend())
    except RpentError as error:
        rendering = Check("rendering", False, str(error))
    return [Check("twin", True, stack), rendering]
