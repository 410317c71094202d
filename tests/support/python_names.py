"""The Python names that programs rely on: modules, functions, classes and their arguments.

`python -m tests.support.python_names > tests/released_python.txt` records them at a release.
Given that file, it prints each name that no longer works. Both import every module, so a test
runs this in a process of its own.
"""

import ast
import importlib
import importlib.util
import inspect
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = ("rpent", "prompts", "skills", "robots", "mcp_servers", "bridges", "rpent_apps")
RUNNABLE = "-m"
_HEADER = """\
# The Python names of the release. tests/test_promises.py fails if one goes or narrows.
# At a release, and only then: python -m tests.support.python_names > tests/released_python.txt
#
# `a=` has a default, and -m marks a module that `python -m` runs.

"""
_PREFIXES = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}


def record():
    paragraphs = []
    for path in sorted(path for name in PACKAGES for path in (ROOT / name).rglob("*.py")):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        source = path.read_text(encoding="utf-8")
        entries = [RUNNABLE] * ('__name__ == "__main__"' in source or path.stem == "__main__")
        module = None if path.stem == "__main__" else _imported(name)
        for each in _public(ast.parse(source)):
            entries += _entries(each, getattr(module, each)) if module else [each]
        lines = textwrap.wrap(" ".join(entries), 96, break_long_words=False, break_on_hyphens=False)
        paragraphs.append(f"{name}:\n" + "".join(f"    {line}\n" for line in lines))
    return _HEADER + "".join(paragraphs)


def breaks(text):
    name = module = None
    for word in " ".join(line for line in text.splitlines() if line[:1] != "#").split():
        if word.endswith(":"):
            name = word[:-1]
            if (spec := importlib.util.find_spec(name)) is None:
                yield f"{name} is gone"
            module = spec and not name.endswith("__main__") and _imported(name)
        elif word == RUNNABLE:
            if module and "__main__" not in repr(spec.loader.get_code(name).co_consts):
                yield f"python -m {name} runs nothing"
        elif module and (problem := _problem(module, word)):
            yield f"{name}: {word} {problem}"


def narrows(old, new):
    """Whether some call that fits the arguments `old` does not fit `new`."""
    (old_placed, old_all), (new_placed, new_all) = _parsed(old), _parsed(new)
    lost = [name for name in old_all if name not in new_all and "**" not in new_all]
    required = [name for name, optional in new_all.items() if not optional]
    demanded = [name for name in required if old_all.get(name, True)]
    return bool(lost or demanded or new_placed[: len(old_placed)] != old_placed)


def _parsed(arguments):
    """The names that may be given by position, and whether each name is optional."""
    words = [word for word in arguments.split(",") if word]
    placed = words[: next((n for n, word in enumerate(words) if word[0] == "*"), None)]
    named = {
        "**" if word[:2] == "**" else word.rstrip("="): word[0] == "*" or word[-1] == "="
        for word in words
        if word != "*"
    }
    return [word.rstrip("=") for word in placed], named


def _problem(module, entry):
    path, called, arguments = entry.removesuffix(")").partition("(")
    name, _, member = path.partition(".")
    if not hasattr(module, name):
        return "is gone"
    found = getattr(module, name)
    if member and member not in _members(found, inherited=True):
        return "is gone"
    if called and narrows(arguments, now := _arguments(getattr(found, member or "", found))):
        return f"is now ({now})"
    return None


def _imported(name):
    """None for a module that needs another environment, such as RLinf's."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name.partition(".")[0] in PACKAGES:
            raise
    except ImportError as error:
        if "robosuite" not in str(error):
            raise
    return None


def _public(tree):
    names = []
    for node in tree.body:
        targets = getattr(node, "targets", None) or [getattr(node, "target", None)]
        names += [getattr(node, "name", "_")]
        names += [n.id for t in targets if t for n in ast.walk(t) if isinstance(n, ast.Name)]
        if isinstance(node, ast.ImportFrom):
            names += [each.name for each in node.names if each.asname == each.name]
    return [name for name in dict.fromkeys(names) if name[0] != "_" and name not in ("log", "T")]


def _entries(name, value):
    if inspect.isfunction(value):
        return [f"{name}({_arguments(value)})"]
    if not inspect.isclass(value) or value.__module__.partition(".")[0] not in PACKAGES:
        return [name]
    entries = [f"{name}({_arguments(value)})"]
    for member in _members(value, inherited=False):
        method = getattr(value, member, None)
        called = inspect.isfunction(method) or inspect.ismethod(method)
        entries.append(f"{name}.{member}" + (f"({_arguments(method)})" if called else ""))
    return entries


def _members(kind, *, inherited):
    owners = kind.__mro__ if inherited else [kind]
    names = [n for c in owners for n in (*vars(c).get("__annotations__", ()), *vars(c))]
    return [name for name in dict.fromkeys(names) if name[0] != "_" and name != "model_config"]


def _arguments(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return "*args"
    words = []
    for each in parameters:
        if each.kind == each.KEYWORD_ONLY and not any(word[0] == "*" for word in words):
            words.append("*")
        optional = "=" * (each.default is not each.empty)
        words += [_PREFIXES.get(each.kind, "") + each.name + optional] * (each.name != "self")
    return ",".join(words)


if __name__ == "__main__":
    report, sys.stdout = sys.stdout, sys.stderr
    if len(sys.argv) > 1:
        report.writelines(f"{line}\n" for line in breaks(Path(sys.argv[1]).read_text("utf-8")))
    else:
        report.write(record())
