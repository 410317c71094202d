"""Turns the signals that end a program into an orderly stop."""

from __future__ import annotations

import asyncio
import contextlib
import signal
from collections.abc import Callable, Iterator

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextlib.contextmanager
def on_ending_signal(react: Callable[[], object]) -> Iterator[None]:
    """Call `react` in the running event loop on Ctrl-C, SIGTERM or a closed terminal."""
    loop = asyncio.get_running_loop()
    # A signal that is being ignored, as under nohup, stays ignored.
    before = {n: signal.getsignal(n) for n in ENDING_SIGNALS}
    before = {n: old for n, old in before.items() if n != signal.SIGHUP or old != signal.SIG_IGN}
    for number in before:
        loop.add_signal_handler(number, react)
    try:
        yield
    finally:
        for number, old in before.items():
            loop.remove_signal_handler(number)
            signal.signal(number, old)
