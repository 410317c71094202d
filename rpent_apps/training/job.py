"""Decides what to train. Flags override the resumed run, which overrides the config."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from rpent.errors import BadInput
from rpent.rl.task import RlTask
from rpent_apps.training import Library
from rpent_apps.training.configs import default_config, read_config
from rpent_apps.training.configs.base import AgentConfig
from rpent_apps.training.flags import NUM_ENVS, TrainFlags
from rpent_apps.training.foreign import task_named
from rpent_apps.training.runs import CONFIG, LOGS, ONNX, Record, TrainingRun, find_run, iteration_of


@dataclass(frozen=True)
class Job:
    """One training to run: its task, config, folder, and the checkpoint that it resumes."""

    task: RlTask
    config: AgentConfig
    record: Record
    horizon: int
    save_interval: int
    output_dir: Path | None
    checkpoint: Path | None = None
    continues: bool = False
    """Whether `output_dir` is the run that is resumed."""

    @property
    def library(self) -> Library:
        return self.record.rl_library

    @property
    def done(self) -> int:
        return iteration_of(self.checkpoint) if self.checkpoint else 0


def make_job(flags: TrainFlags) -> Job:
    library, task = flags.rl_library, task_named(flags.task)
    given = read_config(library, flags.agent) if flags.agent else None
    config = given or default_config(library, task)
    folder = flags.output_dir and flags.output_dir.expanduser()
    run, checkpoint = _resumed(flags, config, folder)
    before = run.record if run else None
    if run and not given:
        config = read_config(library, run.folder / CONFIG)
    num_envs = flags.num_envs or (before.num_envs if before else NUM_ENVS)
    plan = config.plan(num_envs)
    iterations = before.max_iterations if before and not given else plan.iterations
    record = Record(
        rl_library=library,
        task=task.name,
        num_envs=num_envs,
        seed=(before or plan).seed if flags.seed is None else flags.seed,
        max_iterations=flags.max_iterations or iterations,
        resumed_from=str(checkpoint) if checkpoint else None,
    )
    continues = bool(run and folder and run.folder.resolve() == folder.resolve())
    interval = flags.save_interval or plan.save_interval
    job = Job(task, config, record, plan.horizon, interval, folder, checkpoint, continues)
    if run:
        _check_resumable(job, run)
    return job


def _resumed(
    flags: TrainFlags, config: AgentConfig, folder: Path | None
) -> tuple[TrainingRun | None, Path | None]:
    plan = config.plan(1)
    if not (flags.resume or flags.load_run or flags.load_checkpoint or plan.resume):
        return None, None
    pattern = flags.load_run or plan.load_run
    if folder and not pattern:
        if not (folder / CONFIG).is_file():
            raise BadInput(
                f"{folder} holds no run to resume. Leave out --resume, or name one with --load_run."
            )
        pattern = str(folder)
    places = [folder.parent, LOGS] if folder else [LOGS]
    run = find_run(pattern, flags.rl_library, flags.task, places)
    return run, run.checkpoint(flags.load_checkpoint or plan.load_checkpoint)


def _check_resumable(job: Job, run: TrainingRun) -> None:
    if job.done >= job.record.max_iterations:
        use = "" if (run.folder / ONNX).exists() else f" `rpent play {run.folder}` exports it."
        raise BadInput(
            f"{job.checkpoint} has had {job.done} iterations, and --max_iterations counts those. "
            f"Give more, like --max_iterations {2 * job.done}.{use}"
        )
    if job.continues and (job.checkpoint != run.checkpoint() or job.task.name != run.record.task):
        raise BadInput(
            f"{run.folder} can only go on with {run.record.task}, from {run.checkpoint().name}. "
            f"To branch off, give --load_run {run.folder} and a new --output-dir."
        )
