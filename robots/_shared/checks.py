"""The lines of `rpent doctor` that robots have in common."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from robots._shared.simulation.graphics import working_backend
from robots._shared.versions import listed
from rpent.errors import RpentError
from rpent.spec import Check


def attempt(name: str, probe: Callable[..., str], *args: Any) -> Check:
    """A check that passes with what `probe` returns, or fails with what it raises."""
    try:
        return Check(name, True, probe(*args))
    except RpentError as error:
        return Check(name, False, str(error))


def rendering() -> Check:
    return attempt("rendering", working_backend)


def twin_checks(require_extra: Callable[[], Mapping[str, str]]) -> list[Check]:
    """A twin's packages and, if it has them, its renderer."""
    packages = attempt("twin", lambda: listed(require_extra()))
    return [packages, rendering()] if packages.passed else [packages]
