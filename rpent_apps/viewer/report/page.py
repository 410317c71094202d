"""A static report: one HTML file that holds the dashboard's own view and the data for it."""

from __future__ import annotations

import base64
import functools
import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from rpent.files.jsonfiles import dumps, write_whole
from rpent.records import REPORT, VIDEO
from rpent.records.run import Run
from rpent_apps.viewer import PAGE
from rpent_apps.viewer.content.run import details, part_of, summary
from rpent_apps.viewer.report.bundle import script

_TEMPLATES = jinja2.Environment(loader=jinja2.FileSystemLoader(PAGE), autoescape=True)
_STYLES = ("base", "bar", "cameras", "feed", "run", "lists", "comparison")


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def write_view(path: Path, view: str, content: Mapping[str, Any]) -> Path:
    """Write the report that draws `content` with `page/views/<view>.js`."""
    # Inside a script element, only a "<" can begin markup.
    data = dumps(content).replace("<", "\\u003c")
    write_whole(path, render("report.html", title=content["title"], data=data, **_assets(view)))
    return path


def write_page(run: Run) -> Path:
    """Write `report.html`. It links to the folder's images and video, and loads nothing else."""
    kind = part_of(run.folder)
    content = {
        **summary(run),
        **details(run),
        "whole": kind and {"id": f"../../{REPORT}", "kind": kind},
        "events": run.events,
        "steps": run.steps,
        "images": [
            {camera: address(path, run.folder) for camera, path in run.images(number).items()}
            for number in range(len(run.steps))
        ],
        "video_file": VIDEO,
    }
    return write_view(run.folder / REPORT, "run", content)


def address(path: Path, base: Path) -> str:
    """How a report in the folder `base` refers to a file."""
    return quote(os.path.relpath(path, base))


def page_of(folder: Path, base: Path) -> str | None:
    """The same for the report of a run or a sweep, or None if that has not been written."""
    return address(folder / REPORT, base) if (folder / REPORT).is_file() else None


@functools.cache
def _assets(view: str) -> dict[str, str]:
    """The page's policy allows this script and this style, by their hashes, and no others."""
    books = {path.stem: json.loads(path.read_bytes()) for path in sorted(PAGE.glob("words/*.json"))}
    styles = (PAGE / "styles" / f"{name}.css" for name in _STYLES)
    inline = {
        "script": script(f"views/{view}.js", f"{view}View"),
        "style": " ".join("".join(path.read_text(encoding="utf-8") for path in styles).split()),
    }
    hashes = {
        f"{name}_hash": base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        for name, text in inline.items()
    }
    icon = base64.b64encode((PAGE / "icon.svg").read_bytes()).decode()
    return {**inline, **hashes, "icon": icon, "words": dumps(books).replace("<", "\\u003c")}
