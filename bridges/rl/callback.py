"""Runs a user's own code: `--external_callback`, and the modules that a config names."""

from __future__ import annotations

import pkgutil
import sys
from pathlib import Path
from typing import Any

from rpent.errors import BadInput, RpentError, describe


def import_named(name: str, flag: str) -> Any:
    """The object `module.name` or `module:name`."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise BadInput(
            f"{flag} {name}: {describe(error)}. Give module:name, "
            "of a module that is installed or in this folder."
        ) from error


def call_back(name: str | None) -> None:
    """From here on, modules in the working folder can be imported, as under `python -m`."""
    sys.path.append(str(Path.cwd()))
    if name is None:
        return
    function = import_named(name, "--external_callback")
    try:
        function()
    except RpentError:
        raise
    except Exception as error:
        raise BadInput(f"--external_callback {name} failed: {describe(error)}") from error
