"""Finds everything recorded that may explain why two sweeps differ."""

from __future__ import annotations

import contextlib
from typing import Any

from rpent.errors import BadInput
from rpent.files.jsonfiles import read_json
from rpent_apps.evaluation.sweep import SUMMARY
from rpent_apps.evaluation.sweep.folder import Sweep
from rpent_apps.evaluation.sweep.settings import flag_defaults

_DIGEST_CHARACTERS = 12


def differing_settings(a: Sweep, b: Sweep) -> list[dict[str, Any]]:
    """Each has a `kind` (flag, file or version), a `name`, and its value in `a` and in `b`."""
    flags = [sweep.settings.flags() for sweep in (a, b)]
    if flags[0].keys() != flags[1].keys():
        # The sweeps can be compared even where their robot is not installed.
        with contextlib.suppress(BadInput):
            flags = [flag_defaults(a.settings.robot) | each for each in flags]
    files = [
        {name: digest[:_DIGEST_CHARACTERS] for name, digest in sweep.settings.files.items()}
        for sweep in (a, b)
    ]
    kinds = {"flag": flags, "file": files, "version": [_versions(a), _versions(b)]}
    return [
        {"kind": kind, "name": name, "a": first.get(name), "b": second.get(name)}
        for kind, (first, second) in kinds.items()
        for name in first | second
        if first.get(name) != second.get(name)
    ]


def _versions(sweep: Sweep) -> dict[str, Any]:
    path = sweep.folder / SUMMARY
    reported = read_json(path).get("versions", {}) if path.is_file() else {}
    return {**reported, "rpent-mcp": sweep.settings.rpent}
