"""Turns the signals that end a program into an orderly stop."""

from __future__ import annotations

import asyncio
import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextlib.contextmanager
def on_ending_signal(react: Callable[[], object]) -> Iterator[None]:
    """Call `react` in the running event loop on Ctrl-C, SIGTERM or a closed terminal."""
    loop = asyncio.get_running_loop()
    before = _handlers()
    for number in before:
        loop.add_signal_handler(number, react)
    try:
        yield
    finally:
        for number, old in before.items():
            loop.remove_signal_handler(number)
            signal.signal(number, old)


@contextlib.contextmanager
def signals_as_ctrl_c() -> Iterator[None]:
    """Raise `KeyboardInterrupt` on any ending signal, for code that has no event loop."""
    with _handled_by(signal.default_int_handler):
        yield


@contextlib.contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Yield an event that an ending signal sets. A second Ctrl-C raises `KeyboardInterrupt`."""
    asked = threading.Event()

    def ask(number: int, _: object) -> None:
        if asked.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        asked.set()

    with _handled_by(ask):
        yield asked


@contextlib.contextmanager
def _handled_by(handler: Callable[[int, Any], object]) -> Iterator[None]:
    before = _handlers()
    for number in before:
        signal.signal(number, handler)
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, old)


def _handlers() -> dict[signal.Signals, Any]:
    """The handlers to replace. A hang-up that is being ignored, as under nohup, stays ignored.

    Off the main thread there are none: the hosting program handles signals.
    """
    if threading.current_thread() is not threading.main_thread():
        return {}
    handlers = {n: signal.getsignal(n) for n in ENDING_SIGNALS}
    return {n: old for n, old in handlers.items() if n != signal.SIGHUP or old != signal.SIG_IGN}
