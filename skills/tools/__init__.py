"""The skills as tools, in the groups from which a robot builds its toolkit."""

from skills.tools.grasping import pick, place
from skills.tools.gripper import release, set_gripper
from skills.tools.measuring import back_project, segment, view_camera_meta
from skills.tools.motion import move_pose, move_to, rotate_pitch, rotate_wrist
from skills.tools.viewing import view_height_map, view_zoom

PERCEPTION_TOOLS = (view_camera_meta, view_zoom, view_height_map, back_project, segment)
ARM_TOOLS = (pick, place, move_to, move_pose, rotate_wrist, rotate_pitch, set_gripper, release)
