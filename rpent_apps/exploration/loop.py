"""`rpent run --explore` from start to end: the checks, the sessions, and the merge."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from pathlib import Path

from bridges import planners
from bridges.display import Display
from bridges.planners.context import Planner
from bridges.planners.flags import PlannerFlags
from bridges.runner import Interrupted
from bridges.signals import signals_as_ctrl_c
from rpent.episode.attempts import Session
from rpent.episode.env_process import check_env_flags, load_task
from rpent.episode.episode import Episode
from rpent.episode.reset_tools import with_reset
from rpent.errors import BadInput, RpentError
from rpent.files.jsonfiles import read_text, write_whole
from rpent.memory import WIP
from rpent.memory.change import changing, locked
from rpent.memory.folder import Memory
from rpent.records.exploration import Exploration, deciding_run
from rpent.registry import RobotPackage
from rpent.spec import RobotOptions
from rpent_apps.exploration.flags import ExploreFlags, check_robot, parse_seeds
from rpent_apps.exploration.publish import publish
from rpent_apps.exploration.sessions import Sessions
from rpent_apps.exploration.shared_services import SharedServices, open_services

DEFAULT_MEMORIES = Path("memory")


@dataclass
class ExplorationResult:
    """How an exploration ended, and whether what it learnt was merged into memory."""

    exploration: Exploration
    memory: Memory
    error: RpentError | None = None
    """Why it ended early, or could not be saved."""
    success: bool = False
    unmerged: str | None = "it did not run to its end"
    """Why nothing was merged, if nothing was."""

    @property
    def exit_status(self) -> int:
        return 0 if self.success else 1 if self.error is None else self.error.exit_status


def explore(
    robot: RobotPackage,
    options: RobotOptions,
    flags: PlannerFlags,
    settings: ExploreFlags,
    folder: Path | None = None,
    display: Display | None = None,
) -> ExplorationResult:
    """Run an exploration, on the main thread. Bad flags raise before anything is created."""
    planner, display = _prepared(robot, options, flags, settings), display or Display(quiet=True)
    memory = _made(flags.memory_dir or DEFAULT_MEMORIES / robot.get_env_spec().name)
    inbox = memory.check_holds(memory.inbox(options.tag()))
    busy = f"Another exploration of {options.tag()} is using {memory.root}. Wait for its end."
    with locked(memory, inbox.with_name(f"{inbox.name}.lock"), busy), signals_as_ctrl_c():
        header = {"robot": robot.get_env_spec().name, "task": options.task_fields()}
        header |= {"planner": flags.planner, "memory_dir": str(memory.root), **dict(settings)}
        result = ExplorationResult(Exploration.create(folder, options.tag(), header), memory)
        run = _Run(result, options, flags, settings, display)
        try:
            _set_old_drafts_aside(memory, options.tag())
            with open_services(robot, options, result.exploration.folder, display) as services:
                run.carry_out(services, planner)
        except KeyboardInterrupt:
            result.error = Interrupted("Interrupted. The records and the memory are whole.")
        except RpentError as error:
            result.error, result.success = error, False
        run.record()
    return result


@dataclass
class _Run:
    result: ExplorationResult
    options: RobotOptions
    flags: PlannerFlags
    settings: ExploreFlags
    display: Display
    verdict: str | None = None

    def carry_out(self, services: SharedServices, planner: Planner) -> None:
        result, spec = self.result, services.robot.get_env_spec()
        toolkit = with_reset(services.robot.get_toolkit(), spec)
        most = self.settings.explore_sessions
        sessions = Sessions(
            lambda number: self._begin(services, number), toolkit, most, self.display
        )
        try:
            result.error = asyncio.run(sessions.run(planner, interactive=self.flags.interactive))
        finally:
            sessions.episode.close()
        episode, self.verdict = sessions.episode, sessions.episode.operator.final
        result.success = episode.success
        self._export()
        result.unmerged = self._objection(episode, sessions.ending)
        if result.unmerged is None:
            result.unmerged = "the merge did not complete"
            seeds, folder = parse_seeds(self.settings.trial_seeds), result.exploration.folder
            for name, report in publish(result.memory, folder, seeds, services):
                result.unmerged = None
                result.exploration.refresh(**{name: report})

    def record(self) -> None:
        result = self.result
        ending = "solved" if result.success else "unsolved"
        if result.error is not None and result.exit_status > 1:
            ending = "fault"
        elif isinstance(result.error, Interrupted) and not result.success:
            ending = "interrupted"
        result.exploration.refresh(
            success=result.success,
            ending=ending,
            error=result.error and str(result.error),
            final_verdict=self.verdict,
            not_merged=result.unmerged,
        )

    def _begin(self, services: SharedServices, number: int) -> Episode:
        exploration = self.result.exploration
        exploration.refresh()
        if number > 1 and self.options.simulated():
            load_task(services.env, self.options)
        return Episode(
            services.robot.get_env_spec(),
            self.options,
            exploration.session_folder(number),
            planner=self.flags.planner,
            memory_dir=self.result.memory.root,
            env=services.env,
            models=services.models,
            session=Session(exploration, number, self.settings.explore_attempts_per_session),
        )

    def _export(self) -> None:
        """Copy the deciding session's audit, and its recipe if it succeeded, to the top folder."""
        folder = self.result.exploration.folder
        run = deciding_run(folder)
        for path in [run.recipe_path] * self.result.success + [run.audit_path]:
            write_whole(folder / path.name, read_text(path))

    def _objection(self, episode: Episode, ending: str) -> str | None:
        assisted, final = episode.spec.judged_by_operator, episode.operator.final
        wanted = self.settings.auto_merge_memory
        if episode.failure is not None or ending not in ("done", "gave_up"):
            return "it was interrupted" if ending == "interrupted" else "it ended with an error"
        if final == "success":
            return None
        if final or episode.operator.aborted:
            return f"the operator ended it with {final or 'abort'}"
        if assisted and not episode.success:
            return "there was no success"
        if wanted is False or (wanted is None and assisted):
            return "--auto-merge-memory is off"
        return None


def _prepared(
    robot: RobotPackage, options: RobotOptions, flags: PlannerFlags, settings: ExploreFlags
) -> Planner:
    spec = robot.get_env_spec()
    if flags.planner in ("flash", "replay"):
        name = flags.planner.title()
        raise BadInput(
            f"{name} runs fixed calls, so it cannot --explore. Give an agent's --planner."
        )
    if flags.memory_profile not in (None, "local"):
        raise BadInput(f"--explore writes to --memory-dir, not to the {flags.memory_profile} one.")
    check_robot(spec, options)
    parse_seeds(settings.trial_seeds)
    options.check()
    options.models()
    check_env_flags(options)
    plain = flags.model_copy(update={"explore": False, "memory_dir": None})
    return planners.prepare(plain, spec, options, robot.get_toolkit())


def _made(folder: Path) -> Memory:
    try:
        folder.expanduser().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot use {folder} as --memory-dir: {error.strerror}.") from error
    return Memory(folder)


def _set_old_drafts_aside(memory: Memory, tag: str) -> None:
    """Move an earlier run's unmerged drafts away, so that this run cannot publish them."""
    with changing(memory.root) as change:
        for path in memory.drafts(tag):
            change.move(path, memory.inbox(tag) / WIP / "unmerged")
