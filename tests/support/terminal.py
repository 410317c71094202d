"""`rpent` in a pseudo-terminal."""

import contextlib
import os
import pty
import select
import subprocess

from tests.support.processes import RPENT, environment, until


class Terminal:
    def __init__(self, *words, user=None):
        """With a `user`, it has that account's environment and nothing of this one's."""
        self._keys, far_end = pty.openpty()
        self.process = subprocess.Popen(
            [*RPENT, *map(str, words)],
            env=(user.env if user else environment()) | {"TERM": "dumb"},
            **dict.fromkeys(("stdin", "stdout", "stderr"), far_end),
        )
        os.close(far_end)
        self.screen, self._read_to = "", 0

    def type(self, line):
        os.write(self._keys, f"{line}\n".encode())

    async def shows(self, text):
        """Wait for `text`, after whatever was waited for before."""

        def found():
            with contextlib.suppress(OSError):
                while select.select([self._keys], [], [], 0)[0]:
                    self.screen += os.read(self._keys, 65536).decode(errors="replace")
            return text in self.screen[self._read_to :] or self.process.poll() is not None

        await until(found)
        found()
        assert text in self.screen[self._read_to :], self.screen
        self._read_to = self.screen.index(text, self._read_to) + len(text)

    def end_input(self):
        os.write(self._keys, b"\x04")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._keys)
