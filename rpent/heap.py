"""Settings of Python's and glibc's memory management, for processes that handle camera frames."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import sys
from collections.abc import Iterator

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_MIB = 2**20


def reuse_freed_memory() -> None:
    """Keep one heap, and keep up to 128 MiB of it when it is freed.

    By default glibc hands each large array back to the system, and the next one costs a page fault
    for every 4 kB. It also gives each thread a heap, which would keep a few frames' worth.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 32 * _MIB)
        mallopt(_M_TRIM_THRESHOLD, 128 * _MIB)


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """For a block of large imports: the garbage collector skips what they make, now and later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
