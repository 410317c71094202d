import pytest

from prompts import render, standing_prompt
from rpent.errors import BadInput
from rpent.registry import load_robot, robot_names

VALUES = {"robot": "r", "tag": "t0", "output_dir": "runs/{{tag}}"}


def test_a_robots_section_replaces_the_shared_one_of_its_name(tmp_path):
    (tmp_path / "90_ending.md").write_text("\ufeff# End\r\nIn {{ output_dir }}.\r\n")
    assert render(VALUES, tmp_path).endswith("\n\n# End\nIn runs/{{tag}}.")
    assert "# Ending" not in render(VALUES, tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [("# A\n{{tagg}}", "Did you mean 'tag'"), ("No title.", "starts with its title")],
)
def test_a_bad_section_is_an_error(text, message, tmp_path):
    (tmp_path / "50_a.md").write_text(text)
    with pytest.raises(BadInput, match=f"50_a.md.*{message}"):
        render(VALUES, tmp_path)


@pytest.mark.parametrize("robot", robot_names())
def test_each_robots_prompt_fits_claude_codes_limit_for_instructions(robot):
    spec = load_robot(robot).get_env_spec()
    prompt = standing_prompt(spec, {}, choosing=spec.tasks is not None)
    assert len(prompt) < 4096
    assert "mcp__" not in prompt
