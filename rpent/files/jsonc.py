"""JSON with comments and trailing commas, edited in place so that the rest of the text stays."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING}|[\[{{,:]\s*+,)|,(?=\s*+[\]}}])")
_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str
    start: int
    value_start: int
    end: int


def strict(text: str) -> str:
    """The text with spaces in place of its comments and trailing commas, so that offsets hold."""
    return _blanked(_LAST_COMMA, _blanked(_COMMENT, text))


def with_value(text: str, path: Sequence[str], value: Any) -> str:
    """The text with `value` at this path of keys. The objects on the way are added if need be."""
    plain = strict(text)
    start = plain.index("{")
    for depth, key in enumerate(path, 1):
        members = list(_members(plain, start))
        found = next((each for each in reversed(members) if each.key == key), None)
        if found is None or depth == len(path) or plain[found.value_start] != "{":
            break
        start = found.value_start
    for inner in reversed(path[depth:]):
        value = {inner: value}
    unit = next(iter(re.findall(r'^([ \t]+)"', plain, re.MULTILINE)), "  ")
    written = json.dumps(value, indent=unit, ensure_ascii=False).replace("\n", "\n" + unit * depth)
    if found is not None:
        return text[: found.value_start] + written + text[found.end :]
    # It goes first, so that no comma has to be put between a value and its comment.
    entry = f"\n{unit * depth}{json.dumps(key)}: {written}{',' * bool(members)}"
    rest = text[start + 1 :]
    if not rest.lstrip(" \t").startswith("\n"):
        rest = f"\n{unit * (depth - rest.lstrip().startswith('}'))}{rest.lstrip()}"
    return text[: start + 1] + entry + rest


def without(text: str, path: Sequence[str]) -> str:
    """The text without the member at this path of keys, which must be there."""
    plain = strict(text)
    start = plain.index("{")
    for key in path:
        members = list(_members(plain, start))
        found = next(each for each in reversed(members) if each.key == key)
        start = found.value_start
    bare, kept = _blanked(_COMMENT, text), list(text)
    kept[found.start : found.end] = [""] * (found.end - found.start)
    # One of the commas beside it goes too.
    if bare[found.end :].lstrip().startswith(","):
        kept[bare.index(",", found.end)] = ""
    elif len(members) > 1:
        kept[bare.rindex(",", 0, found.start)] = ""
    return "".join(kept)


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Spaces in place of each match, unless it is the pattern's first group."""
    return pattern.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)


def _members(plain: str, start: int) -> Iterator[_Member]:
    """The members of the object that opens at `start`, in valid JSON."""

    def after(position: int) -> int:
        match = _BETWEEN.match(plain, position)
        assert match is not None
        return match.end()

    position = after(start + 1)
    while plain[position] != "}":
        key, end = _DECODER.raw_decode(plain, position)
        member = _Member(key, position, after(end), _DECODER.raw_decode(plain, after(end))[1])
        yield member
        position = after(member.end)
