"""JSON, YAML and TOML as people type them: the right value, or the line and the cause."""

import datetime

import pytest
from pydantic import BaseModel, Field

from rpent.errors import BadInput
from rpent.files.jsonfiles import read_json, read_lines
from rpent.files.tomlfiles import read_toml
from rpent.files.validation import validated
from rpent.files.yamlfiles import load_yaml, read_yaml
from rpent.memory.note import format_note, read_note, split_note
from tests.support.memory import task_note

EVIDENCE = "confidence: probable\nevidence: {cells: [a], solved_seeds: [010, 09]}\nscope:"


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (path := tmp_path / "我的 file").write_bytes(text.encode(encoding))
        return path

    return save


class Camera(BaseModel, extra="forbid"):
    serial: str
    gains: list[float] = Field([], max_length=2)
    upright: bool = True


class Cell(BaseModel):
    cameras: list[Camera]


@pytest.mark.parametrize("word", ["0123", "no", "12:30", "1e3", "1.10", "0x1F", "2026-13-45"])
def test_a_model_gets_text_as_it_was_typed(saved, word):
    camera = read_yaml(saved(f"serial: {word}\ngains: [1e-3, '010']\nupright: no"), Camera)
    assert (camera.serial, camera.gains, camera.upright) == (word, [0.001, 10], False)


@pytest.mark.parametrize(
    ("word", "value"),
    [
        *[("1e-3", 0.001), ("5.0e-04", 0.0005), ("-.5", -0.5), ("!!float 3e-4", 0.0003)],
        *[("010", 10), ("08", 8), ("1_000", 1000), ("0x1F", 31), ("'64'", "64")],
        *[("no", False), ("True", True), ("null", None)],
        *[("12:30", "12:30"), ("2026-01-02", "2026-01-02"), ("1.2.3", "1.2.3")],
    ],
)
def test_with_no_model_a_word_is_what_its_writer_meant(saved, word, value):
    got = load_yaml(saved(f"```yaml\r\nkey: {word}\r\n```", "utf-8-sig"))["key"]
    assert (type(got), got) == (type(value), value)


def test_a_merged_key_may_be_overridden_but_none_repeated(saved):
    text = "a: &a {x: 1, y: 2}\nb: &b {<<: *a, x: 3}\nc: {<<: *b}"
    assert load_yaml(saved(text))["c"] == {"x": 3, "y": 2}
    with pytest.raises(BadInput, match=r"line 4: .*a is given twice"):
        load_yaml(saved(f"{text}\na: 1"))


def test_a_note_keeps_its_words_through_a_merge(saved):
    words = {"at": "12:30", "firmware": "5.10", "serial": "0123", "ok": "no", "commit": "12e3"}
    front = "".join(f"{key}: {word}\n" for key, word in words.items())
    text = task_note(task="03").replace("scope:", f"{front}n: 3\nday: 2026-01-02\n{EVIDENCE}")
    note = read_note(saved(text))
    assert (note.id, note.header.evidence.solved_seeds) == ("suite_object_swap_t3", [10, 9])
    again, _ = split_note(note.path, format_note(note.fields, note.body))
    assert again.items() >= (words | {"n": 3, "day": datetime.date(2026, 1, 2)}).items()


def test_a_repeat_that_always_passed_is_warned_of(saved, caplog):
    assert read_note(saved("---\nname: a\nname: b\n---")).title == "b"
    assert list(read_lines(saved('\n{"tol": 1, "tol": 2}'))) == [(2, {"tol": 2})]
    assert "line 3: name is given twice" in caplog.text
    assert "line 2: tol is given twice" in caplog.text


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (read_json, '{\n"a": [1,]}', r"line 2: not valid JSON \(remove the comma before \]"),
        (read_json, "{'a': 1}", "use \" in place of '"),
        (read_json, "{“a”: 1}", 'use " in place of “'),
        (read_json, '{"a": True}', "write true, false and null"),
        (read_json, '{"a": 1 // one\n}', "remove the comment"),
        (read_json, "\n", "it is empty"),
        (lambda path: list(read_lines(path)), '{\n"a": 1\n}', "line 1: .*over several lines"),
        (read_note, "\n---\ntitle: `pick` fails\n---", "line 3: not valid YAML.*in quotes"),
        (load_yaml, "a: !!int many", "not valid YAML.*many"),
        (load_yaml, "- 1", "expected keys with values"),
        (read_toml, "a = 1\na = 2\n", "not valid TOML.*line 2"),
    ],
)
def test_a_mistake_is_named(saved, read, text, cause):
    with pytest.raises(BadInput, match=f"我的 file.*{cause}"):
        read(saved(text))


def test_each_problem_has_its_key_what_is_valid_and_the_bad_value():
    cameras = [{"serail": "1"}, "front", {"serial": "1", "gains": [1, "0,5"]}]
    with pytest.raises(BadInput) as caught:
        validated(Cell, {"cameras": cameras}, "cell.json")
    assert str(caught.value) == (
        "cell.json: cameras #1 serial: is missing. cameras #1 serail: is not a known key. "
        "cameras #2: should be keys with values, not 'front'. cameras #3 gains #2: should be a "
        "valid number, unable to parse string as a number, not '0,5'."
    )
