"""Workers on a Ray cluster. Each is an actor that runs a local worker on its node.

The nodes share no disk with the sweep: the planner's files go out, and each run comes back.
"""

from __future__ import annotations

import contextlib
import io
import logging
import shutil
import socket
import tempfile
import threading
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from bridges.planners.flags import PlannerFlags
from rpent.errors import Fault, describe
from rpent.rpc.endpoint import Endpoint
from rpent.spec import RobotOptions
from rpent.version import __version__
from rpent_apps.evaluation.sweep import local
from rpent_apps.evaluation.sweep.code import fingerprint
from rpent_apps.evaluation.sweep.inputs import with_recipes
from rpent_apps.evaluation.sweep.local import LocalWorker
from rpent_apps.evaluation.sweep.settings import named_paths
from rpent_apps.evaluation.sweep.worker import GRACE_S

_CONNECT_TIMEOUT_S = 10.0
_PING_EVERY_S = 5.0


@contextlib.contextmanager
def connected(address: str) -> Iterator[int]:
    """Join a running cluster. Yields its count of CPUs."""
    host_port = address.removeprefix("ray://")
    endpoint = None if address == "auto" else Endpoint.parse(host_port)
    try:
        if endpoint is not None:
            # Ray itself would keep trying for minutes.
            socket.create_connection((endpoint.host, endpoint.port), _CONNECT_TIMEOUT_S).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError, RayError) as error:
        raise Fault(
            f"Cannot join a Ray cluster at {address}: {describe(error).removesuffix('.')}. "
            "Check `ray status`, and RAY_AUTH_TOKEN."
        ) from error
    try:
        yield int(ray.cluster_resources().get("CPU", 0))
    finally:
        ray.shutdown()


@dataclass(frozen=True)
class _Returned:
    records: bytes
    log: bytes
    """What the worker has logged since the last episode."""
    problem: str | None


class _OnNode:
    def __init__(
        self,
        code: str,
        robot: str,
        flags: PlannerFlags,
        archives: Mapping[str, bytes],
        sweep: str | None,
    ) -> None:
        if code != fingerprint(robot):
            raise Fault(f"A node's code (rpent-mcp {__version__}) differs from the sweep's.")
        self._scratch = tempfile.TemporaryDirectory(prefix="rpent-")
        self._root = Path(self._scratch.name)
        for flag, archive in archives.items():
            _unpack(archive, self._root / flag)
        moved = {flag: self._root / flag / getattr(flags, flag).name for flag in archives}
        self._log, self._logged = self._root / "worker.log", 0
        node = ray.util.get_node_ip_address()  # type: ignore[no-untyped-call]
        self._log.write_text(f"A worker begins on the node {node}.\n")
        self._worker = LocalWorker(
            robot, flags.model_copy(update=moved), self._log, cores=1, sweep=sweep
        )

    def run(self, options: RobotOptions, log_at_home: str) -> _Returned:
        problem = None
        with tempfile.TemporaryDirectory(dir=self._root) as name:
            folder = Path(name)
            try:
                self._worker.run(options, folder)
            except Fault as fault:
                problem = str(fault).replace(str(self._log), log_at_home)
            records = _pack(folder.rglob("*"), folder)
        log = self._log.read_bytes()[self._logged :]
        self._logged += len(log)
        return _Returned(records, log, problem)

    def ping(self) -> None:
        """Answers unless the actor is frozen."""

    def stop(self) -> None:
        self._worker.stop()
        self._scratch.cleanup()


class RayWorker:
    """A worker on one CPU of the cluster. If its actor is lost, the next episode gets a new one."""

    def __init__(
        self, robot: str, flags: PlannerFlags, log: Path, sweep: str | None = None
    ) -> None:
        paths = named_paths(flags)
        archives = {flag: _pack(with_recipes(path), path.parent) for flag, path in paths.items()}
        self._arguments = (
            fingerprint(robot),
            robot,
            flags.model_copy(update=paths),
            archives,
            sweep,
        )
        self._log = log
        self._actor: Any = None
        self._answered: Any = None
        self._stopped = False
        self._lock = threading.Lock()

    def run(self, options: RobotOptions, folder: Path) -> None:
        try:
            returned = self._watched(self._running(), options)
        except RayError as error:
            with self._lock:
                self._actor = None
            raise Fault(f"The Ray worker was lost: {_cause(error)}") from error
        try:
            self._log.parent.mkdir(exist_ok=True)
            with self._log.open("ab") as log:
                log.write(returned.log)
            # The run appears whole or not at all, so a kill here cannot leave half of it scored.
            draft = folder.with_name(f".{folder.name}.part")
            if _unpack(returned.records, draft):
                draft.rename(folder)
        except OSError as error:
            raise Fault(f"Cannot write {folder}: {error.strerror}.") from error
        if returned.problem is not None:
            raise Fault(returned.problem)

    def stop(self) -> None:
        with self._lock:
            self._stopped, actor, self._actor = True, self._actor, None
        if actor is not None:
            ray.wait([actor.stop.remote()], timeout=GRACE_S)
            ray.kill(actor)

    def _watched(self, actor: Any, options: RobotOptions) -> _Returned:
        """Run an episode, and end an actor that falls silent. A new one may wait for a CPU."""
        if actor is not self._answered:
            ray.get(actor.ping.remote())
            self._answered = actor
        running = actor.run.remote(options, str(self._log))
        while not ray.wait([running], timeout=_PING_EVERY_S)[0]:
            if not ray.wait([actor.ping.remote()], timeout=local.SILENCE_S)[0]:
                ray.kill(actor)
                with self._lock:
                    self._actor = None
                raise Fault(f"The Ray worker froze, and was ended after {local.SILENCE_S:g} s.")
        returned: _Returned = ray.get(running)
        return returned

    def _running(self) -> Any:
        with self._lock:
            if self._stopped:
                raise Fault("The sweep has ended.")
            if self._actor is None:
                placed: Any = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(_OnNode)
                self._actor = placed.options(max_concurrency=3).remote(*self._arguments)
            return self._actor


def _cause(error: RayError) -> str:
    """The last line of Ray's long message, which names what went wrong."""
    return str(error).strip().rpartition("\n")[2].partition(" Worker exit type")[0]


def _pack(paths: Iterable[Path], root: Path) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", strict_timestamps=False) as archive:
        for path in filter(Path.is_file, paths):
            archive.write(path, path.relative_to(root))
    return buffer.getvalue()


def _unpack(data: bytes, folder: Path) -> bool:
    """Replace `folder` with the archive's files. Returns whether there were any."""
    shutil.rmtree(folder, ignore_errors=True)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        archive.extractall(folder)
        return bool(archive.namelist())
