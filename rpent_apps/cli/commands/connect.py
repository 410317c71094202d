"""`rpent connect`"""

import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from prompts import standing_prompt
from rpent.registry import load_robot
from rpent_apps.cli.robot_flags import OptionalTask, RobotName, SharedOptions


def command(
    client: Literal["claude", "codex"],
    /,
    *,
    robot: RobotName = "libero",
    options: OptionalTask,
    config: Path | None = None,
    memory_dir: Path | None = None,
) -> None:
    """Add the server and a skill to your own Claude Code or Codex. The rest of each file stays.

    Leave out a simulated robot's suite, task and seed, and you choose them in the chat.

    Args:
        client: The client to set up.
        config: The file to add the server to. Default: .mcp.json here, or Codex's config.toml.
        memory_dir: A folder of notes that the agent may read.
    """
    from bridges.llm.client_files import claude_files, codex_files, save, skill_text

    spec, choosing = load_robot(robot).get_env_spec(), isinstance(options, SharedOptions)
    if not choosing:
        options.check()
        options.tools()
    given = options.model_dump(exclude_unset=True)
    flags = _flags({"robot": robot, **given, "memory_dir": memory_dir})
    # -P keeps a project's own `robots` or `prompts` folder from being imported as ours.
    server = [sys.executable, "-P", "-m", "rpent_apps.cli", "serve", *flags]
    known = given if choosing else options.task_fields() | {"tag": options.tag()}
    skill = skill_text(robot, standing_prompt(spec, known, choosing=choosing))
    codex_home = Path(os.environ.get("CODEX_HOME") or "~/.codex")
    usual = Path(".mcp.json") if client == "claude" else codex_home / "config.toml"
    merge = claude_files if client == "claude" else codex_files
    approve = choosing or options.simulated()
    files = merge((config or usual).expanduser().absolute(), server, skill, approve=approve)
    for path, text in files.items():
        save(path, text)
        print(f"Wrote {path}")
    if not any(path.name == "SKILL.md" for path in files):
        print("Your own SKILL.md was left as it is.")
    print(f"`{client}` will now start: rpent serve {shlex.join(flags)}")
    if not approve:
        print("This robot is real, so the client asks you before each motion.")


def _flags(values: Mapping[str, Any]) -> list[str]:
    """The command line that gives these values, from any working folder."""
    words = []
    for name, value in values.items():
        flag = f"--{name.replace('_', '-')}"
        for each in value if isinstance(value, list | tuple) else [value]:
            if isinstance(each, Path) or (name.endswith("_python") and "/" in str(each)):
                each = Path(each).expanduser().absolute()
            if each is not None:
                words.append(flag if each is True else f"{flag}={each}")
    return words
