"""Plans from an audit and a recipe in RPent's style, with the mess that real ones have."""

import json
import subprocess
import sys

import pytest

from rpent.errors import BadInput
from rpent_apps.cli import main
from skills.flash.generate import generate
from skills.flash.plan import read_plan

AUDIT = {
    "suite": "libero_10_swap",
    "task_id": 4,
    "seed": 0,
    "libero_terminated": True,
    "perturbed_task_language": "put both the soup and the butter in the basket",
}
RECIPE = [
    {"action": "move_to", "xyz": [0.3, 0.3, 0.7]},
    {"action": "reset"},
    {"_comment": "second attempt"},
    {"action": "segment", "prompt": "the butter", "score_thresh": 0.1},
    {"action": "move_to", "xyz": [0.1, -0.2, 0.6], "gripper": -1},
    {"action": "pi0_pick", "prompt": "pick up the butter"},
    {"action": "set_gripper", "gripper": 1},
    {"action": "move_to", "xyz": "[0.0, 0.25, 0.7]", "gripper": 1},
    {"action": "release", "steps": 20},
    {"action": "move_to", "xyz": [-0.2, -0.1, 0.6], "gripper": -1},
    {"action": "pi0_pick", "prompt": "pick up the can"},
    {"action": "move_to", "xyz": [0.01, 0.26, 0.7], "gripper": 1},
    {"action": "release"},
    {"action": "move_to", "xyz": [0.4, 0.0, 0.9]},
]


def write(folder, audit=AUDIT, recipe=RECIPE, recipe_name="recipe_10_swap_t4_s0.jsonl"):
    (folder / "10_swap_t4_s0.json").write_text(json.dumps(audit))
    (folder / recipe_name).write_text("\n".join(map(json.dumps, recipe)))
    return folder / "10_swap_t4_s0.json", folder / recipe_name


def test_phrase_anchors_follow_the_order_of_grasps_and_releases(tmp_path):
    paths = generate(*write(tmp_path), tmp_path / "flash")
    assert [path.name for path in paths] == ["10_swap_t4_plan.json", "10_swap_t4_anchors.json"]
    plan, anchors = read_plan(paths[0])
    assert plan.task == "10/swap_t4"
    assert {anchor.phrase: anchor.median_xy for anchor in anchors.anchors} == {
        "butter": [0.1, -0.2],
        "basket": [0.0, 0.25],
        "soup": [-0.2, -0.1],
    }
    moves = [(step.anchor, step.offset) for step in plan.plan if step.action == "move_to"]
    assert moves == [
        ("butter", [0, 0]),
        ("basket", [0, 0]),
        ("soup", [0, 0]),
        ("basket", [0.01, 0.01]),
        (None, None),
    ]
    assert anchors.prompts_without_readings == ["the butter"]


def test_saved_readings_become_anchors(tmp_path):
    readings = tmp_path / "segments"
    readings.mkdir()
    for number, x in enumerate((0.11, 0.12, 0.13, -0.3)):
        reading = {"prompt": "the butter", "camera": "agentview", "world_xyz": [x, -0.21, 0.45]}
        (readings / f"segment_{number:02}.json").write_text(json.dumps(reading))
    plan, anchors = read_plan(generate(*write(tmp_path), tmp_path, readings)[0])
    first = anchors.anchors[0]
    assert (first.phrase, first.locator, first.median_xy) == (
        "the butter",
        "segment",
        [0.12, -0.21],
    )
    assert (plan.plan[0].anchor, plan.plan[0].offset) == ("the butter", [-0.02, 0.01])
    assert len(anchors.anchors) == 3


def test_a_fixture_move_keeps_its_place_in_a_long_task(tmp_path):
    audit = AUDIT | {"perturbed_task_language": "turn on the stove and put the pan on the rack"}
    recipe = [{"action": "move_to", "xyz": [-0.2, 0.2, 1]}, {"action": "pi0_doubled"}, *RECIPE[4:9]]
    _, anchors = read_plan(generate(*write(tmp_path, audit, recipe), tmp_path)[0])
    assert [anchor.phrase for anchor in anchors.anchors] == ["stove", "pan", "rack"]


def test_a_recipe_with_no_waypoints_still_gives_a_plan(tmp_path):
    recipe = [{"action": "pi0_doubled", "prompt": "do it all"}]
    plan, anchors = read_plan(generate(*write(tmp_path, recipe=recipe), tmp_path)[0])
    assert [step.action for step in plan.plan] == ["pi0_doubled"]
    assert anchors.anchors == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"audit": AUDIT | {"libero_terminated": False}}, "simulator called the run solved"),
        ({"audit": AUDIT | {"perturbed_task_language": " "}}, "no instruction"),
        ({"audit": AUDIT | {"seed": 1}}, "different runs"),
        ({"recipe_name": "10_swap_t5_s0_recipe.jsonl"}, "different runs"),
        ({"recipe": [{"action": "pick", "point": [1, 2]}]}, "line 1 has a pixel"),
        ({"recipe": [{"action": "move_to", "xyz": [1, 2]}]}, "line 1: .* not a position"),
    ],
)
def test_what_cannot_be_trusted_is_refused_and_writes_nothing(tmp_path, changes, message):
    with pytest.raises(BadInput, match=message):
        generate(*write(tmp_path, **changes), tmp_path / "flash")
    assert not (tmp_path / "flash").exists()


def test_both_commands_write_the_same_files(tmp_path):
    audit, recipe = write(tmp_path)
    flags = ["--audit", str(audit), "--recipe", str(recipe), "--destination"]
    assert main(["flash", "generate", *flags, str(tmp_path / "a")]) == 0
    module = [sys.executable, "-m", "robots.libero.flash.generate"]
    subprocess.run([*module, *flags, tmp_path / "b"], check=True)
    for name in ("10_swap_t4_plan.json", "10_swap_t4_anchors.json"):
        assert (tmp_path / "a" / name).read_text() == (tmp_path / "b" / name).read_text()
