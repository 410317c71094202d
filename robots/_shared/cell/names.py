"""The names of the arms, the cameras and the world frame in RPent's robot file."""

ARMS = ("left", "right")
CAMERAS = ("d455", "left_wrist", "base", "right_wrist")
FRAME = "right_base"
"""The world frame: the right arm's base."""
