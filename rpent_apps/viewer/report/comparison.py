"""The HTML page of a comparison, and its `comparison.json`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rpent.errors import BadInput
from rpent.files.jsonfiles import write_json
from rpent_apps.evaluation.comparison import COMPARISON, COMPARISON_PAGE
from rpent_apps.viewer.content.comparison import details
from rpent_apps.viewer.report.page import page_of, write_view


def write_comparison(comparison: Mapping[str, Any], folder: Path) -> Path:
    """Returns the page. Its links are relative, so they last if all three folders move together."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot use {folder} for the comparison: {error.strerror}.") from error

    def link(target: Path) -> str | None:
        return page_of(target, folder.resolve())

    write_json(folder / COMPARISON, comparison)
    return write_view(folder / COMPARISON_PAGE, "comparison", details(comparison, link))
