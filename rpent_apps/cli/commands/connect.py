"""`rpent connect`"""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, get_args

from cyclopts import Parameter

from bridges.llm.clients import ClientName, known_client
from prompts import standing_prompt
from rpent.errors import BadInput
from rpent.registry import load_robot
from rpent_apps.cli.robot_flags import OptionalTask, RobotName, SharedOptions


def command(
    client: ClientName | None = None,
    /,
    *,
    robot: RobotName = "libero",
    options: OptionalTask,
    config: Path | None = None,
    memory_dir: Path | None = None,
    only_print: Annotated[bool, Parameter(name="--print")] = False,
) -> None:
    """Add the server to your own MCP client. The rest of each file stays.

    Leave out a simulated robot's suite, task and seed, and you choose them in the chat.

    Args:
        client: The client to set up.
        config: The file to add the server to. Default: the client's usual one.
        memory_dir: A folder of notes that the agent may read.
        only_print: Write nothing, and print the server's entry. With no client, in the usual form.
    """
    from bridges.llm.client_files import client_files, save, skill_text, snippet, switched_off

    if client is None and not only_print:
        names = ", ".join(get_args(ClientName))
        raise BadInput(f"Name the client: {names}. For any other, give --print.")
    spec, choosing = load_robot(robot).get_env_spec(), isinstance(options, SharedOptions)
    if not choosing:
        options.check()
        options.tools()
    given = options.model_dump(exclude_unset=True)
    flags = _flags({"robot": robot, **given, "memory_dir": memory_dir})
    # -P keeps a project's own `robots` or `prompts` folder from being imported as ours.
    server = [sys.executable, "-P", "-m", "rpent_apps.cli", "serve", *flags]
    approve = choosing or options.simulated()
    if only_print or client is None:
        print(snippet(client, server, approve=approve), end="")
        return
    known = given if choosing else options.task_fields() | {"tag": options.tag()}
    skill = skill_text(robot, standing_prompt(spec, known, choosing=choosing))
    about = known_client(client)
    config = (config or about.config).expanduser().absolute()
    files = client_files(client, config, server, skill, approve=approve)
    for path, text in files.items():
        save(path, text)
        print(f"Wrote {path}")
    if client in ("claude", "codex") and not any(path.name == "SKILL.md" for path in files):
        print("Your own SKILL.md was left as it is.")
    if reason := switched_off(client, config):
        print(f"The server stays disabled: {reason}. Change that, and {about.title} will start it.")
        return
    print(f"{about.title} will now start: rpent serve {shlex.join(flags)}")
    if about.next_step:
        print(about.next_step)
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
