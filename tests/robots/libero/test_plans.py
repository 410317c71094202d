"""The plans that ship. The full sweep is a benchmark; this runs one episode of each suite."""

import itertools
import json

import pytest

from bridges import planners
from bridges.planners.flags import PlannerFlags
from robots import libero
from robots.libero.options import LiberoOptions
from skills.flash.plan import read_plan
from tests.support.flash import PLANS, flash, load

FAMILIES = ("spatial", "object", "goal", "10")
SUITES = ["object", *map("_".join, itertools.product(FAMILIES, ("task", "swap")))]


@pytest.mark.parametrize("suite", SUITES)
def test_every_task_has_a_plan_from_a_solved_run_on_a_development_seed(suite):
    for task in range(10):
        options = LiberoOptions(suite=f"libero_{suite}", task=task)
        for planner in ("flash", "replay"):
            flags = PlannerFlags(planner=planner)
            planners.prepare(flags, libero.get_env_spec(), options, libero.get_toolkit())
        plan, anchors = read_plan(PLANS / f"{suite}_t{task}_plan.json")
        audit = json.loads((PLANS / plan.source["audit"]).read_text())
        assert audit["libero_terminated"]
        assert (audit["suite"], audit["task"]) == (options.suite, task)
        assert 10 <= audit["seed"] <= 29
        assert anchors.anchors
        assert all(anchor.signature for anchor in anchors.anchors)


@pytest.mark.parametrize(
    ("suite", "task"),
    [
        pytest.param("spatial_task", 3, marks=pytest.mark.slow),
        ("spatial_swap", 0),
        pytest.param("object_task", 1, marks=pytest.mark.slow),
        ("object_swap", 3),
        ("goal_task", 7),
        pytest.param("goal_swap", 0, marks=pytest.mark.slow),
        pytest.param("10_task", 4, marks=pytest.mark.slow),
        ("10_swap", 3),
    ],
)
def test_a_plan_solves_a_state_that_it_was_not_made_on(libero_env, tmp_path, suite, task):
    outcome = flash(libero_env.rpc, load(libero_env.rpc, suite, task, 29), tmp_path)
    assert outcome.run.success, outcome.error


@pytest.mark.parametrize(
    ("suite", "task"), [("10_swap", 3), ("10_task", 7)], ids=["drawer", "filled basket"]
)
def test_a_load_goes_down_to_the_floor_at_a_spot_near_a_wall(libero_env, tmp_path, suite, task):
    outcome = flash(libero_env.rpc, load(libero_env.rpc, suite, task, 10), tmp_path)
    assert outcome.run.success, outcome.error
