"""Plans and recipes in RPent's style, whose grasp is a VLA's, with a VLA and without."""

import json
import shutil

import numpy as np
import pytest

from bridges import planners
from bridges.flash.vla_steps import STAND_IN_NOTE, without_vla
from bridges.planners.flags import PlannerFlags
from robots import libero
from rpent.errors import BadInput
from rpent.rpc.remote_robot import RemoteRobot
from skills.flash.instruction import Goal
from skills.flash.naming import moments
from skills.flash.plan import Step
from tests.support.flash import PLANS, flash, load, motions
from tests.support.libero import DEMO
from tests.support.scripted_policy import scripted_policy

PICK = {"action": "pi0_pick", "arguments": {"prompt": "pick it up", "max_chunks": 6}}
RELEASE = {"action": "release", "arguments": {"max_steps": 40}}


def over(anchor, z, gripper):
    arguments = {"xyz": [0, 0, z], "gripper": gripper, "tol": 0.004}
    return {"action": "move_to", "arguments": arguments, "anchor": anchor, "offset": [0, 0]}


def plan_file(folder, cell, steps):
    """A plan of RPent's steps, with anchors that need no model."""
    shutil.copy(PLANS / f"{cell}_anchors.json", folder / "x_anchors.json")
    (folder / "x_plan.json").write_text(json.dumps({"plan": steps}))
    return folder / "x_plan.json"


def chunk(z, grip):
    return np.tile([0, 0, z, 0, 0, 0, grip], (5, 1))


def said(outcome):
    return [message.get("text") for message in outcome.run.all("message")]


def test_without_a_vla_the_pick_is_geometric_and_flash_says_so(libero_env, tmp_path):
    anchors = json.loads((PLANS / "spatial_swap_t2_anchors.json").read_text())["anchors"]
    bowl, plate = (
        next(a["phrase"] for a in anchors if w in a["phrase"]) for w in ("bowl", "plate")
    )
    steps = [over(bowl, 1.1, -1), PICK, over(plate, 1.05, 1), over(plate, 0.96, 1), RELEASE]
    plan = plan_file(tmp_path, "spatial_swap_t2", steps)
    env = libero_env.rpc
    outcome = flash(env, load(env, "spatial_swap", 2, 10), tmp_path / "run", plan=plan)
    # The bowl hangs from its rim, so it is on the plate only if the carry allows for that.
    assert outcome.run.success
    assert motions(outcome)[:2] == ["move_to", "pick"] and STAND_IN_NOTE in said(outcome)


def test_with_a_vla_a_miss_is_tried_again_and_the_recipe_replays(libero_env, tmp_path):
    steps = [over("bbq sauce", 0.2, -1), over("bbq sauce", 0.09, -1), PICK]
    steps += [over("bbq sauce", 0.3, 1), over("basket", 0.3, 1), over("basket", 0.2, 1), RELEASE]
    plan, env = plan_file(tmp_path, "object_swap_t3", steps), libero_env.rpc
    with scripted_policy(tmp_path / "log") as policy:

        def run(name, replies, **flags):
            policy.write(*replies)
            options = load(env, "object_swap", 3, 10)
            options = options.model_copy(update={"vla_endpoint": policy.address})
            return flash(env, options, tmp_path / name, **flags)

        grasp = [chunk(0, 1), chunk(0, 1), chunk(1, 1)]
        outcome = run("flash", [*[chunk(0, -1)] * 6, *grasp], plan=plan)
        assert outcome.run.success and STAND_IN_NOTE not in said(outcome)
        assert motions(outcome).count("pi0_pick") == 2
        recipe = tmp_path / "flash" / f"{DEMO.tag()}_recipe.jsonl"
        replay = {"planner": "replay", "recipe": recipe}
        assert run("replay", [*[chunk(0, -1)] * 6, *grasp], **replay).run.success
        assert run("broken", ["raise"], **replay).exit_status == 3


def test_a_stand_in_takes_the_anchor_of_its_approach():
    steps = [over("cup", 1, -1), PICK, PICK, over("sink", 1, 1), RELEASE, over("pan", 1, -1), PICK]
    fitted = without_vla([Step(**step) for step in steps])
    picks = [step and step.anchor for step in fitted if step is None or step.action == "pick"]
    assert picks == ["cup", None, "pan"]


def test_a_pick_with_no_anchor_needs_a_vla(tmp_path):
    flags = PlannerFlags(planner="flash", plan=plan_file(tmp_path, "object_swap_t3", [PICK]))
    with pytest.raises(BadInput, match=r"step 1: pi0_pick needs a VLA.*--vla-endpoint"):
        planners.prepare(flags, libero.get_env_spec(), DEMO, libero.get_toolkit())


TURN = {"action": "pi0_pick", "arguments": {"prompt": "Turn on the stove", "max_chunks": 1}}
RESET = {"action": "reset", "arguments": {"reason": "It slipped."}}


def test_a_plan_with_a_reset_a_knob_and_a_short_move_runs_to_its_end(libero_env, tmp_path):
    env = libero_env.rpc
    options = load(env, "object_swap", 3, 10)
    hand = RemoteRobot(env).state().arms["arm"].pose.position

    def falling_short(metres):
        arguments = {"xyz": (hand + np.array([0, metres, 0])).tolist(), "step_clip": 0.001}
        return {"action": "move_to", "arguments": arguments | {"max_steps": 1}}

    steps = [PICK, RESET, TURN, falling_short(0.1), RELEASE, falling_short(0.13)]
    plan = plan_file(tmp_path, "object_swap_t3", steps)
    with scripted_policy(tmp_path / "log") as policy:
        policy.write(chunk(0, -1))
        options = options.model_copy(update={"vla_endpoint": policy.address})
        outcome = flash(env, options, tmp_path / "run", plan=plan)
    assert motions(outcome) == ["pi0_pick", "move_to", "release", "move_to"]
    assert outcome.run.steps[2]["result"]["final_dist_m"] == pytest.approx(0.1, abs=0.004)
    assert "step 4 of 4" in str(outcome.error) and "short of its target" in str(outcome.error)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([PICK, RESET], "no step after its last reset"),
        ([RESET, over("basket", 1, -1), TURN], "step 3: pi0_pick needs a VLA"),
    ],
)
def test_plans_that_cannot_run_are_refused(steps, message, tmp_path):
    flags = PlannerFlags(planner="flash", plan=plan_file(tmp_path, "object_swap_t3", steps))
    with pytest.raises(BadInput, match=message):
        planners.prepare(flags, libero.get_env_spec(), DEMO, libero.get_toolkit())


def test_a_pick_that_turns_a_knob_is_not_named_after_the_load():
    goals = [Goal("turn_on", "stove", None), Goal("on", "pan", "stove")]
    events = moments([Step(**step) for step in (TURN, PICK, RELEASE)], goals)
    assert [each.phrase for each in events] == ["stove", "pan", "stove"]
