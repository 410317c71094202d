"""The names of LIBERO's arm and cameras."""

ARM = "arm"
CAMERAS = {"agentview": "agentview", "wrist": "robot0_eye_in_hand"}
"""Our name for each camera, and the simulator's."""
SETTLING_STEPS = 15
OWN_SUITE = "own"
"""What stands for the suite in the records of a user's own task."""
