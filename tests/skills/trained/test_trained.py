"""The whole loop: train a policy, export it, and call it over MCP."""

import numpy as np

from robots import dual_franka
from robots.dual_franka.options import DualFrankaOptions
from rpent.episode.episode import Episode
from rpent_apps.cli import main
from tests.support.twin import overseen


async def test_a_policy_trained_here_moves_the_twin_to_its_targets(twin_env, tmp_path):
    train = "train --rl_library rsl_rl --task reach --num_envs 64 --max_iterations 24 --seed 0"
    assert main([*train.split(), "--output-dir", str(tmp_path / "training")]) == 0

    options = DualFrankaOptions(task_id=1, skill=[f"reach={tmp_path}/training/policy.onnx"])
    twin_env.call("test.begin", 1, 0, True)
    episode = Episode(dual_franka.get_env_spec(), options, tmp_path / "run", env=twin_env)
    async with overseen(episode) as twin:
        for arm, xyz in (("right", [0.55, -0.2, 0.25]), ("left", [0.5, 0.85, 0.35])):
            data = await twin.data("reach", arm=arm, xyz=xyz)

            result, hand = data["log"]["result"], data["state"][f"{arm}_arm"]["tcp_pose"][:3]
            assert (result["reached"], result["stop_reason"]) == (True, "reached")
            assert result["steps_used"] > 10 and np.linalg.norm(np.subtract(hand, xyz)) < 0.0201
