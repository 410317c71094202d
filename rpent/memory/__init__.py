"""A memory folder: notes, solved runs and plans that one run leaves for the next."""

FORMAT_VERSION = 1

INDEX = "MEMORY.md"
GLOBAL = "global"
SUITE = ("suite", "task-family")
SOLVED = ("task_only", "task-specific")
"""The folders' names, in both forms that RPent has used. A new memory gets the first."""
PLANS = "flash"
INBOXES = ("_internal/inbox", "_inbox")
WIP = "wip"
MERGED = "_internal/merged"
CONFLICTS = "_internal/conflicts"
LOCK = "_internal/merge.lock"
JOURNAL = "_internal/journal.json"
