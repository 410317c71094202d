"""RLinf's `RealWorldEnv` around its dual Franka env, with our controllers and without cameras."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np
from omegaconf import OmegaConf
from rlinf.envs.realworld import DualFrankaTCPEnv, RealWorldEnv
from rlinf.scheduler import Cluster, NodePlacementStrategy

from robots._shared.cell.names import ARMS
from robots._shared.cell.robot_file import RobotFile
from robots.dual_franka.rlinf import NODE_OF, config
from robots.dual_franka.rlinf.actors import Actor
from robots.dual_franka.rlinf.controller import ArmController
from rpent.errors import Fault
from rpent.geometry.vectors import vector

_BLANK = np.zeros((224, 224, 3), np.uint8)
_STARTUP_TIMEOUT_S, _CLEANUP_TIMEOUT_S = 200.0, 1.5
# RLinf's grip is only open or shut, so it is left on hold and we send gaps to the controller.
_HOLD = 0.0
_NOBODY = SimpleNamespace(move_tcp_pose=lambda _: None)


class Env:
    """RLinf's env and the arms' controller actors. Creating it moves nothing."""

    def __init__(self, file: RobotFile) -> None:
        cluster = Cluster(cluster_cfg=OmegaConf.create(config.cluster_config(file)))
        # With this signal RLinf ends the job if one controller fails. The other must still stop.
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        groups = {
            arm: ArmController.create_group(arm, device, file.robot.control).launch(
                cluster, NodePlacementStrategy([NODE_OF[arm]]), name=f"FrankyController-{arm}"
            )
            for arm, device in file.robot.by_arm().items()
        }
        self._actors = {arm: Actor(arm, group) for arm, group in groups.items()}
        for arm in ARMS:
            self.ask(arm, "arm.read", timeout_s=_STARTUP_TIMEOUT_S)
        gymnasium.register(
            config.ENV_ID, lambda **given: _CellEnv(groups, **given), disable_env_checker=True
        )
        self._env = RealWorldEnv(OmegaConf.create(config.env_config(file)), 1, 0, 1, _here(cluster))
        self._env.reset(options={"skip_reset_to_home": True})

    def ask(self, arm: str, method: str, *args: Any, timeout_s: float) -> Any:
        """Call an arm's controller. This is safe during a step."""
        return self._actors[arm].call("ask", method, *args, timeout_s=timeout_s)

    def step(self, places: Mapping[str, Sequence[float]], moving: Sequence[str]) -> None:
        """Step the `moving` arms. A place is a position and two rotation columns, from its base."""
        self._env.env.envs[0].unwrapped.moving = moving
        self._env.step(vector([[value for arm in ARMS for value in (*places[arm], _HOLD)]]))

    def close(self) -> None:
        for actor in self._actors.values():
            with contextlib.suppress(Fault):
                actor.call("cleanup", timeout_s=_CLEANUP_TIMEOUT_S)


class _CellEnv(DualFrankaTCPEnv):  # type: ignore[misc]
    moving: Sequence[str] = ()
    """The arms that follow the next action."""

    def __init__(self, groups: Mapping[str, Any], env_cfg: object, **arguments: Any) -> None:
        self._left_ctrl, self._right_ctrl = (groups[arm] for arm in ARMS)
        super().__init__(**arguments)

    def close(self) -> None:
        """Do nothing: RLinf's version fails, and there are no cameras to close."""

    def _setup_hardware(self) -> None:
        self._resolve_hw_overrides()

    def _open_cameras(self) -> None:
        pass

    def _get_camera_frames(self) -> dict[str, Any]:
        return {config.BLANK_CAMERA: _BLANK}

    def _dispatch_arm_motion(self, actions: Any, states: Any, ctrls: Any, dt: float) -> None:
        told = [c if arm in self.moving else _NOBODY for arm, c in zip(ARMS, ctrls, strict=True)]
        super()._dispatch_arm_motion(actions, states, told, dt)

    def _pace_between_action_and_state_read(self) -> bool:
        """Turn off RLinf's pacing, since the rig times each step by the arms' own clocks."""
        return False


def _here(cluster: Any) -> SimpleNamespace:
    """A stand-in for the worker info that RLinf's env expects."""
    rank = NODE_OF["left"]
    resources = {each.type: each.infos for each in cluster.get_node_info(rank).hardware_resources}
    return SimpleNamespace(
        cluster_node_rank=rank, rank=0, hardware_infos=resources[config.HARDWARE]
    )
