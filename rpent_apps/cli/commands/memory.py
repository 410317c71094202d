"""`rpent memory`"""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from rpent.errors import BadInput
from rpent.files.jsonfiles import dumps
from rpent.memory import JOURNAL
from rpent.memory.change import changing
from rpent.memory.folder import Memory, SolvedRun, recipe_beside
from rpent.memory.index import build_index
from rpent.memory.merge import merge
from rpent.memory.note import checked_name
from rpent.records import EXPLORATION, HEADER
from rpent.records.audit import read_audit
from rpent.records.exploration import deciding_run
from rpent_apps.exploration.flags import TRIAL_SEEDS, parse_seeds


def command(
    action: Literal["validate", "build-index", "merge"],
    /,
    *,
    memory_dir: Path,
    cell: str | None = None,
    output_dir: Path | None = None,
    solved: bool = False,
    trial_seeds: str = TRIAL_SEEDS,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
) -> int:
    """Check a memory folder, write its index, or merge what a run has learnt into it.

    It exits with 2 if a note is invalid or a draft was skipped.

    Args:
        action: What to do.
        memory_dir: The memory folder.
        cell: For merge: the tag whose drafts to publish. Default: that of --output-dir.
        output_dir: For merge: the run or exploration. If it is solved, its recipe is kept too.
        solved: For merge: say that a run of RPent's was solved. Our own records say it themselves.
        trial_seeds: For merge: where a new Flash plan must do as well as the one it would replace.
        as_json: For merge: print the report as JSON.
    """
    memory = Memory(memory_dir)
    if action == "merge":
        return _merge(memory, cell, output_dir, solved, parse_seeds(trial_seeds), as_json)
    if cell or output_dir or solved or as_json:
        raise BadInput(f"{action} takes only --memory-dir.")
    if action == "build-index":
        print(build_index(memory.root))
    elif (memory.root / JOURNAL).exists():
        with changing(memory.root):
            print("Completed a merge that was under way.")
    problems = list(memory.problems())
    counts = f"Notes: {len(memory.notes)}. Solved runs: {len(memory.pairs())}."
    counts += f" Conflicts: {len(memory.conflicts())}. Problems: {len(problems)}."
    print(*problems, counts, sep="\n")
    return 2 if problems else 0


def _merge(
    memory: Memory, cell: str | None, run: Path | None, solved: bool, seeds: list[int], json: bool
) -> int:
    from rpent_apps.exploration.publish import describe_merge, describe_plan, publish

    if run is not None and any((run / name).is_file() for name in (HEADER, EXPLORATION)):
        _check_claims(run, cell, solved)
        reports = publish(memory, run.absolute(), seeds)
    elif cell is None:
        raise BadInput("merge needs --cell TAG, or the folder of one of our runs as --output-dir.")
    else:
        pair = _rpent_pair(run, checked_name("--cell", cell)) if solved else None
        reports = iter([("merge", merge(memory.root, cell, pair).report())])
    whole: dict[str, Any] = {}
    for name, report in reports:
        whole |= report if name == "merge" else {name: report}
        if not json:
            lines = describe_merge(report) if name == "merge" else [describe_plan(report)]
            print(*lines, sep="\n", flush=True)
    if json:
        print(dumps(whole, indent=2))
    return 2 if whole["skipped"] else 0


def _check_claims(folder: Path, cell: str | None, solved: bool) -> None:
    run = deciding_run(folder)
    if cell not in (None, run.tag):
        raise BadInput(f"{folder} holds {run.tag}, not --cell {cell}.")
    if solved and not run.success:
        raise BadInput(f"{folder} was not solved. Leave out --solved.")


def _rpent_pair(folder: Path | None, cell: str) -> SolvedRun:
    if folder is None:
        raise BadInput("--solved needs --output-dir, the folder with the audit and the recipe.")
    audit = folder / f"{cell}.json"
    content = read_audit(audit)
    verdicts = [content[key] for key in ("libero_terminated", "success") if key in content]
    if any(str(verdict).lower() != "true" for verdict in verdicts):
        raise BadInput(f"{audit} says that the run was not solved. Leave out --solved.")
    if (recipe := recipe_beside(audit)) is None:
        raise BadInput(f"{folder} has no {cell}_recipe.jsonl or recipe_{cell}.jsonl.")
    return SolvedRun(audit, recipe)
