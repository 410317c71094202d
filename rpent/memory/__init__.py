"""A memory folder: notes, solved runs and plans that one run leaves for the next."""

FORMAT_VERSION = 1

INDEX = "MEMORY.md"
GLOBAL = "global"
SUITE = ("suite", "task-family")
SOLVED = ("task_only", "task-specific")
"""RPent has used both names of each. A new memory gets the first."""
PLANS = "flash"
INBOXES = ("_internal/inbox", "_inbox")
WIP = "wip"
MERGED = "_internal/merged"
CONFLICTS = "_internal/conflicts"
LOCK = "_internal/merge.lock"
JOURNAL = "_internal/journal.json"
