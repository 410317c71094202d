"""What `rpent doctor` checks for LIBERO."""

from __future__ import annotations

from robots._shared.graphics import working_backend
from robots.libero.suites import installed_suites
from robots.libero.versions import mujoco_warning, simulator_versions
from rpent.errors import RpentError
from rpent.spec import Check


def checks() -> list[Check]:
    try:
        suites = installed_suites()
    except RpentError as error:
        return [Check("simulator", False, str(error))]
    versions = simulator_versions()
    stack = ", ".join(f"{name} {version}" for name, version in versions.items())
    warning = mujoco_warning(versions)
    try:
        rendering = Check("rendering", True, working_backend())
    except RpentError as error:
        rendering = Check("rendering", False, str(error))
    return [
        Check("simulator", warning is None, warning or stack),
        Check("suites", True, ", ".join(suites) or "listed in LIBERO's own configuration"),
        rendering,
    ]
