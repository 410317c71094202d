"""The one prompt that every planner gets: titled Markdown sections with placeholders."""

import re
from collections.abc import Mapping
from pathlib import Path

from rpent.contracts import NATIVE
from rpent.episode import Episode
from rpent.errors import BadInput, unknown
from rpent.records.jsonfiles import read_text
from rpent.spec import EnvSpec

SECTIONS = Path(__file__).with_name("sections")
_PLACEHOLDER = re.compile(r"\{\{\s*(.*?)\s*\}\}")


def render(values: Mapping[str, object], robot_dir: Path | None = None) -> str:
    """Join the sections in the order of their file names, and fill each `{{placeholder}}`.

    A robot's section replaces the shared one of the same file name. Each folder's subfolder that
    is named after the `contract` in `values` then does the same.
    """
    folders = [SECTIONS] if robot_dir is None else [SECTIONS, robot_dir]
    contract = str(values.get("contract", NATIVE))
    folders = [each for folder in folders for each in (folder, folder / contract)]
    files = {path.name: path for folder in folders for path in folder.glob("*.md")}
    return "\n\n".join(_section(files[name], values) for name in sorted(files))


def episode_prompt(episode: Episode) -> str:
    """The prompt of an episode. It does not wait for the robot."""
    run, spec = episode.run, episode.spec
    own = {"robot": spec.name, "tag": run.tag, "output_dir": run.folder}
    own["contract"] = episode.options.contract
    text = render(episode.options.prompt_fields() | own, spec.prompt_dir)
    return f"{text}\n\n{note('with_vla')}" if "vla" in episode.models else text


def standing_prompt(spec: EnvSpec, known: Mapping[str, object], *, choosing: bool) -> str:
    """The prompt before there is an episode. What is not `known` reads like <seed>.

    With `choosing`, it begins with how to list and start tasks.
    """
    own = spec.prompt_dir.rglob("*.md") if spec.prompt_dir else ()
    named = [name for path in own for name in _PLACEHOLDER.findall(read_text(path))]
    blanks = {name: f"<{name}>" for name in (*named, "tag", "output_dir")}
    blanks["contract"] = spec.options.model_fields["contract"].default
    text = render({**blanks, "robot": spec.name, **known}, spec.prompt_dir)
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
