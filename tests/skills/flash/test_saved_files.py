"""Audits, recipes, readings and plans after a person or another program has saved them."""

import json
import math

import pytest

from rpent.errors import BadInput
from skills.flash.generate import generate
from skills.flash.plan import read_plan

AUDIT = {"suite": "libero_goal_swap", "task_id": 1, "seed": 10, "libero_terminated": True}
AUDIT |= {"task_language": "put the bowl on the stove"}
BOWL = [-0.1, 0.02, 1.05]


@pytest.fixture
def planned(tmp_path):
    def lines(name, *entries):
        (path := tmp_path / name).write_text("\n".join(map(json.dumps, entries)))
        return path

    def plan(audit=AUDIT, xyz=BOWL, seen=()):
        calls = {"action": "move_to", "xyz": xyz}, {"action": "set_gripper", "gripper": 1}
        recipe = lines("goal_swap_t1_s10_recipe.jsonl", *calls)
        readings = [{"prompt": "bowl", "world_xyz": each} for each in seen]
        segments = lines("segments.jsonl", *readings) if seen else None
        return generate(lines("audit.json", audit), recipe, tmp_path, segments)[0]

    return plan


@pytest.mark.parametrize("seed", [10.0, "10", None])
def test_an_audits_numbers_may_be_spelled_otherwise(planned, seed):
    plan, _ = read_plan(planned(AUDIT | {"task_id": 1.0, "seed": seed}))
    assert plan.source["cell"] == "goal_swap_t1_s10"


def test_a_waypoint_of_nan_is_refused_with_its_line(planned):
    with pytest.raises(BadInput, match=r"line 1: \[nan, 0, 1\] is not a position"):
        planned(xyz=[math.nan, 0, 1])


def test_a_reading_of_nan_is_left_out(planned):
    _, anchors = read_plan(planned(seen=[[math.nan] * 3, BOWL]))
    assert anchors.anchors[0].readings == [BOWL]


def test_a_misspelt_key_of_a_step_is_warned_of(planned, caplog):
    path = planned()
    read_plan(path)
    assert not caplog.text
    path.write_text(path.read_text().replace('"offset"', '"ofset"'))
    read_plan(path)
    assert "step 1: Unknown key 'ofset'. Did you mean 'offset'?" in caplog.text
