"""Makes a Flash plan from a solved run."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rpent.errors import BadInput
from rpent.memory.note import task_of
from rpent.records import HEADER
from rpent.records.audit import read_audit
from rpent.records.exploration import deciding_run, is_exploration
from rpent.records.recipe import read_recipe
from rpent.records.run import Run
from skills.flash.from_recipe import plan_from_recipe, read_segments
from skills.flash.from_run import plan_from_run
from skills.flash.instruction import goal_graph, goals_of
from skills.flash.plan import Anchor, AnchorsFile, PlanFile, Step, write_plan

_TAG = re.compile(r"(?:libero_)?(\w[\w.]*_t\d+_s\d+)")


def command(
    run: Path | None = None,
    /,
    *,
    destination: Path,
    audit: Path | None = None,
    recipe: Path | None = None,
    segments: Path | None = None,
) -> None:
    """Make a plan and its anchors from a solved run: its folder, or its audit and recipe.

    Args:
        run: The folder of a run or an exploration. Its anchors can be found again with no model.
        destination: The folder for the two files. Flash reads MEMORY_DIR/flash.
        audit: Or a run's audit, like object_swap_t3_s0.json.
        recipe: The same run's recipe.
        segments: RPent's saved segment readings for that run: a folder or a file.
    """
    if run is not None and not (audit or recipe or segments):
        paths = generate_from_run(deciding_run(run), destination)
    elif run is None and audit and recipe:
        paths = generate(audit, recipe, destination, segments)
    else:
        raise BadInput("Give either a run folder, or --audit and --recipe.")
    print(*paths, sep="\n")


def generate_from_run(run: Run, destination: Path) -> list[Path]:
    """Write the plan and anchors files, and return their paths."""
    if not run.success:
        raise BadInput(f"{run.folder} was not solved, so it cannot become a plan.")
    if not run.task_language:
        raise BadInput(f"{run.folder} has no instruction.")
    steps, anchors = plan_from_run(run, goals_of(run.task_language))
    names = {"audit": f"{run.tag}.json", "recipe": f"{run.tag}_recipe.jsonl"}
    return _write(destination, run.tag, run.task_language, names, steps, anchors, [])


def generate(
    audit: Path, recipe: Path, destination: Path, segments: Path | None = None
) -> list[Path]:
    """Like `generate_from_run`, from an audit and a recipe. Images beside them are used."""
    content, calls = read_audit(audit), read_recipe(recipe)
    tag = _agreed_tag(audit, recipe, content)
    solved = next((content[k] for k in ("libero_terminated", "terminated") if k in content), None)
    if str(solved).lower() != "true":
        raise BadInput(f"{audit} does not say that the simulator called the run solved.")
    languages = (content.get("perturbed_task_language"), content.get("task_language"))
    language = next(
        (text.strip() for text in languages if isinstance(text, str) and text.strip()), ""
    )
    if not language:
        raise BadInput(f"{audit} has no instruction: add task_language.")
    together = audit.parent.resolve() == recipe.parent.resolve() and segments is None
    ours = (audit.parent / HEADER).is_file() or is_exploration(audit.parent)
    if together and ours and (run := deciding_run(audit.parent)).tag == tag:
        return generate_from_run(run, destination)

    readings = [] if segments is None else read_segments(segments)
    steps, anchors = plan_from_recipe(calls, goals_of(language), readings, recipe)
    asked = [call.arguments.get("prompt") for call in calls if call.tool == "segment"]
    read = {reading["prompt"] for reading in readings}
    unread = [str(prompt) for prompt in dict.fromkeys(asked) if prompt and prompt not in read]
    names = {"audit": audit.name, "recipe": recipe.name}
    return _write(destination, tag, language, names, steps, anchors, unread)


def _agreed_tag(audit: Path, recipe: Path, content: Mapping[str, Any]) -> str:
    """The run that the audit's fields and both file names point to, wherever they name one."""
    named = {}
    fields = [content.get(key) for key in ("suite", "task_id", "seed")]
    if None not in fields:
        suite, task, seed = (str(field).strip().removesuffix(".0") for field in fields)
        named["the audit's fields"] = f"{suite.removeprefix('libero_')}_t{task}_s{seed}"
    for path in (audit, recipe):
        if match := _TAG.search(path.stem.removeprefix("recipe_")):
            named[path.name] = match[1]
    if len(set(named.values())) > 1:
        claims = "; ".join(f"{source}: {tag}" for source, tag in named.items())
        raise BadInput(f"The audit and the recipe name different runs ({claims}).")
    tag = next(iter(named.values()), "")
    if not _TAG.fullmatch(tag):
        raise BadInput(f"{audit} does not name its run. It needs suite, task_id and seed.")
    return tag


def _write(
    destination: Path,
    tag: str,
    language: str,
    names: Mapping[str, str],
    steps: list[Step],
    anchors: list[Anchor],
    unread: list[str],
) -> list[Path]:
    if not steps:
        raise BadInput(f"The run {tag} has no motion to make a plan of.")
    cell = task_of(tag)
    task, source = cell.replace("_", "/", 1), {"cell": tag, **names}
    plan = PlanFile(
        task=task, language=language, source=source, goal_graph=goal_graph(language), plan=steps
    )
    found = AnchorsFile(
        task=task,
        language=language,
        source=source,
        anchors=anchors,
        prompts_without_readings=unread,
    )
    return write_plan(destination, cell, plan, found)
