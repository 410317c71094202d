import pytest

from rpent.errors import BadInput
from rpent.records.recipe import read_recipe

CLEAN = '{"action": "move_to", "xyz": [0, 0, 0.3]}\n{"action": "release"}\n'
CALLS = [("move_to", {"xyz": [0, 0, 0.3]}), ("release", {})]
MESSY = """\
{"_comment": "A first try."}
{"action": "pi0_pick", "prompt": "the bowl"}
{"action": "reset"}
{"comment": "第二次"}
{"action": "move_to ", "xyz": [0, 0, 0.3], "step": 1, "note": "hover"}
{"action": "release", "steps": 10}
"""


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.strip().encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-16"),
        f"# A title\n\n  // and a remark\n{CLEAN}\n \n".encode(),
        f"```json\n{CLEAN}```\n".encode(),
        MESSY.encode(),
    ],
    ids=["no last newline", "BOM and CRLF", "CR", "UTF-16", "comments", "fenced", "RPent's mess"],
)
def test_a_file_as_people_save_it_gives_the_same_calls(tmp_path, content):
    path = tmp_path / "我的 recipe.jsonl"
    path.write_bytes(content)
    assert [(call.tool, call.arguments) for call in read_recipe(path)] == CALLS


def test_a_step_that_names_an_image_is_kept(tmp_path):
    path = tmp_path / "recipe.jsonl"
    path.write_text('{"action": "place", "xyz": [0, 0, 0], "step": 0}')
    assert read_recipe(path)[0].arguments["step"] == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"action": "release"', "line 3: not valid JSON"),
        (b"[\n]", "line 3: this is a JSON array"),
        (b"[1]", "line 3: expected a JSON object"),
        (b'{"xyz": [0, 0, 0]}', 'line 3: needs "action"'),
        ('{"comment": "é"}'.encode("latin-1"), "line 3: not UTF-8"),
        (b'{"format_version": 2}', "has format_version 2"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(tmp_path, line, cause):
    path = tmp_path / "recipe.jsonl"
    path.write_bytes(CLEAN.encode() + line)
    with pytest.raises(BadInput, match=f"recipe.jsonl.* {cause}"):
        read_recipe(path)


def test_a_stray_stays_if_this_robots_tool_takes_it(tmp_path):
    path = tmp_path / "recipe.jsonl"
    path.write_text('{"action": "release", "steps": 12}')
    assert read_recipe(path, {"release": ["max_steps"]})[0].arguments == {}
    assert read_recipe(path, {"release": ["steps"]})[0].arguments == {"steps": 12}
