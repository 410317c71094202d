"""The names of RoboCasa's arm, cameras and stand-in task."""

ARM = "arm"
CAMERAS = {
    "agentview": "robot0_agentview_left",
    "navview": "mobilebase0_navview",
    "wrist": "robot0_eye_in_hand",
}
"""Our name for each camera that the agent sees, and the simulator's."""
IMAGE_SIZE = 512
STAND_IN = "Lift"
"""The task that needs no kitchen assets."""
