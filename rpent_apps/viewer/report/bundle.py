"""Joins the page's modules into one script, since a browser lets a file import no other file."""

from __future__ import annotations

import functools
import re
from pathlib import Path

from rpent_apps.viewer import PAGE

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "(.+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:async )?(?:function|class|const) (\w+))", re.MULTILINE)
_INDENT_OR_COMMENT = re.compile(r"^\s*(//.*\n|/\*\*.*\*/\n)?", re.MULTILINE)


@functools.cache
def script(entry: str, function: str) -> str:
    """Every module that `entry` needs, each in a scope of its own, and a call of `function`.

    It knows only the forms that the page uses: `import { a } from "./b.js"` and `export` before a
    declaration.
    """
    modules: dict[Path, str] = {}

    def add(path: Path) -> str:
        if path not in modules:
            source = path.read_text(encoding="utf-8")
            body = _IMPORT.sub(
                lambda found: f"const {found[1]} = {add((path.parent / found[2]).resolve())};",
                _EXPORT.sub("", source),
            )
            modules[path] = f"{body}return {{{', '.join(_EXPORT.findall(source))}}};"
        return f"module{list(modules).index(path)}"

    start, view = add(PAGE.resolve() / "report.js"), add(PAGE.resolve() / entry)
    scopes = [
        f"const module{n} = (() => {{\n{body}\n}})();" for n, body in enumerate(modules.values())
    ]
    return _INDENT_OR_COMMENT.sub("", "\n".join([*scopes, f"{start}.show({view}.{function});"]))
