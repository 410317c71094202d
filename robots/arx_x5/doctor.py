"""What `rpent doctor` checks for the ARX X5."""

from __future__ import annotations

from robots._shared.checks import twin_checks
from robots._shared.versions import required
from rpent.spec import Check


def require_extra() -> dict[str, str]:
    """The versions of the packages that the kinematics and the twin need."""
    return required("arx", "The ARX X5", "mujoco", "mink")


def checks() -> list[Check]:
    return twin_checks(require_extra)
