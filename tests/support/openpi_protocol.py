"""openpi's LIBERO evaluation of one episode, on the stock simulator, with none of our control.

Usage: `python -m tests.support.openpi_protocol SUITE TASK SEED ADDRESS`. It asks the policy at
ADDRESS, and prints the actions that it ran and the outcome as JSON.
"""

import json
import sys

import numpy as np
from PIL import Image

from robots._shared.simulation.graphics import select_backend
from robots.libero.suites import libero_folder
from rpent.rpc.service import attach

LIMITS = {"libero_spatial": 220, "libero_object": 280, "libero_goal": 300, "libero_10": 520}


def picture(upside_down):
    turned = Image.fromarray(np.ascontiguousarray(upside_down[::-1, ::-1]))
    return np.asarray(turned.resize((224, 224), Image.Resampling.BILINEAR))[None]


def state(seen):
    *axis, w = seen["robot0_eef_quat"]
    turn = np.array(axis) / np.linalg.norm(axis) * 2 * np.arccos(w)
    return np.array([[*seen["robot0_eef_pos"], *turn, *seen["robot0_gripper_qpos"]]])


def main(suite, number, seed, address):
    libero_folder()
    select_backend(None)
    from libero.libero import benchmark
    from libero.libero.envs import OffScreenRenderEnv

    tasks, policy = benchmark.get_benchmark_dict()[suite](), attach("vla", address)
    bddl = tasks.get_task_bddl_file_path(int(number))
    env = OffScreenRenderEnv(bddl_file_name=bddl, camera_heights=256, camera_widths=256)
    env.seed(int(seed))
    env.reset()
    env.set_init_state(tasks.get_task_init_states(int(number))[int(seed)])
    for _ in range(10):
        env.step([0] * 6 + [-1])
    waiting, ran, solved = [], [], False
    while len(ran) < LIMITS[suite] and not solved:
        if not waiting:
            # robosuite's sampling clock runs a few milliseconds behind the end of the step.
            seen = env.env._get_observations(force_update=True)
            asked = {
                "main_images": picture(seen["agentview_image"]),
                "wrist_images": picture(seen["robot0_eye_in_hand_image"]),
                "states": state(seen),
                "task_descriptions": [tasks.get_task(int(number)).language],
            }
            waiting = np.array(policy.call("vla.predict", asked, {}))[:5].tolist()
        ran.append(waiting.pop(0))
        solved = env.step(ran[-1])[2]
    print(json.dumps({"actions": ran, "solved": bool(solved)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
