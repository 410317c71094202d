"""The names of the arms, the cameras and the world frame, in a cell of two arms and of one."""

ARMS = ("left", "right")
CAMERAS = ("d455", "left_wrist", "base", "right_wrist")
FRAME = "right_base"
"""The world frame: the right arm's base."""

SINGLE_ARM = "franka"
EXTERNAL, WRIST = SINGLE_ARM_CAMERAS = ("external", "wrist")
"""A single arm's cameras go by their roles: one that is fixed, and one on the hand."""
SINGLE_ARM_FRAME = "base"
