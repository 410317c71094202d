"""The environments under `.venvs/` in a clone, which hold what cannot be installed beside us."""

from __future__ import annotations

from pathlib import Path

_FOLDER = Path(__file__).resolve().parents[1] / ".venvs"


def stack_python(name: str) -> str | None:
    """The interpreter that `make <name>` has built, if this is a clone and it has."""
    folder = _FOLDER / name
    return str(folder / "bin" / "python") if (folder / "installed").exists() else None
