import itertools
import json
import multiprocessing
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rpent.errors import BadInput
from rpent.memory.change import changing
from rpent.memory.evidence import Measured
from rpent.memory.folder import Memory, SolvedRun
from rpent.memory.index import build_index
from rpent.memory.merge import merge
from rpent.memory.note import read_note
from tests.support.memory import TAG, draft, header, lesson, published, put, task_note

RIM, TASK = "global/rim.md", "suite/suite_object_swap_t3.md"
FORK = multiprocessing.get_context("fork")


@pytest.fixture
def root(tmp_path):
    (tmp_path / "memory").mkdir()
    return tmp_path / "memory"


def solved(folder, tag=TAG, point=1):
    audit = put(folder / f"{tag}.json", '{"libero_terminated": true}')
    return SolvedRun(
        audit, put(folder / "r.jsonl", f'{{"action": "pick", "point": [{point}, 2]}}\n')
    )


def merge_lesson(root, tag, **text):
    draft(root, tag, "rim.md", lesson(**text))
    return merge(root, tag)


def test_drafts_and_the_pair_are_published_indexed_and_archived(root, tmp_path):
    draft(root, TAG, "rim.md", lesson(more="confidence: verified\nsource: mine"))
    draft(root, TAG, "task.md", task_note())
    working = draft(root, TAG, "wip/notes.md", "Half a thought.")
    report = merge(root, TAG, solved(tmp_path), Measured(True, 10, 2)).report()
    pair = [f"task_only/{TAG}_recipe.jsonl", f"task_only/{TAG}.json"]
    assert report == {
        "cell": TAG,
        "global": [RIM],
        "suite": [TASK],
        "task": pair,
        "evidence": [],
        "conflicts": [],
        "skipped": [],
    }
    rim = read_note(root / RIM)
    assert (rim.header.confidence, rim.header.evidence.cells) == ("single-shot", [TAG])
    assert (rim.fields["source"], rim.fields["format_version"]) == ("mine", 1)
    evidence = header(root, TASK).evidence
    assert (evidence.attempts, evidence.solved_seeds, evidence.failed_seeds) == (2, [10], [])
    index = published(root)["MEMORY.md"]
    assert "## Global\n\n- [Rim grasp](global/rim.md) (single-shot): a bowl is wide\n" in index
    assert f"## Suite\n\n- [Put it in the basket]({TASK})" in index
    assert (root / f"_internal/merged/{TAG}/task.md").read_text() == task_note()
    assert working.exists() and not Memory(root).drafts(TAG)

    before = published(root)
    assert not merge(root, TAG, solved(tmp_path, point=9)).task
    assert published(root) == before


def test_support_raises_confidence_once_a_cell_and_contradiction_lowers_it(root):
    levels = []
    for tag in ("a_t1_s1", "a_t1_s1", "a_t1_s2", "a_t1_s3", "a_t2_s1", "a_t3_s1"):
        assert not merge_lesson(root, tag).conflicts
        levels.append(header(root, RIM).confidence)
    assert levels == ["single-shot"] * 2 + ["probable"] * 2 + ["verified"] * 2
    for tag, level in [
        ("b_t1_s1", "probable"),
        ("b_t1_s1", "probable"),
        ("b_t2_s1", "single-shot"),
    ]:
        merge_lesson(root, tag, body="It slipped.", more=f"evidence: {{contradicted_by: [{tag}]}}")
        assert header(root, RIM).confidence == level
    evidence = header(root, RIM).evidence
    assert (len(evidence.cells), evidence.contradicted_by) == (5, ["b_t1_s1", "b_t2_s1"])
    assert read_note(root / RIM).body == "Take a bowl by its rim."
    assert len(Memory(root).conflicts("rim")) == 2


