"""A network namespace with only loopback, from which nothing can leave the machine.

`isolated(command)` puts one command in a new one. `with loopback_only():` moves the calling thread
there, with the sockets, threads and processes that it starts inside the block. Both skip the test
where namespaces are not allowed. From a shell: `python tests/support/netns.py COMMAND...`.
"""

import contextlib
import ctypes
import fcntl
import functools
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

_NEW_NETWORK, _NEW_USER = 0x40000000, 0x10000000
_SET_FLAGS, _UP = 0x8914, 0x1


def isolated(command):
    """`command` as one that runs in a namespace of its own, under the same process id."""
    if refusal := _refusal():
        _skip(refusal)
    return [sys.executable, __file__, *map(str, command)]


@contextlib.contextmanager
def loopback_only():
    """Start no session fixture or shared thread pool in the block: it would stay inside."""
    with contextlib.ExitStack() as stack:
        try:
            outside = stack.enter_context(Path("/proc/thread-self/ns/net").open("rb"))
            _libc("unshare", _NEW_NETWORK)
        except OSError as error:
            _skip(f"{error}; try `unshare -rn pytest`")
        stack.callback(_libc, "setns", outside.fileno(), _NEW_NETWORK)
        _raise_loopback()
        yield


def _skip(reason):
    import pytest

    pytest.skip(f"Cannot make a network namespace: {reason}")


@functools.cache
def _refusal():
    trial = subprocess.run([sys.executable, __file__, "true"], capture_output=True, text=True)
    return trial.stderr.strip().rpartition("\n")[2] if trial.returncode else None


def _libc(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _raise_loopback():
    with socket.socket() as probe:
        fcntl.ioctl(probe, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    assert [name for _, name in socket.if_nameindex()] == ["lo"], socket.if_nameindex()


def _enter():
    """A user who may not make a network namespace may still make one in a user namespace."""
    user, group = os.getuid(), os.getgid()
    try:
        _libc("unshare", _NEW_NETWORK)
    except PermissionError:
        _libc("unshare", _NEW_USER | _NEW_NETWORK)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    _raise_loopback()


if __name__ == "__main__":
    _enter()
    os.execvp(sys.argv[1], sys.argv[1:])
