"""Runs a training job: learn, keep checkpoints, and export."""

from __future__ import annotations

import contextlib
import io
import os
import tempfile
import threading
from pathlib import Path
from typing import Any

import torch
import yaml

from bridges.display import Display
from bridges.signals import stop_requests
from rpent.errors import BadInput, Fault
from rpent.files.jsonfiles import write_whole
from rpent.rl.description import describe_env
from rpent.rl.env import BatchedEnv
from rpent_apps.training.distributed import ProcessGroup, find_process_group
from rpent_apps.training.export import check_exportable, export_policy
from rpent_apps.training.flags import TrainFlags
from rpent_apps.training.foreign import blaming, opened
from rpent_apps.training.job import Job
from rpent_apps.training.libraries.base import Setting, make_learner
from rpent_apps.training.monitored_env import MonitoredEnv
from rpent_apps.training.progress import Progress
from rpent_apps.training.runs import CONFIG, LOG, ONNX, checkpoint_path, claimed, update_record
from rpent_apps.training.video import Clips


class _Halt(Exception):
    """Raised from the env's `step` to break out of the library's training loop."""


class _Training:
    def __init__(self, job: Job, env: BatchedEnv, folder: Path, group: ProcessGroup) -> None:
        self._job, self._folder, self._group = job, folder, group
        self._steps, self.iteration = job.done * job.horizon, job.done
        self._monitored: Any = MonitoredEnv(env, self._before_step)
        total, seed = job.record.max_iterations, _seed(job, group)
        setting = Setting(folder / job.library, total, job.done, seed, group.device, group.size > 1)
        with blaming(BadInput, f"{job.library} cannot start with this config", folder / LOG):
            self.learner = make_learner(job.library, self._monitored, job.config, setting)

    def run(self, display: Display, stop: threading.Event, clips: Clips | None) -> bool:
        """Learn until the last iteration, or the end of the one in which `stop` is set."""
        job, self._display, self._stop, self._clips = self._job, display, stop, clips
        batch, total = (
            job.horizon * job.record.num_envs * self._group.size,
            job.record.max_iterations,
        )
        self._progress = Progress(display, self._folder / "scores", job.done, total, batch)
        with contextlib.closing(self._progress), contextlib.suppress(_Halt):
            self.learner.learn()
            self._end_iteration(last=True)
            return True
        return False

    def _before_step(self) -> None:
        if self._steps == (self.iteration + 1) * self._job.horizon:
            stopping = self._group.any(self._stop.is_set())
            self._end_iteration(last=stopping)
            if stopping:
                raise _Halt
        if self._stop.is_set():
            self._display.busy("ending this iteration; Ctrl-C again stops at once")
        if self._clips:
            self._clips.film(self._steps)
        self._steps += 1

    def _end_iteration(self, last: bool) -> None:
        self.iteration += 1
        if last or self.iteration % self._job.save_interval == 0:
            file = io.BytesIO()
            self.learner.save(file)
            path = checkpoint_path(self._folder, self.iteration, self.learner.suffix)
            write_whole(path, file.getvalue())
        self._progress.show(self.iteration, self._monitored.take_scores())


def train(job: Job, flags: TrainFlags) -> bool:
    """Print the export's path, and return whether training ran to its end.

    In distributed training only rank 0 writes the run. The others use temporary folders.
    """
    group = find_process_group(job.library, flags.device, flags.distributed)
    leads = group.rank == 0
    if "OMP_NUM_THREADS" not in os.environ:
        # On networks this small, more threads only take the cores from the physics.
        torch.set_num_threads(1)
    display, films = Display(quiet=not leads), flags.video and leads
    with contextlib.ExitStack() as stack:
        stack.callback(display.idle)
        stack.callback(group.leave)
        display.busy("starting")
        env = stack.enter_context(opened(job.task, job.record.num_envs, _seed(job, group), films))
        check_exportable(env, job.task.name)
        place = (
            job.output_dir if leads else Path(stack.enter_context(tempfile.TemporaryDirectory()))
        )
        folder = stack.enter_context(claimed(place, job.record, job.continues))
        log = stack.enter_context((folder / LOG).open("a", buffering=1, encoding="utf-8"))
        stack.enter_context(contextlib.redirect_stdout(log))
        training = _Training(job, env, folder, group)
        stack.callback(training.learner.close)
        if job.checkpoint:
            with blaming(BadInput, f"{job.checkpoint} does not load with this config and task"):
                training.learner.load(job.checkpoint)
        _keep_settings(job, flags, env, folder)
        clips = Clips(env, folder / "videos/train", flags.video_length, flags.video_interval)
        stack.callback(clips.finish)
        source = f", from {job.checkpoint}" if job.checkpoint else ""
        display.say(f"Training {job.task.name} with {job.library} in {folder}{source}")
        with stop_requests() as stop, blaming(Fault, "Training failed", folder / LOG):
            finished = training.run(display, stop, clips if films else None)
            display.busy("exporting")
            export_policy(training.learner.policy(), env, job.record, training.iteration, folder)
    if finished:
        callback = f" --external_callback {flags.external_callback}" * bool(flags.external_callback)
        display.say(f"Try it: rpent play {folder}{callback}")
    else:
        display.say(f"Stopped after iteration {training.iteration}, with nothing lost.")
        display.say(f"To go on, add: --resume --output-dir {folder}")
    if leads:
        print(folder / ONNX)
    return finished


def _keep_settings(job: Job, flags: TrainFlags, env: BatchedEnv, folder: Path) -> None:
    files = {CONFIG: job.config.model_dump(by_alias=True)}
    if flags.export_io_descriptors:
        files["io_descriptors.yaml"] = describe_env(env, job.task.name).model_dump()
    for name, content in files.items():
        with blaming(BadInput, f"{name} can hold only numbers, text, lists and dicts"):
            write_whole(folder / name, yaml.safe_dump(content, sort_keys=False))
    update_record(folder, job.record)


def _seed(job: Job, group: ProcessGroup) -> int:
    """A seed that differs for each process and each resume, so that no episodes repeat."""
    return job.record.seed + job.done * group.size + group.rank
