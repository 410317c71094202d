"""Starts and supervises a worker process on this machine."""

from __future__ import annotations

import contextlib
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from multiprocessing.connection import wait
from pathlib import Path

from bridges.planners.flags import PlannerFlags
from rpent.errors import Fault
from rpent.spec import RobotOptions
from rpent_apps.evaluation.sweep.worker import GRACE_S

# A worker that is silent for this long counts as frozen. It allows for a start on a busy machine.
SILENCE_S = 120.0
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class LocalWorker:
    """A worker process, started for the first episode and again if it dies or freezes."""

    def __init__(
        self,
        robot: str,
        flags: PlannerFlags,
        log: Path,
        cores: int,
        inherit: Sequence[int] = (),
        sweep: str | None = None,
    ) -> None:
        """`cores` is this worker's share of the machine, which the software renderer may use."""
        self._command = [
            sys.executable,
            "-P",
            "-m",
            "rpent_apps.evaluation.sweep.worker",
            robot,
            str(log),
        ]
        self._flags = flags
        self._sweep = sweep
        self._log = log
        self._inherit = inherit
        # With 0, llvmpipe draws on the calling thread and starts none of its own.
        threads = {"LP_NUM_THREADS": str(cores if cores > 1 else 0)}
        self._environment = dict.fromkeys(_THREAD_VARIABLES, "1") | threads | dict(os.environ)
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False
        self._lock = threading.Lock()

    def run(self, options: RobotOptions, folder: Path) -> None:
        process = self._running()
        assert process.stdin is not None and process.stdout is not None
        try:
            pickle.dump((options, self._flags, folder, self._sweep), process.stdin)
            process.stdin.flush()
            problem = _await_reply(process.stdout.fileno())
        except TimeoutError:
            _end(process, grace_s=0)
            raise Fault(
                f"The worker froze, and was ended after {SILENCE_S:g} s. Its log is {self._log}."
            ) from None
        except (OSError, EOFError, ValueError) as error:
            status = _end(process)
            raise Fault(f"The worker died (exit {status}). Its log is {self._log}.") from error
        if problem is not None:
            raise Fault(problem)

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
        if self._process is not None:
            _end(self._process)

    def _running(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._stopped:
                raise Fault("The sweep has ended.")
            if self._process is None or self._process.poll() is not None:
                self._log.parent.mkdir(parents=True, exist_ok=True)
                with self._log.open("ab") as log:
                    self._process = subprocess.Popen(
                        self._command,
                        stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE,
                        stderr=log,
                        env=self._environment,
                        pass_fds=self._inherit,
                        start_new_session=True,
                    )
            return self._process


def _await_reply(pipe: int) -> str | None:
    line = b""
    while b"\n" not in line:
        if not wait([pipe], SILENCE_S):
            raise TimeoutError
        if not (part := os.read(pipe, 65536)):
            raise EOFError
        line = (line + part).lstrip()
    problem: str | None = json.loads(line)
    return problem


def _end(process: subprocess.Popen[bytes], grace_s: float = GRACE_S) -> int:
    """End a worker, and any agent that it leaves behind in its process group."""
    assert process.stdin is not None
    with contextlib.suppress(OSError):
        process.stdin.close()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(grace_s)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    return process.wait()
