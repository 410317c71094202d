"""Flash on the real simulator. The tests move objects behind its back to see what it does."""

import itertools
import json
import shutil
import sys
import types

import pytest

from benchmarks import truth_env
from bridges import planners
from rpent.errors import BadInput
from skills.flash.generate import generate, generate_from_run
from skills.manipulation import picking
from skills.motion.arm import Arm
from tests.support.flash import PLANS, flash, load, motions

FAR_AWAY = [3.0, 3.0]
OTHER_BOWL = [-0.18, 0.32]


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    service = truth_env.start(tmp_path_factory.mktemp("truth") / "env.log")
    yield service.connect()
    service.stop()


def before_each_grasp(monkeypatch, meddle):
    grip = Arm.grip

    def meddling(self, opening, *args, **settings):
        if opening == 0:
            meddle()
        return grip(self, opening, *args, **settings)

    monkeypatch.setattr(Arm, "grip", meddling)


def test_a_replayed_recipe_becomes_a_plan_that_solves_another_state(env, tmp_path):
    source = flash(env, load(env, "object_swap", 3, 10), tmp_path / "source", planner="replay").run
    plan, _ = generate_from_run(source, tmp_path / "memory" / "flash")
    files = source.folder / f"{source.tag}.json", source.folder / f"{source.tag}_recipe.jsonl"
    assert generate(*files, tmp_path / "again")[0].read_text() == plan.read_text()

    options = load(env, "object_swap", 3, 17)
    env.call("truth.move_goal_object", [0.13, -0.08])
    outcome = flash(env, options, tmp_path / "run", memory_dir=tmp_path / "memory")
    assert outcome.exit_status == 0
    assert outcome.run.steps[1]["result"]["object_xyz"][:2] == pytest.approx(
        [0.13, -0.08], abs=0.01
    )


def test_a_plan_finds_its_object_where_blind_replay_does_not(env, tmp_path):
    plan = PLANS / "object_t3_plan.json"
    assert flash(env, load(env, "object_swap", 3, 11), tmp_path / "flash", plan=plan).run.success
    blind = flash(
        env, load(env, "object_swap", 3, 11), tmp_path / "blind", plan=plan, planner="replay"
    )
    assert not blind.run.success
    with pytest.raises(BadInput, match="was not solved"):
        generate_from_run(blind.run, tmp_path)


def test_a_missed_grasp_is_tried_again_after_another_look(env, tmp_path, monkeypatch):
    options = load(env, "object_swap", 3, 12)
    places = [[0.0, -0.24]]
    before_each_grasp(
        monkeypatch, lambda: places and env.call("truth.move_goal_object", places.pop())
    )
    outcome = flash(env, options, tmp_path)
    picks = [s["result"] for s in outcome.run.steps[1:] if s["command"]["action"] == "pick"]
    assert [(pick["holding"], pick["tries"]) for pick in picks] == [(True, 2)]
    assert outcome.run.success


def test_a_grasp_that_keeps_missing_stops_the_plan_and_names_the_step(env, tmp_path, monkeypatch):
    options = load(env, "object_swap", 3, 12)
    places = itertools.cycle([[0.0, -0.24], [-0.12, -0.24]])
    monkeypatch.setattr(picking, "TRIES", 1)
    before_each_grasp(monkeypatch, lambda: env.call("truth.move_goal_object", next(places)))
    outcome = flash(env, options, tmp_path)
    assert outcome.exit_status == 1
    assert "step 3 of 4 (pick, bbq sauce): the hand holds nothing" in str(outcome.error)
    assert motions(outcome).count("pick") == 3
    assert "place" not in motions(outcome)


def test_a_half_hidden_object_gets_a_look_from_the_wrist(env, tmp_path):
    options = load(env, "object_swap", 3, 13)
    env.call("truth.move_goal_object", [0.02, -0.205])
    outcome = flash(env, options, tmp_path)
    assert motions(outcome)[:2] == ["reach", "pick"]
    assert outcome.run.steps[2]["command"]["camera"] == "wrist"
    assert outcome.run.success


