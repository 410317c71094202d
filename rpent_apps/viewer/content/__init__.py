"""Reads the page's data from the records of runs, explorations and sweeps. It writes nothing."""

from collections.abc import Callable
from pathlib import Path

from rpent.errors import BadInput

Link = Callable[[Path], str | None]
"""Gives the id by which the page leads to a run or a sweep, or None if it cannot be opened."""

DAMAGE = (BadInput, OSError, LookupError, TypeError, ValueError)
"""What reading a damaged folder can raise."""
