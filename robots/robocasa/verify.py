"""The service behind `rpent verify`: recorded actions in a new robosuite env, with no renderer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from robots._shared.simulation.graphics import select_any_backend
from robots.robocasa.scene import close_task, open_task, require_simulator, simulator_versions
from rpent.errors import BadInput
from rpent.geometry.vectors import vector
from rpent.rpc.program import Backend, run_service, service_parser

_SITES = {"robot0_eef_pos": "gripper0_right_grip_site", "robot0_base_pos": "mobilebase0_center"}


def replay(task: Mapping[str, Any], actions: Sequence[Sequence[float]]) -> dict[str, Any]:
    """Replay every action, since success does not end an episode here."""
    env = open_task(task["task_name"], task["split"], task["seed"], cameras=False)
    try:
        if any(len(action) != env.action_dim for action in actions):
            raise BadInput(f"A RoboCasa action is {env.action_dim} numbers.")
        place, solved = env.sim.data.get_site_xpos, False
        positions = {key: [place(site).tolist()] for key, site in _SITES.items()}
        actions = actions[: task["max_episode_steps"]]
        for action in actions:
            env.step(vector(action))
            solved |= bool(env._check_success())
            for key, site in _SITES.items():
                positions[key].append(place(site).tolist())
    finally:
        close_task(env)
    return {
        "success": solved,
        "positions": positions,
        "steps": len(actions),
        "versions": simulator_versions(),
    }


def _load() -> Backend:
    require_simulator()
    select_any_backend()
    return Backend({"verify.replay": replay})


if __name__ == "__main__":
    run_service(service_parser("Replays recorded actions in robosuite.").parse_args(), _load)
