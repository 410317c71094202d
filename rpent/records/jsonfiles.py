"""Strict JSON on the way out, and files as people save them on the way in."""

from __future__ import annotations

import codecs
import contextlib
import json
import math
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from rpent.errors import BadInput, Fault


def plain(value: Any, digits: int | None = None) -> Any:
    """`value` as strict JSON data: arrays become lists, and NaN and infinities become null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    elif isinstance(value, BaseModel):
        value = value.model_dump(exclude_unset=True)
    if isinstance(value, float):
        if not math.isfinite(value):
            return None
        return value if digits is None else round(value, digits) + 0.0
    if isinstance(value, Mapping):
        return {str(key): plain(item, digits) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, digits) for item in value]
    return str(value) if isinstance(value, Path) else value


def dumps(value: Any, indent: int | None = None) -> str:
    text = json.dumps(plain(value), indent=indent, ensure_ascii=False, allow_nan=False)
    return text.encode(errors="replace").decode()


def write_whole(path: Path, data: bytes | str) -> None:
    """Replace a file so that a reader sees the old content or the new, never a part."""
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data.encode() if isinstance(data, str) else data)
        draft.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise Fault(f"Cannot write {path}: {error.strerror}.") from error


def write_json(path: Path, value: Any) -> None:
    write_whole(path, dumps(value, indent=2) + "\n")


def append_line(path: Path, value: Any) -> None:
    """Add one line of JSON. If the disk fills up, the file is left without half a line."""
    data = (dumps(value) + "\n").encode()
    try:
        with path.open("ab", buffering=0) as file:
            end = file.tell()
            if file.write(data) != len(data):
                file.truncate(end)
                raise OSError(0, "the disk is full")
    except OSError as error:
        raise Fault(f"Cannot write {path}: {error.strerror}.") from error


def read_text(path: Path) -> str:
    """A text file in UTF-8 or UTF-16, with or without a BOM, and with any line ends."""
    try:
        data = path.read_bytes()
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path) -> dict[str, Any]:
    """A file that holds one JSON object. Whole-line comments are allowed."""
    lines = ["" if _is_comment(line) else line for line in read_text(path).split("\n")]
    return _object("\n".join(lines), path, 1)


def read_lines(path: Path, *, may_be_torn: bool = False) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each JSON object of a file, with its line number. Blank and comment lines are skipped.

    With `may_be_torn`, a last line that a crash cut short is left out.
    """
    if may_be_torn:
        lines = path.read_bytes().decode("utf-8-sig", errors="replace").split("\n")
    else:
        lines = read_text(path).split("\n")
    for number, line in enumerate(lines, 1):
        if line.strip() == "[" and not may_be_torn:
            raise BadInput(f"{path}, line {number}: this is a JSON array. Put one object a line.")
        if line.strip() and not _is_comment(line):
            try:
                yield number, _object(line, path, number)
            except BadInput:
                if not (may_be_torn and number == len(lines)):
                    raise


def check_version(content: Mapping[str, Any], path: Path, newest: int) -> None:
    version = content.get("format_version", 1)
    if str(version).removesuffix(".0") not in map(str, range(1, newest + 1)):
        raise BadInput(
            f"{path} has format_version {version!r}; this release reads up to {newest}. "
            "Upgrade rpent-mcp."
        )


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "//", "```"))


def _object(text: str, path: Path, first_line: int) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise BadInput(f"{path}, line {line}: not valid JSON ({error.msg}).") from error
    if not isinstance(value, dict):
        raise BadInput(f"{path}, line {first_line}: expected a JSON object.")
    return value
