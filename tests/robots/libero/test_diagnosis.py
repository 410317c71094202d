"""Episodes that go wrong in known ways, driven from the true poses, and what a replay says."""

from pathlib import Path

import numpy as np
import pytest

from robots._shared.simulation.graphics import select_any_backend
from robots.libero.clean import CleanJudge
from robots.libero.diagnosis import diagnose
from robots.libero.scene import Scene
from robots.libero.tasks import own_task_files, task_files
from tests.support.libero import MILK
from tests.support.true_hand import TrueHand


@pytest.fixture(scope="module")
def scene():
    select_any_backend()
    return Scene(own_task_files("milk", MILK.read_text()), drawn=False)


@pytest.fixture
def hand(scene):
    scene.reset(10)
    return TrueHand(scene)


def diagnosed(hand):
    hand.scene.reset(10)
    return diagnose(hand.scene, hand.actions, judge_clean=True)


def happenings(found):
    return [(event["event"], event["thing"]) for event in found["events"]]


def test_a_tidy_episode_is_clean_though_it_ends_in_the_hand(hand):
    hand.pick("milk_1").carry_over("basket_1").lower(0.17)
    found = diagnosed(hand)
    assert (found["success"], found["clean"], found["cause"]) == (True, True, None)
    assert happenings(found) == [("grasped", "milk_1"), ("released", "milk_1")]
    assert found["events"][1]["control_step"] > len(hand.actions) >= found["solved_at"]


def test_a_toppled_bystander_makes_it_unclean(hand):
    hand.topple("ketchup_1").pick("milk_1").carry_over("basket_1").lower(0.17).let_go()
    found = diagnosed(hand)
    assert (found["success"], found["clean"], found["cause"]) == (True, False, "disturbed")
    assert found["why"] == "ketchup_1 tipped over."
    knock = next(event for event in found["events"] if event["event"] == "knocked_over")
    assert (knock["thing"], knock["by"]) == ("ketchup_1", "the robot")


def test_a_goal_that_is_met_in_passing_is_not_clean(hand):
    hand.pick("milk_1").carry_over("basket_1").lower(0.17).lower(-0.17).carry_over(
        "ketchup_1", 0.15
    )
    found = diagnosed(hand)
    assert (found["success"], found["clean"], found["cause"]) == (True, False, "goal_not_kept")


def test_a_miss_says_how_far_off_it_was(hand):
    hand.pick("milk_1").let_go()
    milk, box = hand.position("milk_1"), hand.scene.data.site("basket_1_contain_region")
    gap = box.xpos[1] - hand.scene.model.site(box.id).size[1] - milk[1]
    found = diagnosed(hand)
    assert (found["success"], found["clean"], found["cause"]) == (False, False, "misplaced")
    assert found["goals"][0]["off_by"] == pytest.approx(gap, abs=0.02)
    assert found["events"][1]["fall_m"] > 0.15


@pytest.mark.parametrize(
    ("episode", "cause"),
    [
        (lambda hand: hand.lower(0.01), "not_grasped"),
        (lambda hand: hand.pick("ketchup_1"), "wrong_object"),
        (lambda hand: hand.pick("milk_1"), "still_held"),
        (lambda hand: hand.topple("milk_1"), "knocked_over"),
    ],
)
def test_each_failure_has_its_cause(hand, episode, cause):
    episode(hand)
    assert diagnosed(hand)["cause"] == cause


def test_what_slips_from_shut_fingers_is_dropped(hand):
    hand.pick("milk_1")
    hand.scene.reset(10)
    step, milk = hand.scene.step, hand.scene.model.body("milk_1_main").id

    def tugged(action):
        hand.scene.data.xfrc_applied[milk, 2] = -100 * (0 < next(left) < 14)
        return step(action)

    left = iter(range(len(hand.actions), -1, -1))
    hand.scene.step = tugged
    assert diagnose(hand.scene, hand.actions, judge_clean=False)["cause"] == "dropped"


@pytest.mark.parametrize(("shift", "clean"), [(0.015, True), (0.025, False)])
def test_the_limit_is_two_centimetres(hand, shift, clean):
    judge = CleanJudge(hand.scene.env, hand.scene.step)
    hand.scene.data.joint("ketchup_1_joint0").qpos[0] += shift
    hand.scene.data.joint("basket_1_joint0").qpos[0] += 0.05
    verdict = judge.verdict()
    assert (verdict.disturbed == []) == clean
    assert verdict.unmet == ["in milk_1 basket_1_contain_region"]


def test_a_drawer_is_named_by_its_region_and_carries_what_lies_in_it():
    text = Path(task_files("libero_spatial", 4).bddl).read_text()
    text = text[: text.index("(:goal")] + "(:goal (And (Close wooden_cabinet_1_top_region))))"
    scene = Scene(own_task_files("shut", text), drawn=False)
    scene.reset(10)
    judge, top = CleanJudge(scene.env, scene.step), scene.data.joint("wooden_cabinet_1_top_level")
    (goal,) = judge.goals.measured([None])
    assert (goal.is_part, goal.off_by) == (True, pytest.approx(-top.qpos[0], abs=0.001))

    bowl = scene.data.joint("akita_black_bowl_1_joint0")
    bowl.qpos[:3] += (0.0005 - top.qpos[0]) * np.array(top.xaxis)
    top.qpos[0] = 0.0005
    scene.data.joint("wooden_cabinet_1_bottom_level").qpos[0] = -0.03
    verdict = judge.verdict()
    assert verdict.unmet == []
    assert [each["thing"] for each in verdict.disturbed] == ["wooden_cabinet_1_cabinet_bottom"]
