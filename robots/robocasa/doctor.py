"""What `rpent doctor` checks for RoboCasa, and the list of its tasks."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from robots._shared.checks import rendering
from robots._shared.versions import listed
from robots.robocasa.names import STAND_IN
from rpent.errors import RpentError
from rpent.installation import stack_python
from rpent.rpc.service import Service
from rpent.spec import Check


def checks(python: str | None = None) -> list[Check]:
    try:
        found = _inventory(python)
    except RpentError as error:
        return [Check("simulator", False, str(error))]
    tasks = f"{STAND_IN} and {len(found['tasks'])} kitchen tasks"
    if found["obstacles"]:
        tasks = f"only {STAND_IN}. {' '.join(found['obstacles'])}"
    return [
        Check("simulator", True, listed(found["versions"])),
        Check("tasks", True, tasks),
        rendering(),
    ]


def list_tasks(*, env_python: str | None = None) -> None:
    """List the names that --task-name takes.

    Args:
        env_python: The Python interpreter that has RoboCasa, if not the clone's.
    """
    print(STAND_IN, *_inventory(env_python)["tasks"], sep="\n")


def _inventory(python: str | None) -> Any:
    python = python or stack_python("robocasa")
    with tempfile.TemporaryDirectory() as scratch:
        service = Service("env", "robots.robocasa.inventory", [], Path(scratch, "log"), python)
        try:
            return service.connect().call("inventory")
        finally:
            service.stop()
