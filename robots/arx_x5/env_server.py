"""The ARX X5 twin's env process: `python -m robots.arx_x5.env_server --task-id N --seed K`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, get_args

from robots._shared.refusals import check_episode
from robots._shared.simulation.graphics import select_backend
from robots.arx_x5.doctor import require_extra
from robots.arx_x5.tasks import MAX_EPISODE_STEPS
from rpent.contracts import NATIVE, XPOLICYLAB, ContractName
from rpent.errors import unknown
from rpent.rpc.program import Backend, run_service, service_parser
from rpent.rpc.remote_robot import robot_methods
from rpent.rpc.server import Methods

if TYPE_CHECKING:
    from robots.arx_x5.twin.plant import Twin
    from rpent.robot import Robot


class TwinEnv:
    """The twin's env service, which runs one episode at a time."""

    robot: Robot

    def __init__(self) -> None:
        self.twin: Twin | None = None
        self._meta: dict[str, Any] = {}

    def load(self, task_id: int, seed: int, max_episode_steps: int, contract: str) -> None:
        """Begin a new episode. One that is refused leaves the present episode as it is."""
        from robots.arx_x5.twin.plant import Twin
        from robots.arx_x5.twin.robot import NativeRobot, ScoredRobot

        if contract not in get_args(ContractName):
            raise unknown("contract", contract, get_args(ContractName))
        check_episode(seed, max_episode_steps)
        twin = Twin(task_id, seed)
        self.close()
        self.twin = twin
        self.robot = (NativeRobot if contract == NATIVE else ScoredRobot)(twin, max_episode_steps)
        self._meta = {"task_id": task_id, "seed": seed, "max_episode_steps": max_episode_steps}
        self._meta["contract"] = contract

    def close(self) -> None:
        if self.twin is not None:
            self.twin.close()

    def backend(self) -> Backend:
        methods: Methods = {
            **robot_methods(lambda: self.robot),
            "env.get_env_meta": lambda: self._meta,
            "env.load": self.load,
            "env.reset": lambda: self.load(**self._meta),
        }
        return Backend(methods, close=self.close)


def main() -> None:
    parser = service_parser("The ARX X5 twin, served over RPC.")
    parser.add_argument("--task-id", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--max-episode-steps", type=int, default=MAX_EPISODE_STEPS)
    parser.add_argument("--contract", choices=get_args(ContractName), default=XPOLICYLAB)
    flags = parser.parse_args()

    def load() -> Backend:
        require_extra()
        select_backend(flags.cuda_device)
        env = TwinEnv()
        env.load(flags.task_id, flags.seed, flags.max_episode_steps, flags.contract)
        return env.backend()

    run_service(flags, load)


if __name__ == "__main__":
    main()
