"""The service behind `rpent verify`: it replays actions in stock LIBERO, with no renderer.

`replay` uses LIBERO's own stepping and its default reset, and none of the env process's shortcuts.
"""

from __future__ import annotations

import gc
from collections.abc import Mapping, Sequence
from typing import Any

from robots._shared.simulation.graphics import select_any_backend
from robots.libero.clean import CleanJudge
from robots.libero.diagnosis import Diagnoser
from robots.libero.stock import begin_episode, build_env
from robots.libero.suites import libero_folder
from robots.libero.tasks import SETTLING_ACTION, files_for
from robots.libero.versions import simulator_versions
from rpent.errors import BadInput
from rpent.geometry.vectors import Array
from rpent.rpc.program import Backend, run_service, service_parser


def replay(task: Mapping[str, Any], actions: Sequence[Sequence[float]]) -> dict[str, Any]:
    """Replay actions in a new env, since the fixtures depend on how many resets an env has had."""
    if any(len(action) != len(SETTLING_ACTION) for action in actions):
        raise BadInput("A LIBERO action is 7 numbers.")
    files, until_finish = files_for(task), task.get("until_finish", False)
    env = build_env(files, has_offscreen_renderer=False)

    def step(action: Sequence[float] | Array) -> bool:
        env.step(list(action))
        return bool(env.check_success())

    try:
        begin_episode(env, files, task["seed"])
        for _ in range(files.settling_steps):
            step(SETTLING_ACTION)
        hand, judge = env.sim.data.get_site_xpos, CleanJudge(env, step)
        positions, solved = [hand("gripper0_grip_site").tolist()], False
        for action in actions[: task["max_episode_steps"]]:
            solved |= step(action)
            positions.append(hand("gripper0_grip_site").tolist())
            if solved and not until_finish:
                break
        clean = (solved and judge.verdict().clean) if until_finish else None
    finally:
        env.close()
        gc.collect()
    return {
        "success": solved,
        "clean": clean,
        "positions": {"robot0_eef_pos": positions},
        "steps": len(positions) - 1,
        "versions": simulator_versions(),
    }


def _load() -> Backend:
    libero_folder()
    select_any_backend()
    return Backend({"verify.replay": replay, "verify.diagnose": Diagnoser()})


if __name__ == "__main__":
    run_service(service_parser("Replays recorded actions in stock LIBERO.").parse_args(), _load)
