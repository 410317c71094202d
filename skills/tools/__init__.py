"""The skills as tools, in the groups from which a robot builds its toolkit."""

from skills.tools.contact import move_arc, push
from skills.tools.finding import find
from skills.tools.fitting import fit_shape
from skills.tools.grasping import pick, place
from skills.tools.gripper import release, set_gripper
from skills.tools.locating import locate, point
from skills.tools.measuring import back_project, segment, view_camera_meta
from skills.tools.motion import move_pose, move_to, rotate_pitch, rotate_wrist
from skills.tools.parts import close_part, open_part, turn_knob
from skills.tools.reaching import check_pose, grasp, reach
from skills.tools.viewing import view_height_map, view_scene, view_zoom

PERCEPTION_TOOLS = (
    view_scene,
    view_camera_meta,
    view_zoom,
    view_height_map,
    back_project,
    segment,
    fit_shape,
    locate,
    point,
)
ARM_TOOLS = (
    find,
    pick,
    place,
    open_part,
    close_part,
    turn_knob,
    grasp,
    reach,
    check_pose,
    push,
    move_arc,
    move_to,
    move_pose,
    rotate_wrist,
    rotate_pitch,
    set_gripper,
    release,
)
