"""The environments under `.venvs/` in a clone, which hold what cannot be installed beside us."""

from __future__ import annotations

from rpent.installation import ROOT, in_clone, pip_install

_FOLDER = ROOT / ".venvs"


def stack_python(name: str) -> str | None:
    """The interpreter that `make <name>` has built, if this is a clone and it has."""
    folder = _FOLDER / name
    return str(folder / "bin" / "python") if (folder / "installed").exists() else None


def how_to_build(name: str, named_by: str) -> str:
    """Advice for a stack that is missing. `named_by` is the flag or variable for its Python."""
    if in_clone():
        return f"Run `make {name}` in {ROOT}, or give {named_by} a Python with the {name} extra."
    return f"Run `{pip_install(name)}` in another environment, and give {named_by} its Python."
