"""Reads a BDDL task file, and names the mistakes that LIBERO would crash on, hang on or ignore."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator
from typing import NoReturn

from rpent.errors import BadInput, unknown

MAX_BYTES = 100_000
WORKSPACES = {
    "libero_tabletop_manipulation": ("main_table", "table"),
    "libero_floor_manipulation": ("floor", "floor"),
    "libero_coffee_table_manipulation": ("coffee_table", "coffee_table"),
    "libero_kitchen_tabletop_manipulation": ("kitchen_table", "kitchen_table"),
    "libero_living_room_tabletop_manipulation": ("living_room_table", "living_room_table"),
    "libero_study_tabletop_manipulation": ("study_table", "study_table"),
}
"""For each of LIBERO's problems, the name and the type of the fixture that things stand on."""
_ARITY = {"on": 2, "in": 2, "open": 1, "close": 1, "turnon": 1, "turnoff": 1, "up": 1}
_REQUIRED = ("problem", ":language", ":regions", ":fixtures", ":init", ":goal")
_OPTIONAL = (":domain", ":objects", ":obj_of_interest", ":requirements")
_NUMBERS = {":ranges": 4, ":yaw_rotation": 2}
_MAX_DEPTH = 20


class _Group(list["_Group | str"]):
    """What stands between two parentheses."""

    line = 1

    def refuse(self, problem: object) -> NoReturn:
        raise BadInput(f"line {self.line}: {problem}")

    @property
    def head(self) -> str:
        if not self or not isinstance(self[0], str):
            self.refuse("a name must follow the opening parenthesis.")
        return self[0]

    def words(self) -> list[str]:
        if len(words := [item for item in self if isinstance(item, str)]) < len(self):
            self.refuse(f"({self.head} ...) cannot hold further parentheses.")
        return words

    def groups(self, first: int = 1) -> Iterator[_Group]:
        for item in self[first:]:
            if isinstance(item, str):
                self.refuse(f"{item!r} must stand in parentheses.")
            yield item


def check_problem(text: str, source: object, known_types: Collection[str] | None = None) -> None:
    """A mistake raises a `BadInput` whose message begins with `source`.

    Only the simulator has the `known_types` of objects and fixtures. Without them, any type passes.
    """
    if len(text.encode()) > MAX_BYTES or "\0" in text:
        raise BadInput(f"{source} is not a task file: those are text of under {MAX_BYTES:,} bytes.")
    try:
        _problem(_tree(text), known_types)
    except BadInput as error:
        raise BadInput(f"{source}, {error}") from None


def _tree(text: str) -> _Group:
    stack = [_Group()]
    for number, line in enumerate(text.lower().split("\n"), 1):
        for token in re.findall(r"[()]|[^\s()]+", line.partition(";")[0]):
            if token == "(":
                stack[-1].append(group := _Group())
                stack.append(group)
                group.line = number
                if len(stack) > _MAX_DEPTH:
                    group.refuse("the parentheses are nested too deeply.")
            elif len(stack) == 1:
                raise BadInput(f"line {number}: {token!r:.40} is outside (define ...).")
            elif token == ")":
                stack.pop()
            else:
                stack[-1].append(token)
    if len(stack) > 1:
        stack[-1].refuse("this parenthesis is never closed.")
    whole = list(stack[0].groups(0))
    if len(whole) != 1 or whole[0].head != "define":
        (whole or stack)[-1].refuse("a task file is one (define ...).")
    return whole[0]


