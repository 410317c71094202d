"""The tools of a robot that senses neither depth, nor its fingers' opening, nor force."""

from skills.tools import contact, gripper, measuring, motion, viewing
from skills.tools.colour.grasping import pick, place
from skills.tools.colour.looking import back_project, point, segment, triangulate

_MOVE_TO = """Move the fingertips in a straight line, keeping the orientation and the grip.

It does not avoid obstacles, and feels none: it pushes them until it stalls. `stop_reason` is
reached, stalled, max_steps or stopped."""
_PUSH = """Push or pull along a line from where the hand is, for a distance or until it stalls.

`moved_m` is how far the hand went."""
_SET_GRIPPER = """Open or close the fingers, or set their gap, while the hand stays in place.

`opening` is what was commanded. Only the wrist image shows what is between the fingers."""

COLOUR_TOOLS = (
    measuring.view_camera_meta,
    viewing.view_zoom,
    back_project,
    triangulate,
    segment,
    point,
    pick,
    place,
    contact.push.variant(about=_PUSH).without("max_force"),
    contact.move_arc.without("max_force"),
    motion.move_to.variant(about=_MOVE_TO).without("max_force", "action_scale"),
    motion.move_pose.without("max_force", "action_scale"),
    motion.rotate_wrist,
    motion.rotate_pitch,
    gripper.set_gripper.variant(about=_SET_GRIPPER),
    gripper.release,
)