def test_a_task_note_that_mostly_failed_does_not_gain_confidence(root):
    def explored(seed, success):
        draft(root, f"object_swap_t3_s{seed}", "task.md", task_note())
        merge(root, f"object_swap_t3_s{seed}", None, Measured(success, seed, 3))
        return header(root, TASK).confidence

    assert [explored(10, False), explored(11, False)] == ["single-shot"] * 2
    assert explored(11, True) == "probable"
    evidence = header(root, TASK).evidence
    assert (evidence.solved_seeds, evidence.failed_seeds, evidence.attempts) == ([11], [10], 6)


def test_other_words_are_kept_as_conflicts_and_never_overwritten(root):
    merge_lesson(root, "a_t1_s1")
    assert not merge_lesson(root, "a_t1_s3", body="Take a bowl\nby its rim.").conflicts
    kept = [merge_lesson(root, "a_t1_s2", body=body).conflicts[0] for body in ("One.", "Two.")]
    assert kept[0] == "_internal/conflicts/rim__from_a_t1_s2.md"
    assert [(root / name).read_text() for name in kept] == [lesson("One."), lesson("Two.")]


def test_rpents_other_names_are_used_and_peoples_own_files_survive(root, tmp_path):
    (root / "task-family").mkdir()
    (root / "task-specific").mkdir()
    old = put(root / "Rim.md", "---\nname: rim\ndescription: An old lesson\n---\nOld words.\n")
    put(root / "MEMORY.md", "My own index.")
    put(root / f"_inbox/{TAG}/t.md", task_note())
    draft(root, TAG, "rim.md", lesson())
    done = merge(root, TAG, solved(tmp_path))
    assert done.new == {"global": [], "suite": ["task-family/suite_object_swap_t3.md"]}
    assert done.task[1] == f"task-specific/{TAG}.json"
    assert old.read_text().endswith("Old words.\n") and len(done.conflicts) == 1
    assert (root / "_internal/merged/MEMORY.md").read_text() == "My own index."
    assert "- [rim](Rim.md): An old lesson" in (root / "MEMORY.md").read_text()


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("Just words.", "needs `scope: global`"),
        (lesson().replace("strategy", "trick"), "kind: should be 'primitive'.*not 'trick'"),
        (lesson(title="Bowls: the rim"), "line 4: not valid YAML.*in quotes"),
        (lesson(body=""), "no text"),
        (lesson(more="format_version: 2"), "Upgrade"),
        (lesson(more="evidence: none"), "evidence: should be"),
        (lesson(more=f"evidence: {{contradicted_by: {TAG}}}"), "no note bad for it"),
        (lesson(more="x: !!python/object/apply:os.getpid []"), "not valid YAML"),
    ],
)
def test_an_invalid_draft_is_reported_and_stays(root, text, why):
    bad = draft(root, TAG, "bad.md", text)
    done = merge_lesson(root, TAG)
    assert (done.new["global"], bad.read_text()) == ([RIM], text)
    assert len(done.skipped) == 1 and re.search(f"bad.md.*{why}", done.skipped[0])


def _merge_at(barrier, root, tag):
    barrier.wait()
    merge(root, tag)


def test_merges_at_once_lose_nothing(root):
    tags = [f"a_t{number}_s1" for number in range(6)]
    for tag in tags:
        draft(root, tag, "rim.md", lesson(f"As {tag} saw it."))
        draft(root, tag, f"own-{tag}.md", lesson())
    barrier = FORK.Barrier(len(tags))
    merging = [FORK.Process(target=_merge_at, args=(barrier, root, tag)) for tag in tags]
    for process in merging:
        process.start()
    assert [process.join() or process.exitcode for process in merging] == [0] * len(tags)
    memory = Memory(root)
    assert header(root, RIM).evidence.cells == tags
    texts = "".join(path.read_text() for path in [root / RIM, *memory.conflicts()])
    assert all(texts.count(f"As {tag} saw it.") == 1 for tag in tags)
    assert all(f"global/own-{tag}.md" in published(root)["MEMORY.md"] for tag in tags)
    assert not list(memory.problems())


