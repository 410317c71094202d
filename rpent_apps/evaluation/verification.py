"""Checks a run's records against a replay of its actions in the stock simulator."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import operator
from collections.abc import Iterator, Mapping
from typing import Any

from rpent.errors import BadInput, RpentError, describe
from rpent.files.jsonfiles import plain, read_json
from rpent.records import ACTIONS
from rpent.records.run import Attempt, Run
from rpent.registry import load_robot
from rpent.rpc.client import RpcClient
from rpent.spec import RobotOptions
from rpent_apps.evaluation.simulator import replayed
from rpent_apps.evaluation.simulator import stock_simulator as stock_simulator
from rpent_apps.evaluation.sweep import FORMAT_VERSION, SUMMARY
from rpent_apps.evaluation.sweep.folder import Sweep
from rpent_apps.evaluation.sweep.results import DIAGNOSED, Result
from rpent_apps.evaluation.sweep.summary import summarise

TOLERANCE_M = 0.001
# A summary may not leave these out, if the results give them.
_SCORES = ("solved", "scored", "success_rate", "clean", "clean_rate")
_CLEAN = {True: "clean", False: "not clean", None: "not judged for clean"}


class Mismatch(RpentError):
    """The records say something that the simulator does not."""

    exit_status = 1


def verify_run(run: Run, simulator: RpcClient) -> str:
    """Say what was confirmed, or raise `Mismatch`."""
    with _malformed_is_mismatch():
        if not all(math.isfinite(float(value)) for action in run.actions for value in action):
            raise Mismatch(f"{ACTIONS} holds a number that is not finite.")
        if not run.attempts:
            raise Mismatch("The run has no step, so there is nothing to replay.")
        spec = load_robot(run.robot).get_env_spec()
        options = run.options(spec.options)
        if (task := options.task_fields()) != run.task:
            raise Mismatch(f"The run's task is {run.task}, but its options say {task}.")
        if options.tag() != run.tag:
            raise Mismatch(f"The run's tag is {run.tag}, but its options say {options.tag()}.")
        for attempt in run.attempts:
            # An agent that cannot see the success check may reset an attempt that had succeeded.
            given_up = None if spec.hides_success or not options.ends_when_solved() else False
            solved = given_up if attempt.reset else run.success
            solved = None if spec.judged_by_operator else solved
            clean = _verify_attempt(run, options, attempt, solved, simulator).get("clean")
        if run.diagnosis is not None and run.diagnosis["clean"] != clean:
            recorded = _CLEAN[run.diagnosis["clean"]]
            raise Mismatch(f"It is recorded as {recorded}, and replays as {_CLEAN[clean]}.")
        if run.success and attempt.reset:
            raise Mismatch("It is recorded as solved, and ends with a reset.")
        _verify_audit(run)
    which = f" of attempt {attempt.number}" * (len(run.attempts) > 1)
    outcome = f"{_word(run.success)} after {len(attempt.actions)} control steps{which}"
    outcome += ", by the operator's word" * spec.judged_by_operator
    return outcome + f", {_CLEAN[clean]}" * (run.success and clean is not None)


def _verify_audit(run: Run) -> None:
    if not run.audit_path.exists():
        return
    stated = read_json(run.audit_path)
    # The audit of a run that was killed may lag behind its logs.
    if run.last("outcome") or stated.get("success"):
        found = {**run.task, "success": run.success, "control_steps": len(run.actions)}
        for name, given, value in _misstated(stated, found):
            raise Mismatch(f"Its audit gives {name} as {given}, and its logs as {value}.")


def _verify_attempt(
    run: Run, options: RobotOptions, attempt: Attempt, solved: bool | None, simulator: RpcClient
) -> Mapping[str, Any]:
    replay = replayed(simulator, "verify.replay", options, attempt)
    if problems := _differences(run, attempt, solved, replay):
        which = [f"Attempt {attempt.number}:"] * (len(run.attempts) > 1)
        raise Mismatch(" ".join([*which, *problems, *_other_versions(run, replay["versions"])]))
    return replay


def verify_result(sweep: Sweep, result: Result, simulator: RpcClient) -> str:
    """Check that a line of results matches its run, and the run matches the simulator."""
    with _malformed_is_mismatch():
        run = Run(sweep.run_folder(result.episode))
        if not sweep.made(run):
            raise Mismatch("Its run folder was not made by this sweep.")
        found = {"success": run.success, "steps": len(run.actions), "robot": run.robot}
        stated = {"success": result.success, "steps": result.steps, "robot": sweep.settings.robot}
        axes = load_robot(sweep.settings.robot).get_env_spec().options.sweep_axes()
        stated |= {name: flag for name, flag in sweep.settings.options.items() if flag is not None}
        stated |= {axes[axis]: getattr(result, axis) for axis in axes}
        if "kept" in run.header:
            # A user's own task belongs to no suite.
            del stated[axes["suite"]]
        if run.diagnosis is not None or result.success:
            stated |= {key: getattr(result, key) for key in DIAGNOSED}
            found |= {key: (run.diagnosis or {}).get(key) for key in DIAGNOSED}
        found |= run.task
        for name, value in stated.items():
            if found.get(name, value) != value:
                raise Mismatch(f"The sweep gives {name} as {value}, and its run as {found[name]}.")
    return verify_run(run, simulator)


def verify_totals(sweep: Sweep) -> None:
    """Check that each result counts once, and that the summary adds them up."""
    settings, results = sweep.settings, sweep.results.values()
    free = set(itertools.product(settings.suites, settings.tasks, settings.seeds))
    for result in results:
        if (cell := (result.suite, result.task, result.seed)) not in free:
            raise Mismatch(f"{result.episode} repeats an episode, or is not one of the sweep's.")
        free.remove(cell)
    if (sweep.folder / SUMMARY).exists():
        stated = dict.fromkeys(_SCORES) | read_json(sweep.folder / SUMMARY, FORMAT_VERSION)
        counted = plain(summarise(sweep))
        for name in ("versions", "settings"):
            stated[name] = counted[name]
        for name, given, value in _misstated(stated, dict.fromkeys(stated) | counted):
            raise Mismatch(
                f"{SUMMARY} gives {name} as {given}, and the results as {value}. "
                "`rpent report` writes it anew."
            )


def _misstated(
    stated: Mapping[str, Any], found: Mapping[str, Any], within: str = ""
) -> Iterator[tuple[str, Any, Any]]:
    """Each field that differs, with its stated and its true value.

    A field that is not stated passes, since files of earlier releases have fewer.
    """
    for name, value in found.items():
        given = stated.get(name, value)
        if isinstance(value, dict) and isinstance(given, dict):
            yield from _misstated(given, dict.fromkeys(given) | value, f"{within}{name}.")
        elif given != value:
            yield within + name, given, value


def _differences(
    run: Run, attempt: Attempt, solved: bool | None, replay: Mapping[str, Any]
) -> list[str]:
    problems = []
    if solved not in (None, replay["success"]):
        problems.append(
            f"It is recorded as {_word(bool(solved))}, and replays as {_word(replay['success'])}."
        )
    logged, recorded = len(attempt.actions), attempt.steps[-1]["actions"] - attempt.earlier_actions
    if replay["steps"] < logged:
        problems.append(f"The episode ends after {replay['steps']} of its {logged} actions.")
    # A kill in mid-move leaves actions after the last step.
    if logged < recorded or (logged > recorded and run.success):
        problems.append(f"Its steps took {recorded} actions, and {ACTIONS} holds {logged}.")
    for step in attempt.steps:
        count = step["actions"] - attempt.earlier_actions
        for name, path in replay["positions"].items():
            if count > replay["steps"]:
                return problems
            stated = functools.reduce(operator.getitem, name.split("."), step["state"])
            gap = math.dist(stated[:3], path[count])
            if not gap <= TOLERANCE_M:
                return [*problems, f"At step {step['step']}, {name} is {1000 * gap:.1f} mm off."]
    return problems


def _other_versions(run: Run, versions: Mapping[str, str]) -> list[str]:
    recorded = run.last("ready").get("versions", {})
    return [
        f"It ran on {name} {recorded[name]}, and this is {version}."
        for name, version in versions.items()
        if recorded.get(name, version) != version
    ]


def _word(success: bool) -> str:
    return "solved" if success else "not solved"


@contextlib.contextmanager
def _malformed_is_mismatch() -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise Mismatch(str(error)) from error
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise Mismatch(f"Its records are malformed ({describe(error)}).") from error
