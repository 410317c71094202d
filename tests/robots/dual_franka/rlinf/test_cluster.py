"""The real RLinf on two Ray nodes, by the commands of its manual. `make test-rlinf` runs this."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

from rpent.api.client import connected
from rpent.errors import Refused
from tests.support.franky_cell import BACKEND, simulated_cell
from tests.support.processes import rpent, started, until, url_of
from tests.support.ray_cluster import NODES
from tests.support.rlinf_cluster import controllers, real_time_priorities

pytestmark = [
    pytest.mark.skipif(BACKEND != "rlinf", reason="it needs its cluster: run `make test-rlinf`"),
    pytest.mark.timeout(1500),
]

MOVES = {"left": [0, 0, 0.015], "right": [0.012, -0.016, 0]}


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    with simulated_cell(tmp_path_factory.mktemp("cell")) as cell:
        yield cell


def flags(cell):
    return ["--robot", "dual_franka", "--robot-config", cell.robot_config, "--backend", "rlinf"]


async def smoke_test(agent, cell, arm):
    def truth(name):
        return cell.sim.call("sim.truth")[name]["position"]

    async def result(tool, **arguments):
        view = (await agent.call(tool, {"arm": arm, **arguments})).data
        assert view["log"]["result"]["reached"], view
        return view["log"]["result"]

    other = "right" if arm == "left" else "left"
    start, aside = truth(arm), truth(other)
    await result("move_delta", delta_xyz=MOVES[arm])
    miss = np.linalg.norm(truth(arm) - start - MOVES[arm])
    turn = await result("rotate_delta", delta_rpy=[0, 0, 0.1])
    assert (await result("close_gripper"))["opening"] < 0.003
    assert (await result("open_gripper"))["opening"] > 0.075
    drift = np.linalg.norm(truth(other) - aside)
    print(f"{arm}: missed by {miss:.4f} m, {turn['final_angle_rad']} rad; the other {drift:.4f} m")
    assert miss < 0.003 and drift < 0.0005


async def test_task_0(cell, tmp_path):
    with started("serve", *flags(cell), "--http", 0, "--output-dir", tmp_path) as server:
        url = url_of(server)
        async with connected(url) as agent, connected(url, operator=True) as operator:
            await agent.call("view_env_state")
            assert cell.robotiq.writes == []
            with pytest.raises(Refused, match="until the operator enables"):
                await agent.call("open_gripper", {"arm": "left"})
            await operator.call("enable_motion")
            for arm in MOVES:
                await smoke_test(agent, cell, arm)
            asked = (await agent.call("request_operator_verdict", {"wait_s": 0})).data
            answer = {"request_id": asked["request_id"], "answer": "success"}
            await operator.call("answer_request", answer)
            await agent.call("request_operator_verdict", {"wait_s": 0})
            running, priorities = controllers(), real_time_priorities()
            await agent.call("finish", {"status": "success", "summary": "Both arms work."})
        server.terminate()
        server.wait()
    log = Path(os.environ["RPENT_STATE_DIR"], "rlinf.log").read_text()
    for arm, node in zip(MOVES, NODES, strict=True):
        assert f"FrankyController-{arm}(rank=0) pid={running[node]}" in log
    assert priorities == {0}
    audit = json.loads((tmp_path / "dual_franka_t0.json").read_text())
    assert audit["operator_verdict"] == "success"
    await until(lambda: not controllers())


def test_the_doctor_reaches_the_arms_through_the_cluster(cell):
    done = rpent("doctor", *flags(cell))
    print(done.stdout)
    assert done.returncode == 0, done.stdout
    assert "left arm on node 0 at 127.0.0.10, right arm on node 1 at 127.0.0.11" in done.stdout
    assert "127.0.0.3, franky 2.0.0 on Ray node 1" in done.stdout


@pytest.mark.parametrize(
    ("variables", "message"),
    [({"RAY_ADDRESS": f"{NODES[0]}:6400"}, "No Ray cluster"), ({"HOME": "/nonexistent"}, "token")],
    ids=["no head", "no token"],
)
def test_the_doctor_says_why_it_cannot_use_the_cluster(cell, variables, message):
    done = rpent("doctor", *flags(cell), **variables)
    assert done.returncode == 3 and re.search(f"FAIL +cluster .*{message}", done.stdout), (
        done.stdout
    )
