"""Sweeps: one planner on many episodes, on this machine or on a Ray cluster."""

FORMAT_VERSION = 1

SETTINGS = "sweep.json"
RESULTS = "results.jsonl"
SUMMARY = "summary.json"
EPISODES = "episodes"
ABORTED = "aborted"
"""The folder of runs that a kill or a fault cut short. They are kept, and never scored."""
INPUTS = "inputs"
LOGS = "logs"
LOCK = ".lock"
"""Locked for as long as the sweep runs."""
