"""The robot file, the flags and the prompt. Nothing here starts a robot."""

import pytest
import yaml

from prompts import render, standing_prompt
from robots import dual_franka
from robots._shared.cell.robot_file import EXAMPLE, RobotFile
from robots.dual_franka.options import DualFrankaOptions
from robots.dual_franka.tasks import TASKS
from rpent.errors import BadInput

TEXT = EXAMPLE.read_text()
CLEAN = RobotFile.read(None)


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "我的 cell.yaml"
    path.write_bytes(text.encode(encoding))
    return RobotFile.read(path)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TEXT.replace("\n", "\r\n"), "utf-8-sig"),
        (TEXT.replace(": ", ":\N{NO-BREAK SPACE}"), "utf-16"),
        (TEXT.replace('"000000000001"', "000000000001"), "utf-8"),
        (TEXT.replace("0.015", "15e-3").replace("s: 0.25", 's: "0.25"'), "utf-8"),
        (TEXT.replace("safety:\n", "safety:\n  watchdog_s:\n"), "utf-8"),
    ],
    ids=["windows", "utf-16", "bare serial", "numbers", "blank key"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == CLEAN


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("max_speed_m_s: 0.25", "max_speed_m_s: 250", "safety.max_speed_m_s: should be less"),
        ("max_speed_m_s: 0.25", "max_sped_m_s: 0.25", "safety.max_sped_m_s: is not a known key"),
        ("max_speed_m_s: 0.25", "max_speed_m_s: 0,25", "valid number.*'0,25'"),
        ("max_speed_m_s: 0.25", "max_speed_m_s: nan", "finite"),
        ("min_arm_gap_m: 0.015", "max_speed_m_s: 1", "max_speed_m_s is given twice"),
        ("  min_arm_gap_m", "\tmin_arm_gap_m", "spaces, not tabs"),
        ("- [0.8, 0.55, 0.7,", "- [80, 55, 70,", "must be in metres"),
        ("- [0.8, 0.55, 0.7,", "- [0.2, 0.55, 0.7,", "must be below"),
        ("-0.6, 0.0, -2.2,", "-34, 0.0, -126,", "radians"),
        ("[0, 1, 0, 0.69]", "[0, 2, 0, 0.69]", "must be a rotation"),
        ("[0, 1, 0, 0.69]", "[0, 1, 0, 690]", "metres apart"),
        ("[d455]", "[d435]", "'d435' is not one of"),
        ("d455_camera:", "d445_camera:", "d445_camera is not one of"),
        ("{type: franka}", "{type: suction}", "'franka' or 'robotiq'"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_cause(tmp_path, old, new, message):
    with pytest.raises(BadInput, match=rf"cell\.yaml, line \d+: .*{message}"):
        read(tmp_path, TEXT.replace(old, new, 1))


def test_the_line_is_the_keys_own(tmp_path):
    line = TEXT.splitlines().index("  min_arm_gap_m: 0.015") + 1
    with pytest.raises(BadInput, match=f"line {line}: safety.min_arm_gap_m"):
        read(tmp_path, TEXT.replace("gap_m: 0.015", "gap_m: 15"))


def test_the_other_keys_of_rpents_files_are_read(tmp_path):
    content = yaml.safe_load(TEXT)
    del content["safety"]
    content["robot"]["arms"]["left"]["gripper"] = {"type": "robotiq", "connection": "/dev/none"}
    content["cameras"]["main"] = "left_wrist_0_rgb"
    content["workspace"]["target_ee_pose"] = [[0.5, 0, 0.5, -3.14, 0, 0]] * 2
    perception = content["perception"]
    perception["calibration"] = {"d455_camera": "~/d455.yaml"}
    perception["projection_views"] = {"d455": {"raw_key": "d455_rgb", "calibration_key": "front"}}
    boxes = perception["localization_validity"]
    boxes["front"] = boxes.pop("d455_camera") | {"depth_m": [0.2, 0.9]}
    assert read(tmp_path, yaml.dump(content)).perception.validity("d455").depth_m == [0.2, 0.9]


def test_a_robot_file_never_falls_back_to_the_twin_unasked():
    with pytest.raises(BadInput, match="--backend twin"):
        DualFrankaOptions(robot_config=EXAMPLE).check()
    assert DualFrankaOptions(robot_config=EXAMPLE, backend="twin").simulated()
    with pytest.raises(BadInput, match="smoke_test"):
        DualFrankaOptions(task_id=7).check()


@pytest.mark.parametrize("task_id", TASKS)
def test_a_task_fills_the_prompt(task_id):
    task, spec = TASKS[task_id], dual_franka.get_env_spec()
    fields = DualFrankaOptions(task_id=task_id).prompt_fields() | {"tag": "t", "output_dir": "d"}
    prompt = render(fields, spec.prompt_dir)
    assert all(
        part in prompt for part in (task.instruction, task.success_criteria, *task.constraints)
    )
    assert "<instruction>" in standing_prompt(spec, {}, choosing=False)
