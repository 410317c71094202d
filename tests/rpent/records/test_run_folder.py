import json

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

from rpent.errors import BadInput
from rpent.files.jsonfiles import dumps
from rpent.geometry.camera import Frame, pinhole
from rpent.records.frames import load_frame, save_frame
from rpent.records.run import Run
from rpent.records.writer import RunWriter
from rpent.rpc.directory import state_dir
from tests.support.geometry import generators

HEADER = {"robot": "any", "task": {}, "options": {}}


def test_json_is_strict():
    value = {"a": np.array([np.nan, np.inf, 1.5]), "b": np.float32("-inf"), "c": "\ud800好"}
    assert dumps(value) == '{"a": [null, null, 1.5], "b": null, "c": "?好"}'


def test_a_log_cut_at_any_byte_gives_its_whole_lines(tmp_path):
    writer = RunWriter(tmp_path, "tag", HEADER)
    for text in ("one", "二\u2028三"):
        writer.event("message", text=text)
    log = tmp_path / "events.jsonl"
    whole = log.read_bytes()
    for size in range(len(whole) + 1):
        log.write_bytes(whole[:size])
        texts = [event["text"] for event in Run(tmp_path).events]
        assert texts == ["one", "二\u2028三"][: whole[:size].count(b"}")]


def test_runs_begun_together_get_their_own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len({RunWriter(None, "tag", HEADER).folder for _ in range(3)}) == 3


def test_where_logs_cannot_be_made_runs_go_to_the_state_folder(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    # Permissions do not bind root, so a link to nowhere stands in for a read-only folder.
    (tmp_path / "logs").symlink_to("gone")
    folders = {RunWriter(None, "tag", HEADER).folder for _ in range(2)}
    assert [each.parent for each in folders] == [state_dir() / "logs"] * 2
    assert f"runs go to {state_dir() / 'logs'}" in caplog.text


@pytest.mark.parametrize(
    ("change", "words"),
    [({"format_version": 2}, "Upgrade"), ({"tag": "../elsewhere"}, "plain file name")],
)
def test_a_header_that_cannot_be_used_is_refused(tmp_path, change, words):
    (tmp_path / "run.json").write_text(json.dumps(HEADER | {"tag": "tag"} | change))
    with pytest.raises(BadInput, match=words):
        Run(tmp_path)


@given(random=generators)
def test_depth_is_stored_to_a_tenth_of_a_millimetre(tmp_path_factory, random):
    folder = tmp_path_factory.getbasetemp() / "depth"
    depth = random.uniform(0.01, 6.5, (4, 5)).astype(np.float32)
    depth[0, :3] = np.nan, -1, 7
    frame = Frame(np.zeros((4, 5, 3), np.uint8), depth, pinhole(4, 5, 1), np.eye(4))
    save_frame(folder, 0, "top", frame)
    stored = load_frame(folder, 0, "top")
    assert stored.valid.sum() == 17
    assert_allclose(stored.points[1:], frame.points[1:], atol=6e-5)
