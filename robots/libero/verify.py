"""The service behind `rpent verify`: it replays actions in stock LIBERO, with no renderer.

It shares no stepping, resetting or control code with the env process, and must stay that way.
"""

from __future__ import annotations

import gc
from collections.abc import Mapping, Sequence
from typing import Any

from robots._shared.simulation.graphics import select_any_backend
from robots.libero.suites import libero_folder
from robots.libero.tasks import SETTLING_ACTION, SETTLING_STEPS, task_files
from robots.libero.versions import simulator_versions
from rpent.errors import BadInput
from rpent.rpc.program import Backend, run_service, service_parser


def replay(task: Mapping[str, Any], actions: Sequence[Sequence[float]]) -> dict[str, Any]:
    """Replay actions in a new env, since the fixtures depend on how many resets an env has had."""
    from libero.libero.envs.env_wrapper import ControlEnv

    if any(len(action) != len(SETTLING_ACTION) for action in actions):
        raise BadInput("A LIBERO action is 7 numbers.")
    files = task_files(task["suite"], task["task"])
    env = ControlEnv(
        files.bddl, use_camera_obs=False, has_offscreen_renderer=False, ignore_done=True
    )
    try:
        env.seed(task["seed"])
        env.reset()
        env.set_init_state(files.initial_state(task["seed"]))
        for _ in range(SETTLING_STEPS):
            env.step(list(SETTLING_ACTION))
        hand = env.sim.data.get_site_xpos
        positions, solved = [hand("gripper0_grip_site").tolist()], False
        for action in actions[: task["max_episode_steps"]]:
            env.step(list(action))
            positions.append(hand("gripper0_grip_site").tolist())
            if solved := bool(env.check_success()):
                break
    finally:
        env.close()
        gc.collect()
    return {
        "success": solved,
        "positions": {"robot0_eef_pos": positions},
        "steps": len(positions) - 1,
        "versions": simulator_versions(),
    }


def _load() -> Backend:
    libero_folder()
    select_any_backend()
    return Backend({"verify.replay": replay})


if __name__ == "__main__":
    run_service(service_parser("Replays recorded actions in stock LIBERO.").parse_args(), _load)
