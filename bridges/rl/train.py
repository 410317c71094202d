"""Runs a training job: learn, keep checkpoints, and export."""

from __future__ import annotations

import contextlib
import io
import os
import tempfile
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import yaml

from bridges.display import Display
from bridges.rl.adapters.contract import check_env
from bridges.rl.distributed import Team, find_team
from bridges.rl.export import export_policy
from bridges.rl.flags import TrainFlags
from bridges.rl.job import Job
from bridges.rl.libraries.base import Setting, make_learner
from bridges.rl.progress import Progress
from bridges.rl.runs import CONFIG, LOG, checkpoint_path, claimed
from bridges.rl.video import Clips
from bridges.rl.watched import Watched
from bridges.signals import stop_requests
from rpent.errors import BadInput, Fault, RpentError, describe
from rpent.records.jsonfiles import write_whole
from rpent.rl.description import describe_env
from rpent.rl.env import BatchedEnv
from rpent.rl.tasks import RlTask

IO_DESCRIPTORS = "io_descriptors.yaml"


class _Halt(Exception):
    """Unwinds the library's loop."""


class Training:
    def __init__(self, job: Job, env: BatchedEnv, folder: Path, team: Team) -> None:
        self.job, self.env, self.folder, self._team = job, env, folder, team
        self.leads, self.interrupted = team.rank == 0, False
        self._steps, self._last = job.done * job.horizon, job.done
        self._watched: Any = Watched(env, self._before_step)
        record = job.record
        setting = Setting(
            folder / job.library,
            record.max_iterations,
            job.done,
            _seed(job, team),
            team.device,
            team.size > 1,
        )
        self.learner = make_learner(job.library, self._watched, job.config, setting)

    @property
    def iteration(self) -> int:
        """How many are complete, when the library is not in mid-update."""
        return self._steps // self.job.horizon

    def run(self, display: Display, stop: threading.Event, clips: Clips | None) -> None:
        """Learn until the last iteration, or the end of the one in which a stop is asked for."""
        record, self._stop, self._clips = self.job.record, stop, clips
        batch = self.job.horizon * record.num_envs * self._team.size
        logs = self.folder / "scores"
        self._progress = Progress(display, logs, self.job.done, record.max_iterations, batch)
        with contextlib.closing(self._progress), contextlib.suppress(_Halt):
            self.learner.learn()
            self._end_iteration(last=True)

    def _before_step(self) -> None:
        if self.iteration > self._last:
            self.interrupted = self._team.any(self._stop.is_set())
            self._end_iteration(last=self.interrupted)
            if self.interrupted:
                raise _Halt
        if self._clips:
            self._clips.film(self._steps)
        self._steps += 1

    def _end_iteration(self, last: bool) -> None:
        self._last = self.iteration
        if last or self.iteration % self.job.save_interval == 0:
            file = io.BytesIO()
            self.learner.save(file)
            path = checkpoint_path(self.folder, self.iteration, self.learner.suffix)
            write_whole(path, file.getvalue())
        self._progress.show(self.iteration, self._watched.take_scores())


def train(job: Job, flags: TrainFlags) -> Training:
    """Of distributed processes, the first keeps the run and the others write nothing that lasts."""
    team = find_team(job.library, flags.device, flags.distributed)
    leads = team.rank == 0
    display, films = Display(quiet=not leads), flags.video and leads
    if "OMP_NUM_THREADS" not in os.environ:
        # More only spin on networks this small, and take the cores from the physics.
        torch.set_num_threads(1)
    with contextlib.ExitStack() as stack:
        stack.callback(display.idle)
        stack.callback(team.leave)
        display.busy("starting")
        env = stack.enter_context(opened(job.task, job.record.num_envs, _seed(job, team), films))
        if leads:
            folder = stack.enter_context(claimed(job.output_dir, job.record, job.continues))
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(contextlib.redirect_stdout(stack.enter_context(_log_of(folder))))
        with blaming(BadInput, f"{job.library} cannot start with this config", folder / LOG):
            training = Training(job, env, folder, team)
        stack.callback(training.learner.close)
        if job.checkpoint:
            with blaming(BadInput, f"{job.checkpoint} does not load with this config and task"):
                training.learner.load(job.checkpoint)
        _write_yaml(folder / CONFIG, job.config.model_dump(by_alias=True))
        if flags.export_io_descriptors:
            _write_yaml(folder / IO_DESCRIPTORS, describe_env(env, job.task.name).model_dump())
        clips = Clips(env, folder / "videos/train", flags.video_length, flags.video_interval)
        stack.callback(clips.finish)
        source = f", from {job.checkpoint}" if job.checkpoint else ""
        display.say(f"Training {job.task.name} with {job.library} in {folder}{source}")
        stop = stack.enter_context(stop_requests())
        with blaming(Fault, f"{job.library} failed", folder / LOG):
            training.run(display, stop, clips if films else None)
            display.busy("exporting")
            export_policy(training.learner.policy(), env, job.record, training.iteration, folder)
    return training


@contextlib.contextmanager
def opened(task: RlTask, num_envs: int, seed: int, films: bool = False) -> Iterator[BatchedEnv]:
    with blaming(BadInput, f"The task {task.name} cannot make its env"):
        env = task.make(num_envs=num_envs, seed=seed, render_mode="rgb_array" if films else None)
    check_env(env, "close", "step_dt", "max_episode_length")
    with contextlib.closing(env):
        yield env


@contextlib.contextmanager
def blaming(kind: type[RpentError], what: str, log: Path | None = None) -> Iterator[None]:
    """Word whatever a library or a user's code raises. The traceback goes to `log`."""
    try:
        yield
    except RpentError:
        raise
    except Exception as error:
        said = " ".join(describe(error).split())
        if log:
            with _log_of(log.parent) as file:
                traceback.print_exc(file=file)
        more = f"{log} has the traceback" if log else "--verbose shows the traceback"
        raise kind(f"{what}: {said:.400}".removesuffix(".") + f". {more}.") from error


def _seed(job: Job, team: Team) -> int:
    """Neither another process nor a resumed run sees the same episodes again."""
    return job.record.seed + job.done * team.size + team.rank


def _log_of(folder: Path) -> Any:
    return (folder / LOG).open("a", buffering=1, encoding="utf-8")


def _write_yaml(path: Path, content: Any) -> None:
    write_whole(path, yaml.safe_dump(content, sort_keys=False))
