"""A note: Markdown under YAML front matter that gives its subject and its confidence."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from rpent.errors import BadInput
from rpent.files.jsonfiles import check_version, read_text
from rpent.files.validation import validated
from rpent.files.yamlfiles import as_written, parse_yaml
from rpent.memory import FORMAT_VERSION

Confidence = Literal["single-shot", "probable", "verified"]
Words = Annotated[str, Field(min_length=1)]
_Listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])

MAX_NOTE_BYTES = 1_000_000
_MAX_NAME_BYTES = 100
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_SCOPES = {"global": "global", "suite": "suite", "task-family": "suite"}


class _Fields(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


class Evidence(_Fields):
    """The runs that support or contradict a note. A cell is a run's tag: one seed of one task."""

    cells: Annotated[list[Words], _Listed, Field(min_length=1)]
    attempts: Annotated[int, Field(ge=0)] = 0
    solved_seeds: Annotated[list[int], _Listed] = []
    failed_seeds: Annotated[list[int], _Listed] = []
    contradicted_by: Annotated[list[Words], _Listed] = []


class _Header(_Fields):
    id: Words | None = None
    confidence: Confidence
    evidence: Evidence


class _Global(_Header):
    kind: Literal["primitive", "perception", "strategy", "failure", "infra"]
    title: Words
    applies_when: Words


class _Suite(_Header):
    suite: Words
    regime: Words
    task_id: Annotated[Words, AfterValidator(lambda text: re.sub(r"^0+(?=\d+$)", "", text))]
    task_language: Words


@dataclass(frozen=True)
class Note:
    """One note of a memory folder: its front matter and its Markdown body."""

    path: Path
    fields: Mapping[str, Any]
    """The front matter as it was written, with the keys that we do not know."""
    body: str
    header: _Global | _Suite | None
    """None for a plain note, and for RPent's oldest, which have only a name and a description."""

    @property
    def id(self) -> str:
        """The name that it is published under."""
        if isinstance(header := self.header, _Suite):
            return f"suite_{header.suite}_{header.regime}_t{header.task_id}"
        return (header and header.id) or self.path.stem

    @property
    def scope(self) -> str:
        return "suite" if isinstance(self.header, _Suite) else "global"

    @property
    def title(self) -> str:
        heading = re.search(r"^# +(.+)", self.body, re.MULTILINE)
        return self._first("title", "task_language", "name") or (heading[1] if heading else self.id)

    @property
    def applies_when(self) -> str:
        return self._first("applies_when", "description")

    def is_about(self, tag: str) -> bool:
        """Whether it is a note on the task of this run, at any seed."""
        cells = self.header.evidence.cells if isinstance(self.header, _Suite) else []
        names = [self.path.stem.removeprefix("suite_"), *map(task_of, cells)]
        return task_of(tag) in names

    def _first(self, *keys: str) -> str:
        values = (self.fields.get(key) for key in keys)
        return next((" ".join(str(v).split()) for v in values if isinstance(v, str | int)), "")


def task_of(tag: str) -> str:
    """The name that a task's runs share: object_swap_t3 for object_swap_t3_s10."""
    return re.sub(r"_s\d+$", "", tag)


def checked_name(what: str, name: str) -> str:
    """`name`, if it can be one part of a path."""
    if not re.fullmatch(r"\w[\w.+-]*", name) or len(name.encode()) > _MAX_NAME_BYTES:
        raise BadInput(
            f"{what} {name!r:.120} is not a plain name. Use letters, digits, _ and -, "
            f"{_MAX_NAME_BYTES} bytes at most."
        )
    return name


def read_note(path: Path) -> Note:
    return make_note(path, *split_note(path, note_text(path)))


def note_text(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > MAX_NOTE_BYTES:
        raise BadInput(f"{path}: a note is a file of at most {MAX_NOTE_BYTES:,} bytes.")
    return read_text(path)


def split_note(path: Path, text: str) -> tuple[dict[str, Any], str]:
    """The front matter, which may be absent, and the rest."""
    start = text.lstrip()
    if start.partition("\n")[0].rstrip() != "---":
        return {}, text.strip()
    if not (match := _FRONT_MATTER.match(start)):
        raise BadInput(f"{path}: the front matter has no end. Close it with a line of ---.")
    above = "\n" * (text.removesuffix(start).count("\n") + 1)
    fields = parse_yaml(above + match[1], path, as_written, may_repeat=True) or {}
    if not isinstance(fields, dict):
        raise BadInput(f"{path}: the front matter must be lines like `scope: global`.")
    return given(fields), start[match.end() :].strip()


def given(fields: Mapping[Any, Any]) -> dict[str, Any]:
    """The fields that have a value. A key with nothing after it counts as left out."""
    return {str(key): value for key, value in fields.items() if value is not None}


def make_note(path: Path, fields: Mapping[str, Any], body: str) -> Note:
    check_version(fields, path, FORMAT_VERSION)
    if not fields.keys() & {"scope", "confidence", "evidence"}:
        return Note(path, fields, body, None)
    scope = fields.get("scope")
    if not isinstance(scope, str) or scope not in _SCOPES:
        found = f", not {scope!r:.40}" if isinstance(scope, str) else ""
        raise BadInput(f"{path}: the front matter needs `scope: global` or `scope: suite`{found}.")
    if isinstance(evidence := fields.get("evidence"), dict):
        fields = {**fields, "evidence": given(evidence)}
    model: type[_Global | _Suite] = _Global if scope == "global" else _Suite
    return Note(path, fields, body, validated(model, fields, path))


def format_note(fields: Mapping[str, Any], body: str) -> str:
    stamped = {**fields, "format_version": FORMAT_VERSION}
    front = yaml.safe_dump(stamped, sort_keys=False, allow_unicode=True, width=1000)
    return f"---\n{front}---\n\n{body}\n"
