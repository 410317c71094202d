"""Turns the robot file into RLinf's cluster and env configuration."""

from __future__ import annotations

import ipaddress
from typing import Any

from robots._shared.cell.robot_file import RobotFile
from robots.dual_franka.rlinf import NODE_OF
from rpent.errors import BadInput

ENV_ID = "RpentDualFranka-v1"
HARDWARE = "DualFranka"
BLANK_CAMERA = "base_0_rgb"
"""A dummy camera for RLinf's env. We keep the real ones, as a RealSense serves one process."""

_GROUP = "dual_franka"


def cluster_config(file: RobotFile) -> dict[str, Any]:
    robot: dict[str, Any] = {"node_rank": NODE_OF["left"], "base_camera_serials": ["blank"]}
    for arm, device in file.robot.by_arm().items():
        try:
            robot[f"{arm}_robot_ip"] = str(ipaddress.ip_address(device.ip))
        except ValueError:
            raise BadInput(
                f"robot.arms.{arm}.ip is {device.ip!r}. RLinf takes a numeric address, not a name."
            ) from None
        robot[f"{arm}_gripper_type"] = device.gripper.type
        robot[f"{arm}_gripper_connection"] = device.gripper.connection
        robot[f"{arm}_controller_node_rank"] = NODE_OF[arm]
    hardware = {"type": HARDWARE, "configs": [robot]}
    return {
        "num_nodes": len(NODE_OF),
        "component_placement": {"env": {"node_group": _GROUP, "placement": 0}},
        "node_groups": [{"label": _GROUP, "node_ranks": "0-1", "hardware": hardware}],
    }


def env_config(file: RobotFile) -> dict[str, Any]:
    """The config of an env that never ends or resets an episode by itself.

    It gets no workspace box. RLinf would shorten a command to fit one, and pull in an arm that
    stands outside; our safety layer has already refused whatever would leave it.
    """
    return {
        "seed": 0,
        "group_size": 1,
        "auto_reset": False,
        "ignore_terminations": True,
        "use_fixed_reset_state_ids": False,
        "max_episode_steps": None,
        "main_image_key": BLANK_CAMERA,
        "video_cfg": {"save_video": False},
        "init_params": {"id": ENV_ID},
        "override_cfg": {"joint_reset_qpos": file.workspace.joint_reset_qpos},
    }
