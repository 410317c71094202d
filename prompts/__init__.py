"""The one prompt that every planner gets: titled Markdown sections with placeholders."""

import re
from collections.abc import Mapping
from pathlib import Path

from rpent.contracts import NATIVE
from rpent.episode.episode import Episode
from rpent.errors import BadInput, unknown
from rpent.files.jsonfiles import read_text
from rpent.memory.briefing import briefing
from rpent.memory.folder import Memory
from rpent.spec import EnvSpec

SECTIONS = Path(__file__).with_name("sections")
MAX_INSTRUCTIONS_CHARS = 4096
"""The length at which Claude Code truncates a server's instructions."""
MEMORY_CHARS = 24_000
_PLACEHOLDER = re.compile(r"\{\{\s*(.*?)\s*\}\}")


def render(values: Mapping[str, object], *more: Path | None) -> str:
    """Join the sections in the order of their file names, and fill each `{{placeholder}}`.

    A section in one of the `more` folders replaces an earlier one of the same file name. Each
    folder's subfolder that is named after the `contract` in `values` then does the same.
    """
    contract = str(values.get("contract", NATIVE))
    folders = [each for top in (SECTIONS, *filter(None, more)) for each in (top, top / contract)]
    files = {path.name: path for folder in folders for path in folder.glob("*.md")}
    return "\n\n".join(_section(files[name], values) for name in sorted(files))


def episode_prompt(episode: Episode, *, as_instructions: bool = False) -> str:
    """The prompt of an episode. It does not wait for the robot.

    A server's instructions carry only as much of the memory as a client would show.
    """
    text = task_prompt(episode, {})
    return with_memory(text, episode.memory_dir, episode.run.tag, as_instructions=as_instructions)


def task_prompt(episode: Episode, values: Mapping[str, object], *more: Path) -> str:
    """An episode's sections, and those in the `more` folders, whose placeholders are `values`."""
    own = {"robot": episode.spec.name, "tag": episode.run.tag, "output_dir": episode.run.folder}
    own |= {"contract": episode.options.contract, **values}
    text = render(episode.options.prompt_fields() | own, episode.spec.prompt_dir, *more)
    text += f"\n\n{note('until_finish')}" * (not episode.options.ends_when_solved())
    return f"{text}\n\n{note('with_vla')}" if "vla" in episode.models else text


def with_memory(
    prompt: str, folder: Path | None, tag: str | None = None, *, as_instructions: bool = False
) -> str:
    """`prompt`, then the memory's notes on the task and its index, truncated to fit."""
    if folder is None:
        return prompt
    memory = Memory(folder)
    text = f"{prompt}\n\n{note('memory')}"
    room = MAX_INSTRUCTIONS_CHARS - len(text) - 3 if as_instructions else MEMORY_CHARS
    return f"{text}\n\n{briefing(memory, tag, room)}".rstrip() if tag else text


def standing_prompt(spec: EnvSpec, known: Mapping[str, object], *, choosing: bool) -> str:
    """The prompt before there is an episode. A value that is not `known` is shown as, say, <seed>.

    With `choosing`, it begins with how to list and start tasks.
    """
    own = spec.prompt_dir.rglob("*.md") if spec.prompt_dir else ()
    named = [name for path in own for name in _PLACEHOLDER.findall(read_text(path))]
    blanks = {name: f"<{name}>" for name in (*named, "tag", "output_dir")}
    blanks["contract"] = spec.options.model_fields["contract"].default
    text = render({**blanks, "robot": spec.name, **known}, spec.prompt_dir)
    text += f"\n\n{note('until_finish')}" * bool(known.get("until_finish"))
    return f"{note('no_task')}\n\n{text}" if choosing else text


def note(name: str) -> str:
    """A section that only some runs get."""
    return _section(Path(__file__).with_name(f"{name}.md"), {})


def _section(path: Path, values: Mapping[str, object]) -> str:
    def fill(match: re.Match[str]) -> str:
        if match[1] not in values:
            raise BadInput(f"{path}: {unknown('placeholder', match[1], values)}")
        return str(values[match[1]])

    text = read_text(path).strip()
    if not text.startswith("# "):
        raise BadInput(f"{path}, line 1: a section starts with its title, like '# Safety'.")
    return _PLACEHOLDER.sub(fill, text)
