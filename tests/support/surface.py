"""What programs rely on: commands, flags, tools, arguments and RPC methods.

`python -m tests.support.surface > tests/released.txt` records it at a release.
"""

import ast
import asyncio
import functools
import json
import re
import textwrap
import types
import typing
from collections import defaultdict
from pathlib import Path

from cyclopts import Parameter

import rpent
from mcp_servers.operator import operator_server
from mcp_servers.task_selection import TaskSelector
from rpent.episode.reset_tools import with_reset
from rpent.registry import load_robot, robot_names
from rpent_apps.cli import _app
from skills.models.vision import MOLMO, SAM

_SOURCE = Path(rpent.__file__).parents[1]
_HEADER = """\
# What version {version} promises. tests/test_promises.py fails if any of it is taken away.
# At a release, and only then: python -m tests.support.surface > tests/released.txt
#
# An entry is `NAME ACCEPTS = DEFAULT;`, and required if it has no default. (A..B) bounds a number
# or a length. #1 is a first positional argument. Under `--robot R` are the flags that R adds.
"""
_JSON_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
_METHOD = re.compile(r"[a-z0-9]+\.[a-z_]+|healthz")


def surface():
    """For each command, tool and service, its entries by name."""
    return dict([*_commands(), *_tools(), *_services()])


def dumps(found):
    """Owners with the same entries share a paragraph."""
    alike = defaultdict(list)
    for owner, entries in found.items():
        alike[tuple(f"{name} {rest}".strip() + ";" for name, rest in entries.items())].append(owner)
    paragraphs = [f"{', '.join(owners)}:\n{_wrapped(each)}" for each, owners in alike.items()]
    return _HEADER.format(version=rpent.__version__) + "\n" + "".join(paragraphs)


def _wrapped(entries):
    unbroken = " ".join(entry.replace(" ", "\0") for entry in entries)
    lines = textwrap.wrap(unbroken, 96, break_long_words=False, break_on_hyphens=False)
    return "".join(f"    {line}\n" for line in lines).replace("\0", " ")


def loads(text):
    found = {}
    for owners, body in re.findall(r"^(\w.*):\n((?: .*\n)*)", text, re.MULTILINE):
        entries = dict(re.findall(r"([^\s;]+) ?(.*?);\s", body))
        found |= dict.fromkeys(owners.split(", "), entries)
    return found


def command_paths(path=()):
    """The words of every command and group, a robot's own included."""
    names = [name for name in _command(path) if not name.startswith("-")]
    if not path:
        names += [name for name in robot_names() if load_robot(name).get_env_spec().commands]
    for name in names:
        yield (*path, name)
        yield from command_paths((*path, name))


def _command(path, *flags):
    app = _app([*path, "--help", *flags])
    for word in path:
        app = app[word]
    return app


def _commands():
    for path in command_paths():
        if _command(path).default_command is None:
            continue
        name, shared = " ".join(("rpent", *path)), _flags(path)
        for robot in robot_names() if "--robot" in shared else ():
            own = dict(_flags(path, "--robot", robot).items() - shared.items())
            if own:
                yield f"{name} --robot {robot}", dict(sorted(own.items()))
        yield name, shared


def _flags(path, *flags):
    plain = Parameter(negative=())
    found = {}
    for each in _command(path, *flags).assemble_argument_collection(default_parameter=plain):
        if each.children or not each.parse:
            continue
        default = each.field_info.default
        default = None if default is each.field_info.empty else default
        entry = _entry(_of_hint(each.hint), each.required, default)
        places = [] if each.index is None else [f"#{each.index + 1}"]
        found |= {name: entry for name in (*places, *each.names) if name[0] in "#-"}
    return found


def _of_hint(hint):
    origin, members = typing.get_origin(hint), typing.get_args(hint)
    if origin is typing.Literal:
        return list(map(repr, members))
    if origin in (typing.Union, types.UnionType):
        return [kind for each in members if each is not types.NoneType for kind in _of_hint(each)]
    if origin is typing.Annotated:
        return _of_hint(members[0])
    return [f"[{kind}]" for kind in _of_hint(members[0])] if members else [hint.__name__]


def _tools():
    for robot in robot_names():
        spec, usual = load_robot(robot).get_env_spec(), load_robot(robot).get_toolkit()
        kits = {robot: usual} | {f"{robot}/{name}": kit for name, kit in usual.by_contract.items()}
        for name, kit in kits.items():
            choosing = list(TaskSelector(spec, kit, {}).toolkit) if spec.tasks else []
            for tool in [*with_reset(kit, spec), *choosing]:
                yield f"{name} {tool.name}", _arguments(kit.schema(tool))
    for tool in asyncio.run(operator_server(None).list_tools()):
        yield f"operator {tool.name}", _arguments(tool.parameters)


def _arguments(schema):
    return {
        name: _entry(_of_schema(each), name in schema["required"], each.get("default"))
        for name, each in schema["properties"].items()
    }


def _of_schema(schema):
    if "anyOf" in schema:
        return [kind for each in schema["anyOf"] for kind in _of_schema(each)]
    if "enum" in schema:
        return list(map(repr, schema["enum"]))
    kinds = [_JSON_TYPES.get(schema.get("type"), "object")]
    if "items" in schema:
        kinds = [f"[{kind}]" for kind in _of_schema(schema["items"])]
    low, high = (
        next((value for key, value in schema.items() if end in key.lower()), "")
        for end in ("min", "max")
    )
    return [kind + f"({low}..{high})" * (low != "" or high != "") for kind in kinds]


def _entry(kinds, required, default):
    return "|".join(kinds) + ("" if required else f" = {json.dumps(default, default=str)}")


def _services():
    """Read from the source, since some services start only beside hardware or weights."""
    for name in [*robot_names(), "models"]:
        own = ["skills/models"] if name == "models" else [f"robots/{name}", "robots/_shared"]
        paths = [path for part in (*own, "rpent") for path in (_SOURCE / part).rglob("*.py")]
        found = {word for path in paths for word in _served_by(path)}
        if name == "models":
            found |= {method for each in (SAM, MOLMO) for method in each.backend(None).methods}
            found = {word for word in found if not word.startswith("robot.")}
        yield f"{name} services", dict.fromkeys(sorted(found), "")


@functools.cache
def _served_by(path):
    """A module's argparse flags, and the keys of its tables of methods."""
    source, found = path.read_text(encoding="utf-8"), []
    serves = re.search(r"Backend\(|Methods|METHODS|_methods\(|add_argument", source)
    for node in ast.walk(ast.parse(source)) if serves else ():
        if isinstance(node, ast.Dict):
            found += filter(_METHOD.fullmatch, _texts(node.keys))
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "Backend":
            tables = [*node.args, *(each.value for each in node.keywords if each.arg != "declares")]
            found += [key for table in tables for key in _texts(getattr(table, "keys", []))]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("add", "_argument")):
            found += [word for word in _texts(node.args) if word.startswith("--")]
    return found


def _texts(nodes):
    return [str(node.value) for node in nodes if isinstance(node, ast.Constant)]


if __name__ == "__main__":
    print(dumps(surface()), end="")
