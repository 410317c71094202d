"""Shows a sweep's progress: a bar in a terminal, or a line for each episode in a log."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator

from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from bridges.display import Display
from rpent_apps.evaluation.sweep.folder import Sweep
from rpent_apps.evaluation.sweep.results import Result


@contextlib.contextmanager
def showing(sweep: Sweep, display: Display) -> Iterator[Callable[[Result], None]]:
    """Yields the function to call with each new result."""
    live, total = display.console.is_terminal, sweep.settings.episodes
    endings = Counter(result.ending for result in sweep.results.values())
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=display.console, transient=True, refresh_per_second=2)
    task = bar.add_task("starting", total=total, completed=endings.total())

    def show(result: Result) -> None:
        endings[result.ending] += 1
        bar.update(task, advance=1, description=f"{endings['solved']} solved")
        if not (live and result.success):
            line = f"[{endings.total()}/{total}] {_describe(result)}"
            display.say(line, "red" if result.error else "")

    with bar if live else contextlib.nullcontext():
        yield show


def _describe(result: Result) -> str:
    ending = f"{result.ending.replace('_', ' ')}, {result.steps} steps, {result.seconds:.1f} s"
    return f"{result.episode}: {ending}. {result.error or result.reason or ''}".strip()
