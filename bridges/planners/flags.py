"""The flags that choose and configure a planner, shared by `run` and `eval`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from bridges.llm.flags import LlmFlags


class PlannerFlags(LlmFlags):
    """Which planner runs, and where its recipe, plan or memory comes from."""

    planner: Annotated[str, Parameter(alias="--cerebrum")] = "api"
    """Who plans: claude_code, codex, api, flash, replay, local (open models on this machine), or
    policy (the VLA alone)."""
    recipe: Path | None = None
    """For replay: the file of tool calls to run blind. Default: the one behind the Flash plan."""
    plan: Path | None = None
    """For flash: the plan file, whatever the task. Its anchors file lies beside it."""
    plan_dir: Path | None = None
    """For flash and replay: a folder of plans, in place of the package's."""
    fallback_planner: Literal["claude_code", "codex", "api", "local"] | None = None
    """For flash: who takes over the episode if a step fails."""
    memory_profile: Literal["bundled", "local", "hf"] | None = None
    """Where plans come from: the package (the default), --memory-dir, or RPent's data set."""
    explore: bool = False
    """For run: let an agent try several times, and keep what it learns in --memory-dir."""
    memory_dir: Path | None = None
    """A folder of notes and plans for the planner. With --explore, the default is memory/ROBOT."""
