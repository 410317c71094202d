"""The run folder: written as an episode happens, and read by reports, plans and checks."""

FORMAT_VERSION = 1

HEADER = "run.json"
STEPS = "steps.jsonl"
EVENTS = "events.jsonl"
ACTIONS = "actions.jsonl"
FRAMES = "frames"
VIDEO = "episode.mp4"
REPORT = "report.html"
GROUND_TRUTH = "ground_truth"
"""The folder for what names objects and goals. No tool reads it."""
DIAGNOSIS = f"{GROUND_TRUTH}/diagnosis.json"

EXPLORATION = "exploration.json"
SESSIONS = "sessions"
ATTEMPTS = "attempts"
RESETS = ("reset", "request_scene_reset")
"""The tools that end an attempt."""
