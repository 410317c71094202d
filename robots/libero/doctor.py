"""What `rpent doctor` checks for LIBERO."""

from __future__ import annotations

from robots._shared.checks import rendering
from robots._shared.versions import listed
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
    warning = mujoco_warning(versions)
    return [
        Check("simulator", warning is None, warning or listed(versions)),
        Check("suites", True, ", ".join(suites) or "listed in LIBERO's own configuration"),
        rendering(),
    ]
