"""The names of LIBERO's arm and cameras."""

ARM = "arm"
CAMERAS = {"agentview": "agentview", "wrist": "robot0_eye_in_hand"}
"""Our name for each camera, and the simulator's."""
