"""Shows a run in the terminal as it happens, on standard error."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from rich.console import Console
from rich.status import Status
from rich.text import Text

from rpent.files.jsonfiles import dumps, plain
from rpent.spec import Check

# Stripped from the agent's text, which could otherwise control the operator's terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Display:
    """Prints a line for each event, and below them a spinner for the work in progress."""

    def __init__(self, *, quiet: bool = False, spinner: bool = True) -> None:
        """Leave the `spinner` off while a person types, since it would wipe their line."""
        self.console = Console(stderr=True, quiet=quiet, highlight=False, soft_wrap=True)
        self._spins = spinner and self.console.is_terminal and not quiet
        self._spinner: Status | None = None

    def busy(self, doing: str) -> None:
        if not self._spins:
            return
        if self._spinner is None:
            self._spinner = self.console.status(_text(doing))
            self._spinner.start()
        self._spinner.update(_text(doing))

    def idle(self) -> None:
        if self._spinner is not None:
            self._spinner.stop()
            self._spinner = None

    def say(self, text: str, style: str = "") -> None:
        self.console.print(_text(text, style))

    def call(self, tool: str, arguments: Mapping[str, Any]) -> None:
        shown = " ".join(f"{name}={_brief(value)}" for name, value in arguments.items())
        self.console.print(Text.assemble(("> ", "dim"), _text(tool, "bold"), " ", _text(shown)))
        self.busy(tool)

    def result(self, data: Mapping[str, Any]) -> None:
        if "error" in data:
            self.say(f"  {data['error']}", "red")
        elif outcome := (data.get("log") or {}).get("result"):
            notes = [str(outcome.get("stop_reason", "done")).replace("_", " ")]
            if things := outcome.get("things"):
                notes = [f"found {' and '.join(map(_found, things))}"]
                notes += ["not sure"] * (outcome.get("sure") is False)
            notes += ["holding"] * bool(outcome.get("holding"))
            notes += [f"{outcome.get('steps_used')} control steps"]
            self.say(f"  {', '.join(notes)}", "green" if outcome.get("reached") else "yellow")
        elif data.get("world_xyz"):
            self.say(f"  at {dumps(plain(data['world_xyz'], 3))}", "green")


def _text(text: str, style: str = "") -> Text:
    return Text(_CONTROL.sub("", text), style)


def _found(thing: Mapping[str, Any]) -> str:
    """One entry of what `find` returns. A place on the bare table has no id."""
    name = "a spot" if thing.get("id") is None else f"id {thing['id']}"
    return f"{name} at {_brief(thing.get('world_xyz'))}"


def _brief(value: Any) -> str:
    """A value shortened to fit in a line. The run folder keeps the full value."""
    text = dumps(plain(value, 3))
    if len(text) <= 70:
        return text
    return "{...}" if isinstance(value, Mapping) else f"{text[:66]}...{text[-1]}"


def show_checks(title: str, checks: Iterable[Check]) -> bool:
    """Print each check as it completes, since a device may be slow. Returns whether all passed."""
    print(f"\n{title}")
    passed = True
    for check in checks:
        mark = "ok  " if check.passed else "FAIL"
        print(f"  {mark}  {check.name:<11}  {check.detail}", flush=True)
        passed &= check.passed
    return passed
