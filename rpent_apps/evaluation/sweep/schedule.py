"""Hands episodes to workers and records their results, from wherever the sweep last stopped."""

from __future__ import annotations

import queue
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

from rpent.errors import BadInput, Fault
from rpent.records.run import Run
from rpent.records.views import write_views
from rpent.registry import load_robot
from rpent.spec import RobotOptions
from rpent_apps.evaluation.sweep.folder import Sweep
from rpent_apps.evaluation.sweep.grid import Job
from rpent_apps.evaluation.sweep.results import Result, read_result, result_for
from rpent_apps.viewer.report.page import write_page

# A sweep that begins with this many faults and nothing else is set up wrongly, and stops.
HOPELESS_FAULTS = 3


class Worker(Protocol):
    """Runs a sweep's episodes one at a time, in a local process or on a cluster."""

    def run(self, options: RobotOptions, folder: Path) -> None:
        """Run an episode and leave its records in `folder`, or raise `Fault`."""

    def stop(self) -> None:
        """End the running episode and the worker. Any thread may call."""


class EpisodeQueue:
    """Hands out jobs, keeping each worker on one scene, since a new seed loads far faster."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._scenes: dict[Hashable, deque[Job]] = {}
        for job in jobs:
            self._scenes.setdefault(job.scene, deque()).append(job)
        self._untouched = deque(self._scenes.values())
        self._lock = threading.Lock()

    def take(self, last: Job | None) -> Job | None:
        with self._lock:
            if last is not None and self._scenes[last.scene]:
                return self._scenes[last.scene].popleft()
            if self._untouched:
                return self._untouched.popleft().popleft()
            longest = max(self._scenes.values(), key=len, default=None)
            return longest.pop() if longest else None


def remaining(sweep: Sweep, jobs: Sequence[Job], unplanned: Mapping[str, str]) -> list[Job]:
    """The episodes still to run, after scoring those that ended unrecorded or have no plan."""
    faulty, left = sweep.forget_faults(), []
    for job in jobs:
        if job.name in sweep.results:
            continue
        result = _collect(sweep, job)
        if result is not None and result.ending != "fault":
            sweep.add(result)
        elif job.name in unplanned:
            sweep.set_aside(job.name)
            sweep.add(result_for(job, "no_plan", reason=unplanned[job.name], attempts=0))
        else:
            left.append(job)
    return sorted(left, key=lambda job: job.name in faulty)


def run_jobs(
    sweep: Sweep,
    jobs: Sequence[Job],
    workers: Sequence[Worker],
    retries: int,
    on_result: Callable[[Result], None],
) -> None:
    """Run every job, and stop the workers. Only the calling thread writes results."""
    pending, ending = EpisodeQueue(jobs), threading.Event()
    ended: queue.SimpleQueue[Result | Exception] = queue.SimpleQueue()

    def work(worker: Worker) -> None:
        job = None
        try:
            while not ending.is_set() and (job := pending.take(job)):
                ended.put(_attempt(sweep, job, worker, retries, ending))
        except Exception as error:  # noqa: BLE001 - raised again on the calling thread
            ended.put(error)
        worker.stop()

    with ThreadPoolExecutor(2 * len(workers)) as threads:
        try:
            for worker in workers:
                threads.submit(work, worker)
            faults = 0
            for count in range(1, len(jobs) + 1):
                result = ended.get()
                if isinstance(result, Exception):
                    raise result
                sweep.add(result)
                on_result(result)
                faults += result.ending == "fault"
                if faults == count == HOPELESS_FAULTS < len(jobs):
                    raise Fault(f"The first {faults} episodes all met a fault. {result.error}")
        finally:
            ending.set()
            for worker in workers:
                threads.submit(worker.stop)


def _attempt(
    sweep: Sweep, job: Job, worker: Worker, retries: int, ending: threading.Event
) -> Result:
    """Run an episode, and again after a fault. One that was scored is never run again."""
    for _ in range(1 + retries):
        sweep.set_aside(job.name)
        problem = "The worker was told to stop."
        try:
            worker.run(job.options, sweep.run_folder(job.name))
        except Fault as fault:
            problem = str(fault)
            sweep.note_fault(job.name, problem)
        result = _collect(sweep, job) or result_for(
            job, "fault", error=problem, attempts=sweep.attempts(job.name)
        )
        if result.ending != "fault" or ending.is_set():
            break
    return result


def _collect(sweep: Sweep, job: Job) -> Result | None:
    """Read the result in the episode's folder, if there is one, and write the run's page."""
    try:
        run = Run(sweep.run_folder(job.name))
        if not sweep.made(run) or run.task != job.options.task_fields():
            return None
        result = read_result(job, run)
        result = result and result.diagnosed(run)
    except BadInput:
        return None
    if result is None:
        return None
    if not run.transcript_path.exists():
        write_views(run, load_robot(run.robot).get_env_spec())
    write_page(run)
    return result.model_copy(update={"attempts": sweep.attempts(job.name)})
