"""How this copy was installed, and so how to add an extra to it.

The project is not on PyPI, so a command must say where it is: a clone, a wheel or a git URL.
What cannot be installed beside it goes in an environment of its own, a stack, under `.venvs/`.
"""

from __future__ import annotations

import importlib.metadata
import importlib.util
import json
import shlex
import sys
from pathlib import Path
from typing import Any

DISTRIBUTION = "rpent-mcp"
ROOT = Path(__file__).resolve().parents[1]
"""The folder that holds our packages: a clone, or a site-packages."""


def in_clone() -> bool:
    return (ROOT / "requirements" / "demo.txt").exists()


def installed_from() -> dict[str, Any]:
    """The installer's `direct_url.json`, or an empty dict. It works from a service's Python too."""
    found = next(iter(importlib.metadata.distributions(name=DISTRIBUTION, path=[str(ROOT)])), None)
    return dict(json.loads((found and found.read_text("direct_url.json")) or "{}"))


def pip_install(extra: str) -> str:
    """The pip command that installs this very copy with an extra."""
    if in_clone():
        return f"pip install -e {shlex.quote(f'{ROOT}[{extra}]')}"
    source = installed_from()
    if not source:
        return f"pip install {shlex.quote(f'PATH_TO_CLONE[{extra}]')}"
    url = source["url"]
    if repository := source.get("vcs_info"):
        # The pip that comes with Python 3.11 refuses a git URL that has no host.
        url = url.replace("file:///", "file://localhost/")
        url = f"{repository['vcs']}+{url}@{repository['commit_id']}"
    return f"pip install {shlex.quote(f'{DISTRIBUTION}[{extra}] @ {url}')}"


def install_here(extra: str) -> str:
    """The command that adds an extra to this interpreter, whichever environment is active."""
    python = shlex.quote(sys.executable)
    if importlib.util.find_spec("pip") is None:
        return f"uv {pip_install(extra)} --python {python}"
    return f"{python} -m {pip_install(extra)}"


def stack_python(name: str) -> str | None:
    """The interpreter that `make <name>` has built, if this is a clone and it has."""
    folder = ROOT / ".venvs" / name
    return str(folder / "bin" / "python") if (folder / "installed").exists() else None


def how_to_build(name: str, named_by: str) -> str:
    """Advice for a stack that is missing. `named_by` is the flag or variable for its Python."""
    if in_clone():
        return f"Run `make {name}` in {ROOT}, or give {named_by} a Python with the {name} extra."
    return f"Run `{pip_install(name)}` in another environment, and give {named_by} its Python."
