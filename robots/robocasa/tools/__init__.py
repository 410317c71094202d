"""RPent's RoboCasa tools, where the shared ones do not already take their arguments."""

from robots.robocasa.tools.base import move_base, navigate_to
from robots.robocasa.tools.hand import (
    move_delta,
    move_to,
    release,
    rotate_pitch,
    scripted_grasp,
    set_gripper,
)
from robots.robocasa.tools.measuring import back_project_batch, query_world_map
from robots.robocasa.tools.policy import rldx_arm, rldx_skill

OWN_TOOLS = (
    back_project_batch,
    query_world_map,
    navigate_to,
    move_base,
    move_to,
    move_delta,
    rotate_pitch,
    set_gripper,
    release,
    scripted_grasp,
    rldx_skill,
    rldx_arm,
)
