"""The `rpent` command. Only the subcommand that is asked for is imported."""

from __future__ import annotations

import importlib
import logging
import os
import pkgutil
import sys
from collections.abc import Sequence
from inspect import signature

from cyclopts import App, CycloptsError, Parameter

from rpent.errors import RpentError, unknown
from rpent.registry import load_robot, robot_names
from rpent.version import __version__
from rpent_apps.cli import commands

COMMANDS = [module.name for module in pkgutil.iter_modules(commands.__path__)]


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 solved or done, 1 not solved, 2 bad usage or input, 3 a fault."""
    words = list(sys.argv[1:] if argv is None else argv)
    verbose = "--verbose" in words
    words = [word for word in words if word != "--verbose"]
    logging.basicConfig(format="rpent: %(message)s")
    for package in ("rpent", "skills", "bridges", "rpent_apps") if verbose else ():
        logging.getLogger(package).setLevel(logging.DEBUG)
    if words and words[0].startswith("-") and words[0] not in ("-h", "--help", "--version"):
        words.insert(0, "run")
    try:
        return int(_app(words)(words, exit_on_error=False, print_error=False) or 0)
    except CycloptsError as error:
        from rpent_apps.cli.robot_flags import describe_usage_error

        print(f"rpent: {describe_usage_error(error, words)}", file=sys.stderr)
        return 2
    except RpentError as error:
        if verbose:
            logging.exception("The error came from here")
        print(f"rpent: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        print("rpent: Interrupted.", file=sys.stderr)
        return 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def _app(words: list[str]) -> App:
    app = App(
        name="rpent",
        help="Robots as MCP servers. Add --verbose to any command for tracebacks.",
        version=__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    first = words[0] if words and not words[0].startswith("-") else None
    if first is not None and first not in COMMANDS:
        own = load_robot(first).get_env_spec().commands if first in robot_names() else {}
        if not own:
            raise unknown("command", first, COMMANDS)
        group = app.command(App(name=first))
        for name, function in own.items():
            group.command(function, name=name)
        return app
    for name in COMMANDS:
        if first in (None, name):
            _add(app, f"{commands.__name__}.{name}", words)
    return app


def _add(app: App, path: str, words: list[str]) -> None:
    """Add the command at `path`: a module's `command`, or a package as a group of subcommands."""
    module, name = importlib.import_module(path), path.rpartition(".")[2]
    if hasattr(module, "__path__"):
        group = app.command(App(name=name, help=module.__doc__))
        names = [each.name for each in pkgutil.iter_modules(module.__path__)]
        asked = words[1] if len(words) > 1 and not words[1].startswith("-") else None
        if asked not in (None, *names):
            raise unknown(f"{name} command", asked, names)
        for each in [asked] if asked else names:
            _add(group, f"{path}.{each}", words if asked else ["--help"])
    elif isinstance(module.command, App) or "options" not in signature(module.command).parameters:
        app.command(module.command, name=name)
    else:
        from rpent_apps.cli.robot_flags import with_robot_flags

        app.command(with_robot_flags(module.command, words), name=name)
