"""The dual Franka's twin with one more method, which tells where the tableware really is."""

from __future__ import annotations

import copy
from typing import Any

from robots._shared.cell.robot_file import RobotFile
from robots._shared.simulation.graphics import select_backend
from robots.dual_franka.env_server import TwinCell
from rpent.rpc.program import Backend, run_service, service_parser

_SETTLING_S = 2.0


def pieces(twin: Any) -> dict[str, dict[str, Any]]:
    """Each piece's centre of mass, and whether it lies in the basket, free of both hands.

    The twin stands still between calls, so a copy of it first gets time to settle.
    """
    import mujoco

    from robots._shared.franka_twin.tableware import BASKET, BASKET_HALVES, PIECES

    data = copy.copy(twin.data)
    mujoco.mj_step(twin.model, data, round(_SETTLING_S / twin.model.opt.timestep))
    basket, bodies = data.body(BASKET), twin.model.geom_bodyid
    touching = [{twin.model.body(bodies[g]).name for g in pair} for pair in data.contact.geom]
    found = {}
    for name in PIECES:
        centre = data.body(name).xipos
        local = (centre - basket.xpos) @ basket.xmat.reshape(3, 3)
        others = {other for pair in touching if name in pair for other in pair} - {name}
        within = abs(local[0]) < BASKET_HALVES[0] and abs(local[1]) < BASKET_HALVES[1]
        resting = bool(others) and others <= {BASKET, *PIECES}
        found[name] = {"centre": centre.tolist(), "in_basket": bool(within and resting)}
    return found


def load() -> Backend:
    select_backend()
    from robots._shared.franka_twin.rig import Twin

    file = RobotFile.read(None)
    twin = Twin(file)
    backend = TwinCell(twin, file, task_id=1, seed=0).backend()
    backend.methods = {**backend.methods, "truth.pieces": lambda: pieces(twin)}
    return backend


if __name__ == "__main__":
    run_service(service_parser(__doc__).parse_args(), load)