def test_the_fallback_planner_gets_the_live_episode_and_the_failure(env, tmp_path, monkeypatch):
    seen = {}

    async def run(handover):
        async with handover.connect() as robot:
            seen.update(prompt=handover.prompt, state=(await robot.call("view_env_state")).data)

    scripted = types.SimpleNamespace(prepare=lambda *_: types.SimpleNamespace(run=run))
    monkeypatch.setitem(sys.modules, "scripted_planner", scripted)
    monkeypatch.setitem(planners.PLANNERS, "api", "scripted_planner")
    options = load(env, "object_swap", 3, 12)
    before_each_grasp(monkeypatch, lambda: env.call("truth.move_goal_object", FAR_AWAY))
    outcome = flash(env, options, tmp_path, fallback_planner="api")
    assert "(pick, bbq sauce): 'bbq sauce' is not in view" in seen["prompt"]
    assert seen["state"]["step"] == len(motions(outcome)) > 0


def test_rpents_plans_run_unless_they_need_a_model(env, tmp_path):
    move = {"action": "move_to", "arguments": {"xyz": [-0.1, 0, 0.3], "gripper": -1}}
    look = {"action": "segment", "arguments": {"prompt": "sauce", "score_thresh": 0.1}}
    anchor = {"phrase": "sauce", "locator": "molmo", "median_xy": [-0.1, 0]}
    (tmp_path / "x_anchors.json").write_text(json.dumps({"anchors": [anchor]}))
    plan = tmp_path / "x_plan.json"

    plan.write_text(json.dumps({"plan": [look, move]}))
    outcome = flash(env, load(env, "object_swap", 3, 10), tmp_path / "plain", plan=plan)
    assert motions(outcome)[0] == "move_to"
    assert "ran every step" in str(outcome.error)

    plan.write_text(json.dumps({"plan": [move, move | {"anchor": "sauce", "offset": [0, 0]}]}))
    outcome = flash(env, load(env, "object_swap", 3, 10), tmp_path / "phrase", plan=plan)
    assert (outcome.exit_status, motions(outcome)) == (2, [])
    assert "--sam3-endpoint" in str(outcome.error)


def test_a_turned_box_is_reported_with_its_heading(env, tmp_path):
    options = load(env, "object_swap", 8, 11)
    env.call("truth.move_goal_object", [0.12, -0.22], 0.6)
    outcome = flash(env, options, tmp_path)
    assert outcome.run.all("reading")[0]["result"]["turn"] == pytest.approx(0.6, abs=0.1)
    assert outcome.run.success


@pytest.mark.parametrize(
    "task",
    [pytest.param(n, marks=() if n in (0, 8) else pytest.mark.slow) for n in range(9, -1, -1)],
)
def test_with_its_object_removed_flash_says_so_and_does_not_move(env, tmp_path, task):
    options = load(env, "object_swap", task, 14)
    env.call("truth.move_goal_object", FAR_AWAY)
    outcome = flash(env, options, tmp_path)
    assert outcome.exit_status == 1
    assert "step 1 of 4" in str(outcome.error)
    assert "is not in view" in str(outcome.error)
    assert outcome.run.actions == []


def test_look_alikes_are_told_apart_by_their_neighbours(env, tmp_path):
    """The anchor is given the other bowl's place, so only its neighbours point to the right one."""
    options = load(env, "spatial_swap", 0, 15)
    right = flash(env, options, tmp_path / "plain").run.all("reading")[0]["result"]["world_xyz"]
    shutil.copy(PLANS / "spatial_swap_t0_plan.json", tmp_path)
    anchors = json.loads((PLANS / "spatial_swap_t0_anchors.json").read_text())
    signature = anchors["anchors"][0]["signature"]
    signature["position"][:2] = signature["body"]["position"][:2] = OTHER_BOWL
    (tmp_path / "spatial_swap_t0_anchors.json").write_text(json.dumps(anchors))
    options = load(env, "spatial_swap", 0, 15)
    outcome = flash(env, options, tmp_path / "misled", plan=tmp_path / "spatial_swap_t0_plan.json")
    assert outcome.run.all("reading")[0]["result"]["world_xyz"] == right
    assert outcome.run.success
