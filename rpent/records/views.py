"""RPent's views of a run: states, audit, recipe and transcript. All derive from the logs."""

from __future__ import annotations

import itertools
from typing import Any

from rpent.files.jsonfiles import dumps, write_json, write_whole
from rpent.records import FORMAT_VERSION, FRAMES
from rpent.records.run import Run
from rpent.spec import EnvSpec

_ENVELOPE = ("format_version", "event")


def write_views(run: Run, spec: EnvSpec) -> None:
    """Write every view of a run. Only a solved run gets a recipe."""
    version = {"format_version": FORMAT_VERSION}
    write_json(run.folder / "states.json", version | _states(run))
    own = spec.audit_fields(run) if spec.audit_fields else {}
    write_json(run.audit_path, {**version, **_audit(run), **own})
    write_json(run.transcript_path, version | _transcript(run))
    if run.success:
        lines = [dumps(line) + "\n" for line in recipe_lines(run)]
        write_whole(run.recipe_path, "".join(lines))


def recipe_lines(run: Run) -> list[dict[str, Any]]:
    """The last attempt's moving calls, each after the measurements that led to it."""
    steps, lines = run.attempts[-1].steps, []
    # A replay counts only motions, from the start of this attempt.
    counts = itertools.accumulate((bool(step["command"]) for step in steps[1:]), initial=0)
    replayed = {step["step"]: count for step, count in zip(steps, counts, strict=True)}

    def renumbered(call: dict[str, Any], latest: int) -> dict[str, Any] | None:
        if (asked := call.get("step", -1)) == -1:
            return call
        seen = asked % (latest + 1)
        return call | {"step": replayed[seen]} if seen in replayed else None

    readings = [event for event in run.all("reading") if _measured(event)]
    for step in steps[1:]:
        latest = step["step"] - 1
        calls = [{"action": e["tool"], **e["arguments"]} for e in readings if e["step"] == latest]
        if step["command"]:
            cut = step["result"].get("stop_reason") == "operator_verdict"
            note = f"The verdict ended it after {step['result'].get('steps_used')} control steps."
            calls.append(step["command"] | ({"note": note} if cut else {}))
        lines += list(filter(None, (renumbered(call, latest) for call in calls)))
    return lines


def _measured(reading: dict[str, Any]) -> bool:
    """Whether it found a place in an image. A plan's own `locate` calls are left out."""
    return bool(reading["result"].get("world_xyz")) and "signature" not in reading["arguments"]


def _states(run: Run) -> dict[str, Any]:
    keys = ("state", "terminated", "truncated", "command", "result", "elapsed_s")
    steps = [
        {
            "step_idx": step["step"],
            **{key: step[key] for key in keys},
            "artifacts": [f"{FRAMES}/{path.name}" for path in run.images(step["step"]).values()],
            "extras": {},
        }
        for step in run.steps
    ]
    return {"run_artifacts": [], "steps": steps}


def _audit(run: Run) -> dict[str, Any]:
    last = run.steps[-1] if run.steps else {}
    return {
        "robot": run.robot,
        **run.task,
        "task_language": run.task_language,
        "success": run.success,
        "terminated": last.get("terminated", False),
        "truncated": last.get("truncated", False),
        "claim": run.claim,
        "strategy_notes": run.claim["summary"] if run.claim else "",
        "error": run.error,
        "final_state": last.get("state"),
        "control_steps": len(run.actions),
        "versions": run.last("ready").get("versions", {}),
        **(_explored(run) if "exploration" in run.header else {}),
    }


def _explored(run: Run) -> dict[str, Any]:
    """Which attempt counts, and the observation that the operator's verdict was given on."""
    fields = {
        "session": run.header["exploration"]["session"],
        "attempt": run.attempts[-1].number if run.attempts else None,
        "attempt_start_step": run.attempts[-1].start if run.attempts else None,
    }
    said = run.verdicts
    if said and said[-1].get("observed", True) and (step := said[-1]["step"]) is not None:
        fields["verdict_evidence"] = {
            **{key: said[-1][key] for key in ("verdict", "notes", "time", "step")},
            "state": run.steps[step]["state"],
            "images": run.images(step),
        }
    return fields


def _transcript(run: Run) -> dict[str, Any]:
    planner = run.last("planner")
    return {
        "robot": run.robot,
        **run.task,
        "planner": run.header.get("planner"),
        "model": planner.get("model"),
        "elapsed_s": run.seconds,
        "finish": run.claim,
        "environment_success": run.success,
        "error": run.problem,
        "stats": planner.get("stats", {}),
        "messages": [
            {key: value for key, value in message.items() if key not in _ENVELOPE}
            for message in run.all("message")
        ],
    }
