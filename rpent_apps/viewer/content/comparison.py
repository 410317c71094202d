"""What the page says of two sweeps side by side."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rpent_apps.evaluation.comparison.pairing import SIDES
from rpent_apps.evaluation.sweep import EPISODES
from rpent_apps.viewer.content import Link


def labels(a: Path, b: Path) -> list[str]:
    """The two paths, less the beginning that they share."""
    folders = [a.resolve(), b.resolve()]
    shared = os.path.commonpath([folder.parent for folder in folders])
    return [folder.relative_to(shared).as_posix() for folder in folders]


def details(comparison: Mapping[str, Any], link: Link) -> dict[str, Any]:
    """The comparison, with a link to each sweep and to both runs of each pair that differs."""
    folders = {side: Path(comparison[side]["folder"]).resolve() for side in SIDES}
    names = dict(zip(SIDES, labels(*folders.values()), strict=True))

    def linked(pair: Mapping[str, Any]) -> dict[str, Any]:
        return {**pair, "ids": {s: link(folders[s] / EPISODES / pair[s]) for s in SIDES}}

    return {
        **comparison,
        "title": " / ".join(names.values()),
        **{
            side: comparison[side] | {"label": names[side], "id": link(folders[side])}
            for side in SIDES
        },
        "scores": {
            name: score | {"differing": list(map(linked, score["differing"]))}
            for name, score in comparison["scores"].items()
        },
    }
