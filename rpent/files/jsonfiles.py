"""Writes strict JSON, and reads JSON and text in the forms that people save them in."""

from __future__ import annotations

import codecs
import contextlib
import json
import logging
import math
import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from rpent.errors import BadInput, Fault
from rpent.files import bounded_json
from rpent.files.input_limits import MAX_CONFIG_CHARS, MAX_FILE_BYTES, MAX_VALUES, MIB

_SPREAD = {"[": "a JSON array", "{": "an object over several lines"}

log = logging.getLogger(__name__)


def plain(value: Any, digits: int | None = None) -> Any:
    """`value` as strict JSON data: arrays become lists, and NaN and infinities become null."""
    if hasattr(value, "tolist"):  # An array or a scalar of numpy, which is slow to import.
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
        data = _read_bytes(path)
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_config_text(path: Path) -> str:
    """The text of a YAML or TOML file."""
    if len(text := read_text(path)) > MAX_CONFIG_CHARS:
        raise _too_large(path, MAX_CONFIG_CHARS)
    return text


def read_json(path: Path, newest: int | None = None) -> dict[str, Any]:
    """A file that holds one JSON object. Whole-line comments are allowed.

    `newest` is the last known `format_version`.
    """
    lines = ["" if _is_comment(line) else line for line in _lines(path)]
    content = parse_json("\n".join(lines), path)
    if newest is not None:
        check_version(content, path, newest)
    return content


def read_lines(path: Path, *, may_be_torn: bool = False) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each JSON object of a file, with its line number. Blank and comment lines are skipped.

    `may_be_torn` marks one of our logs. No limit applies, since it holds whatever an agent sent. A
    last line that a crash cut short is left out.
    """
    if may_be_torn:
        lines = path.read_bytes().decode("utf-8-sig", errors="replace").split("\n")
    else:
        lines = _lines(path)
    for number, line in enumerate(lines, 1):
        if (spread := _SPREAD.get(line.strip())) and not may_be_torn:
            raise BadInput(f"{path}, line {number}: this is {spread}. Put one object a line.")
        if line.strip() and not _is_comment(line):
            try:
                yield number, (_object if may_be_torn else parse_json)(line, path, number)
            except BadInput:
                if not (may_be_torn and number == len(lines)):
                    raise


def parse_json(text: str, source: Path | str, first_line: int = 1) -> dict[str, Any]:
    """One JSON object. A key that is given twice is warned of, and its last value counts."""

    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(content := dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            where = source if "\n" in text else f"{source}, line {first_line}"
            log.warning("%s: %s is given twice. The last counts.", where, key)
        return content

    return _object(text, source, first_line, partial(bounded_json.loads, object_pairs_hook=members))


def json_mistake(error: json.JSONDecodeError) -> str:
    """The parser's message, or a plainer one for a common typing mistake."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith(("}", "]")) and before.endswith(","):
        return f"remove the comma before {rest[0]}"
    if rest.startswith(tuple("'\u2018\u2019\u201c\u201d")):
        return f'use " in place of {rest[0]}'
    if rest.startswith(("True", "False", "None")):
        return "write true, false and null"
    if rest.startswith(("//", "/*", "#")):
        return "remove the comment"
    return error.msg if before or rest else "it is empty"


def check_version(content: Mapping[str, Any], path: Path, newest: int) -> None:
    version = content.get("format_version", 1)
    if str(version).removesuffix(".0") not in map(str, range(1, newest + 1)):
        raise BadInput(
            f"{path} has format_version {version!r:.40}; this release reads up to {newest}. "
            "Upgrade rpent-mcp."
        )


def _object(
    text: str, source: Path | str, first_line: int, loads: Callable[[str], Any] = json.loads
) -> dict[str, Any]:
    try:
        value = loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise BadInput(f"{source}, line {line}: not valid JSON ({json_mistake(error)}).") from error
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{source}, line {first_line}: not valid JSON ({error}).") from error
    if not isinstance(value, dict):
        raise BadInput(f"{source}, line {first_line}: expected a JSON object.")
    return value


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "//", "```"))


def _read_bytes(path: Path) -> bytes:
    """Read in pieces up to the size limit, since a pipe or a device may have no end."""
    data = bytearray()
    size = path.stat().st_size
    with path.open("rb") as file:
        while max(size, len(data)) <= MAX_FILE_BYTES:
            if not (piece := file.read(MIB)):
                return bytes(data)
            data += piece
    raise _too_large(path, MAX_FILE_BYTES)


def _lines(path: Path) -> list[str]:
    text = read_text(path)
    if sum(map(text.count, "\n,[{")) > MAX_VALUES:
        raise BadInput(f"{path} holds more than {MAX_VALUES:,} lines and values.")
    return text.split("\n")


def _too_large(path: Path, limit: int) -> BadInput:
    return BadInput(f"{path} is larger than {limit // MIB} MiB. Is it the right file?")
