"""A memory as the command, the prompt and the agent's tools see it."""

import json
import os
from types import SimpleNamespace

import pytest

from prompts import MAX_INSTRUCTIONS_CHARS, MEMORY_CHARS, note, standing_prompt, with_memory
from rpent.errors import BadInput, Refused
from rpent.memory.folder import Memory
from rpent.memory.merge import merge
from rpent.memory.search import search_memory
from rpent.registry import load_robot, robot_names
from rpent_apps.cli import main
from tests.support.libero import served
from tests.support.memory import TAG, draft, lesson, put, task_note

KNOWN = "confidence: probable\nevidence:\n  cells: [a_t1_s1, a_t1_s2]"


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "记忆"
    put(root / "global/rim.md", lesson(more=KNOWN))
    put(root / "old_drawer.md", "---\nname: drawers\ndescription: For bars\n---\nPull 抽屉 slowly.")
    put(root / "task-specific/object_swap_t3_s0.json", '{"strategy_notes": "Went by the neck."}')
    put(root / "task-specific/recipe_object_swap_t3_s0.jsonl", '{"action": "release"}\n')
    for tag, text in [
        ("object_swap_t3_s0", task_note(suite="libero_object")),
        ("object_swap_t3_s1", task_note("It is the red can.", suite="libero_object")),
        ("object_swap_t30_s0", task_note("Another task's secret.", task=30)),
    ]:
        draft(root, tag, "task.md", text)
        merge(root, tag)
    return root


def test_the_prompt_has_this_tasks_notes_whole_and_the_others_by_name(root):
    prompt = with_memory("# Job", root, TAG)
    for wanted in ("brown bottle", '{"action": "release"}', "__from_object_swap_t3_s1.md"):
        assert wanted in prompt
    assert "- [Rim grasp](global/rim.md) (probable): a bowl is wide" in prompt
    assert "suite_object_swap_t30.md" in prompt and "secret" not in prompt


@pytest.mark.parametrize("robot", robot_names())
def test_a_large_memory_never_pushes_the_prompt_past_claude_codes_limit(root, robot):
    for number in range(200):
        put(root / f"global/{number}.md", lesson(more=KNOWN, title="word " * 30))
    spec = load_robot(robot).get_env_spec()
    base = standing_prompt(spec, {}, choosing=False)
    short = with_memory(base, root, TAG, as_instructions=True)
    assert short.startswith(f"{base}\n\n{note('memory')}") and len(short) < MAX_INSTRUCTIONS_CHARS
    lobby = with_memory(standing_prompt(spec, {}, choosing=spec.tasks is not None), root)
    assert len(lobby) < MAX_INSTRUCTIONS_CHARS
    long = with_memory(base, root, TAG)
    assert "brown bottle" in long and long.endswith("search_memory finds the rest.]")
    assert MEMORY_CHARS < len(long) < MEMORY_CHARS + MAX_INSTRUCTIONS_CHARS


async def test_an_evaluation_searches_and_reads_but_changes_nothing(libero_env, root):
    async def found(query):
        matches = (await robot.data("search_memory", query=query))["matches"]
        return [(match["kind"], match["title"]) for match in matches]

    secret = draft(root, "other_t1_s1", "x.md", lesson("Unpublished."))
    before = {path: path.stat().st_mtime_ns for path in root.rglob("*")}
    # The memory lies inside the run folder, where notes may otherwise be written.
    async with served(libero_env, root.parent, memory_dir=root) as robot:
        assert await found("grasping bowls") == [("global", "Rim grasp")]
        assert await found("抽屉") == [("global", "drawers")]
        assert await found("neck") == [("solved run", "object_swap_t3_s0")]
        assert (await found("red can"))[0][0] == "conflict"
        assert await found("unpublished") == []
        assert "brown bottle" in (await robot.data("search_memory"))["text"]
        assert "its rim" in (await robot.data("read_text_file", path="global/rim.md"))["content"]
        with pytest.raises(Refused, match="not published"):
            await robot.data("read_text_file", path=str(secret))
        for path in (root / "global/new.md", Memory(root).inbox(TAG) / "wip/new.md"):
            with pytest.raises(Refused):
                await robot.data("write_text_file", path=str(path), content=lesson())
        with pytest.raises(BadInput, match="--explore"):
            await robot.data("reset", reason="Again.")
    assert {path: path.stat().st_mtime_ns for path in root.rglob("*")} == before


def test_validate_names_each_problem(root, tmp_path, capsys):
    (root / "global/saved.md").write_bytes(
        ("\n" + lesson(more=KNOWN)).replace("\n", "\r\n").encode("utf-16")
    )
    put(root / "global/plain.md", "# A plain note\nWith no front matter.")
    assert main(["memory", "--memory-dir", str(root), "validate"]) == 0
    assert "Notes: 6. Solved runs: 1. Conflicts: 1. Problems: 0." in capsys.readouterr().out

    put(root / "global/bare.md", lesson())
    put(root / "global/named.md", lesson(more=f"id: other\n{KNOWN}"))
    put(root / "suite/rim.md", "Twice.")
    put(root / "task_only/lone_t1_s1.json", "{}")
    (root / "global/link.md").symlink_to(put(tmp_path / "private.md", "# Private"))
    assert main(["memory", "build-index", "--memory-dir", str(root)]) == 2
    said = capsys.readouterr().out
    for problem in (
        "bare.md: confidence: is missing. evidence: is missing.",
        "named.md: its id is 'other'",
        "rim.md has the same id",
        "lone_t1_s1_recipe.jsonl, is missing",
        "link.md leads out of the memory",
    ):
        assert problem in said
    assert (
        "[A plain note]" in (index := (root / "MEMORY.md").read_text()) and "Private" not in index
    )
    assert main(["memory", "validate", "--memory-dir", str(tmp_path / "typo")]) == 2


def test_a_run_of_rpents_is_merged_unless_its_audit_says_that_it_failed(root, tmp_path, capsys):
    audit = put(tmp_path / f"run/{TAG}.json", '{"libero_terminated": false}')
    put(tmp_path / f"run/recipe_{TAG}.jsonl", '{"action": "release"}\n')
    words = ["memory", "merge", "--memory-dir", root, "--cell", TAG, "--output-dir", audit.parent]
    words = [*map(str, words), "--solved", "--json"]
    assert main(words) == 2
    assert "was not solved" in capsys.readouterr().err
    put(audit, '{"libero_terminated": true}')
    assert main(words) == 0
    assert json.loads(capsys.readouterr().out)["task"][1] == f"task-specific/{TAG}.json"


def test_a_search_parses_notes_once_and_still_sees_every_change(root, tmp_path, monkeypatch):
    def found(query):
        context = SimpleNamespace(episode=SimpleNamespace(memory_dir=root))
        return [match["path"].name for match in search_memory.function(context, query)["matches"]]

    path = root / "global/new.md"
    assert found("walrus") == []
    put(path, "A walrus.")
    assert found("walrus") == ["new.md"]
    with monkeypatch.context() as patch:
        patch.delattr("rpent.memory.folder.read_note")
        assert found("walrus") == ["new.md"]
    before = path.stat()
    put(path, "A badger.")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (found("walrus"), found("badger")) == ([], ["new.md"])
    path.symlink_to(path.rename(tmp_path / "outside.md"))
    assert found("badger") == []