def _merge_and_die(root, pair, operations):
    """Be killed just before the given change to the disk."""
    count = itertools.count()

    def mortal(function):
        def call(*arguments, **keywords):
            if next(count) == operations:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*arguments, **keywords)

        return call

    for name in ("write_bytes", "replace", "unlink"):
        setattr(Path, name, mortal(getattr(Path, name)))
    merge(root, TAG, pair, Measured(True, 10, 2))


def test_a_kill_at_any_point_leaves_a_valid_memory_and_loses_nothing(root, tmp_path):
    merge_lesson(root, "a_t1_s1")
    draft(root, TAG, "rim.md", lesson("Other words.", "evidence: {attempts: 3}"))
    draft(root, TAG, "task.md", task_note())
    pair, whole, before = solved(tmp_path), tmp_path / "whole", published(root)
    merge(shutil.copytree(root, whole), TAG, pair, Measured(True, 10, 2))
    outcomes = []
    for operations in itertools.count():
        copy = shutil.copytree(root, tmp_path / str(operations))
        process = FORK.Process(target=_merge_and_die, args=(copy, pair, operations))
        process.start()
        if not (process.join() or process.exitcode):
            break
        assert process.exitcode == -signal.SIGKILL
        assert not list(Memory(copy).problems())
        build_index(copy)
        outcomes.append([before, published(whole)].index(published(copy)))
        merge(copy, TAG, pair, Measured(True, 10, 2))
        assert published(copy) == published(whole)
        assert [path.read_text() for path in Memory(copy).conflicts()] == [
            path.read_text() for path in Memory(whole).conflicts()
        ]
    assert outcomes == sorted(outcomes) and outcomes.count(0) >= 2 and outcomes.count(1) > 15


PIECES = st.sampled_from(["..", "/", "\\", ".", "a", "global", "\0", "\n", "~", " ", "é", "x" * 99])
NAMES = st.lists(PIECES, min_size=1, max_size=6).map("".join)


@settings(max_examples=60)
@given(name=NAMES, key=st.sampled_from(["id", "suite", "regime", "task", "cell"]))
def test_no_name_in_a_note_writes_outside_the_memory(tmp_path_factory, name, key):
    top = tmp_path_factory.mktemp("top")
    root = top / "a" / "b" / "c" / "d" / "e" / "memory"
    root.mkdir(parents=True)
    for value in (f"x{name}", f"../../{name}", f"{root.parent}/{name}"):
        quoted = json.dumps(value)
        text = lesson(more=f"id: {quoted}") if key in ("id", "cell") else task_note(**{key: quoted})
        draft(root, TAG, "n.md", text)
        try:
            merge(root, value if key == "cell" else TAG)
        except BadInput as error:
            assert key == "cell" and "not a plain name" in str(error)
    assert all(path.is_relative_to(root) for path in top.rglob("*") if path.is_file())
    assert not list(Memory(root).problems())
    assert all(name.count("/") <= 1 for name in published(root))


@pytest.mark.parametrize("link", ["global", "_internal/merged", "task_only", "MEMORY.md"])
def test_no_link_leads_a_write_outside(root, tmp_path, link):
    outside = put(tmp_path / "outside" / "theirs.md", "Theirs.")
    mine = draft(root, TAG, "rim.md", lesson())
    (root / link).symlink_to(outside if link.endswith(".md") else outside.parent)
    with pytest.raises(BadInput, match="leads out of the memory"):
        merge(root, TAG, solved(tmp_path))
    assert published(outside.parent) == {"theirs.md": "Theirs."} and mine.exists()


def test_a_linked_draft_and_a_foreign_journal_are_refused(root, tmp_path):
    outside = put(tmp_path / "theirs.md", lesson())
    draft(root, TAG, "wip/x.md", "").parent.with_name("rim.md").symlink_to(outside)
    assert "leads out" in merge(root, TAG).skipped[0]
    journal = {"format_version": 1, "steps": [["../theirs.md", None]]}
    put(root / "_internal/journal.json", json.dumps(journal))
    with pytest.raises(BadInput, match="outside the memory"), changing(root):
        pass
    assert outside.read_text() == lesson()