def _problem(define: _Group, known_types: Collection[str] | None) -> None:
    sections: dict[str, _Group] = {}
    for group in define.groups():
        if group.head not in (*_REQUIRED, *_OPTIONAL):
            group.refuse(unknown("section", group.head, (*_REQUIRED, *_OPTIONAL)))
        if sections.setdefault(group.head, group) is not group:
            group.refuse(f"({group.head} ...) is there twice.")
    for name in _REQUIRED:
        if len(sections.get(name, ())) < 2:
            sections.get(name, define).refuse(f"({name} ...) is missing or empty.")
    if (kind := sections["problem"].words()[-1]) not in WORKSPACES:
        sections["problem"].refuse(unknown("problem", kind, WORKSPACES))
    if ":domain" in sections and sections[":domain"][-1] != "robosuite":
        sections[":domain"].refuse("the domain must be robosuite.")

    (surface, surface_type), types = WORKSPACES[kind], _typed(sections[":fixtures"], ())
    if types.pop(surface, None) != surface_type:
        sections[":fixtures"].refuse(f"{kind} needs the fixture `{surface} - {surface_type}`.")
    objects = _typed(sections.get(":objects", _Group()), [surface, *types])
    types |= objects
    for name, its_type in types.items():
        if known_types is not None and its_type not in known_types:
            section = sections[":objects" if name in objects else ":fixtures"]
            section.refuse(unknown("type", its_type, sorted(known_types)))
    names = [*types, *_regions(sections[":regions"], surface, types)]
    init = [_predicate(group, names) for group in sections[":init"].groups()]
    for name in types.keys() - {state[1] for state in init if state[0] in ("on", "in")}:
        sections[":init"].refuse(f"{name} has no place. Add (On {name} REGION).")
    goal, *more = sections[":goal"].groups()
    goals = list(goal.groups()) if goal.head == "and" else [goal]
    if more or not goals:
        goal.refuse("the goal is one predicate, or several inside one (And ...).")
    # This refuses parentheses in the instruction.
    sections[":language"].words()
    for each in goals:
        _predicate(each, names)


def _typed(section: _Group, taken: Collection[str]) -> dict[str, str]:
    """Reads `bowl_1 bowl_2 - bowl plate_1 - plate`."""
    types: dict[str, str] = {}
    names: list[str] = []
    words = iter(section.words()[1:])
    for word in words:
        if word in (*taken, *types, *names):
            section.refuse(f"{word} is declared twice.")
        if word != "-":
            names.append(word)
        elif (kind := next(words, "")) in types.values():
            # LIBERO would keep only the later names.
            section.refuse(f"the type {kind} is there twice. Write `a b - {kind}`.")
        elif kind:
            types, names = types | dict.fromkeys(names, kind), []
    if names:
        section.refuse(f"{names[0]} has no type. Write `{names[0]} - TYPE`.")
    return types


def _regions(section: _Group, surface: str, things: Collection[str]) -> dict[str, str]:
    regions = {}
    for region in section.groups():
        given = {group.head: group for group in region.groups()}
        for key, group in given.items():
            if key in _NUMBERS:
                _check_numbers(group)
            elif key not in (":target", ":rgba"):
                group.refuse(unknown("key", key, (":target", ":rgba", *_NUMBERS)))
        if len(given.get(":target", ())) != 2:
            region.refuse(f"the region {region.head} needs (:target NAME).")
        target = given[":target"].words()[1]
        if target == surface and ":ranges" not in given:
            region.refuse(f"the region {region.head} needs (:ranges ((X0 Y0 X1 Y1))).")
        # Some of LIBERO's own files have unused regions of things that they lack.
        if target in (surface, *things):
            regions[f"{target}_{region.head}"] = target
    return regions


def _check_numbers(key: _Group) -> None:
    """LIBERO passes a yaw to `eval`, so anything but a number would be run as code."""
    count, rows = _NUMBERS[key.head], [row for outer in key.groups() for row in outer.groups(0)]
    for row in rows or [key]:
        try:
            values = [float(word) for word in row.words()]
        except ValueError:
            values = []
        if len(values) != count or not all(map(math.isfinite, values)):
            row.refuse(f"{key.head} takes {count} numbers in double parentheses.")
        if count == 4 and (values[0] > values[2] or values[1] > values[3]):
            row.refuse("a range is X0 Y0 X1 Y1, with the low corner first.")


def _predicate(group: _Group, names: Collection[str]) -> tuple[str, ...]:
    if group.head not in _ARITY:
        group.refuse(unknown("predicate", group.head, _ARITY))
    if len(arguments := group.words()[1:]) != _ARITY[group.head]:
        group.refuse(
            f"({group.head} ...) takes {('one name', 'two names')[_ARITY[group.head] - 1]}."
        )
    for name in arguments:
        if name not in names:
            group.refuse(unknown("name", name, names))
    return (group.head, *arguments)
