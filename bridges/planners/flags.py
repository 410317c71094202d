"""The flags that choose and configure a planner, shared by `run` and `eval`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bridges.llm.flags import LlmFlags


class PlannerFlags(LlmFlags):
    planner: Annotated[str, Parameter(alias="--cerebrum")] = "api"
    """Who plans: claude_code, codex, api, flash or replay."""
    recipe: Path | None = None
    """For replay: the file of tool calls to run blind."""
    memory_dir: Path | None = None
    """A folder of notes and plans that the planner may read."""
