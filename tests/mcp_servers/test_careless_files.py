"""File tools and run folders, through an MCP client on the real simulator."""

import asyncio
from pathlib import Path

import pytest

from robots import libero
from rpent.episode.episode import Episode
from rpent.errors import BadInput, Fault, Refused
from rpent.records.run import Run
from tests.support.careless import CRAWL, NEARBY, paused_at
from tests.support.libero import DEMO, served
from tests.support.processes import until


async def test_only_declared_folders_are_read_and_only_notes_written(libero_env, tmp_path):
    run, memory, other = tmp_path / "运行 1", tmp_path / "memory", tmp_path / "运行 12"
    for folder in (run, memory, other):
        folder.mkdir()
        (folder / "old.md").write_bytes("\ufeffone\r\n二".encode())
    (run / "link.md").symlink_to(other / "old.md")
    (run / "door").symlink_to(other)
    (run / "steps.md").symlink_to(run / "steps.jsonl")
    (run / "env_server.log").write_text("What a simulator prints may name objects.")
    outside = ["../运行 12/old.md", str(other / "old.md"), "link.md", "door/old.md"]

    async with served(libero_env, run, memory_dir=memory) as robot:
        for path in ("old.md", str(memory / "old.md")):
            assert (await robot.data("read_text_file", path=path))["content"] == "one\n二"
        cut = await robot.data("read_text_file", path="old.md", max_chars=2)
        assert (cut["content"], cut["size"], cut["cut_short"]) == ("on", 5, True)
        for path in [*outside, "env_server.log"]:
            with pytest.raises(Refused):
                await robot.data("read_text_file", path=path)
        for path in ("..", "door"):
            with pytest.raises(Refused):
                await robot.data("list_dir", path=path)
        records = ["states.json", "steps.jsonl", "steps.md", "frames/a.md", "states.json/a.md"]
        for path in [*outside, *records, str(memory / "old.md"), "", "."]:
            with pytest.raises(Refused):
                await robot.data("write_text_file", path=path, content="spoilt")
        for path in ("a\0.md", "a" * 300 + ".md", "missing.md"):
            with pytest.raises(BadInput):
                await robot.data("read_text_file", path=path)

        for path in ("notes/笔记 1.md", "a" * 250 + ".md"):
            written = await robot.data("write_text_file", path=path, content="好")
            assert (written["bytes_written"], (run / path).read_text()) == (3, "好")
        assert "notes/" in (await robot.data("list_dir"))["files"]
        texts = [letter * 100_000 for letter in "abcdefgh"]
        await asyncio.gather(
            *(robot.data("write_text_file", path="n.md", content=t) for t in texts)
        )
        assert (run / "n.md").read_text() in texts
    assert not [p for p in tmp_path.rglob("*") if p.is_file() and p.read_bytes() == b"spoilt"]


async def test_a_used_folder_is_refused_and_left_as_it_is(libero_env, tmp_path):
    async with served(libero_env, tmp_path) as robot:
        await robot.data("move_to", xyz=NEARBY)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(BadInput, match="already holds a run"):
        Episode(libero.get_env_spec(), DEMO, tmp_path)
    with pytest.raises(BadInput, match="Cannot use"):
        Episode(libero.get_env_spec(), DEMO, tmp_path / "run.json")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full for a full disk")
async def test_a_full_disk_stops_the_motion_and_keeps_the_record(libero_env, tmp_path):
    log, kept = tmp_path / "actions.jsonl", tmp_path / "kept"
    async with served(libero_env, tmp_path) as robot:
        await robot.data("view_env_state")
        with paused_at(robot.episode, 5) as (arrived, _):
            motion = asyncio.create_task(robot.data("move_to", **CRAWL))
            await until(arrived.is_set)
            assert Run(tmp_path).last("intent")["command"] == {"action": "move_to", **CRAWL}
            log.rename(kept)
            log.symlink_to("/dev/full")
        try:
            with pytest.raises(Fault, match=r"actions\.jsonl: No space left"):
                await motion
        finally:
            kept.replace(log)
        with pytest.raises(Fault, match="Motion is off after a fault"):
            await robot.data("move_to", xyz=NEARBY)
        assert len(libero_env.rpc.call("robot.actions")) == 5
    run = Run(tmp_path)
    assert run.steps[-1]["result"]["stop_reason"] == "fault"
    assert "No space left" in run.error
