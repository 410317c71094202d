"""The names of the ARX X5's arms and cameras."""

ARMS = ("left", "right")
CAMERAS = ("head", "left_wrist", "right_wrist")
