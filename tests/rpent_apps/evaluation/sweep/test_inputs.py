"""A sweep's copies of the plans that it follows."""

import shutil
from dataclasses import replace

import pytest

from bridges.flash.library import find_plan, source_recipe
from bridges.planners import NoPlan
from bridges.planners.flags import PlannerFlags
from robots import libero
from rpent_apps.evaluation.sweep.grid import make_jobs
from rpent_apps.evaluation.sweep.inputs import with_copies

CELL = "object_swap_t3"


@pytest.fixture
def spec(tmp_path):
    spec, bundled = libero.get_env_spec(), tmp_path / "memory" / "flash"
    bundled.mkdir(parents=True)
    for file in spec.plan_dir.glob(f"{CELL}_*"):
        shutil.copy(file, bundled)
    (tmp_path / "sweep").mkdir()
    return replace(spec, plan_dir=bundled)


@pytest.mark.parametrize("named", ["nothing", "plan", "memory_dir"])
def test_a_plan_that_changes_before_a_resume_is_followed_as_it_was(spec, tmp_path, named):
    plan = spec.plan_dir / f"{CELL}_plan.json"
    given = {"plan": plan, "memory_dir": spec.plan_dir.parent}
    flags = PlannerFlags(planner="flash", **{key: given[key] for key in given if key == named})
    jobs = make_jobs(spec, {}, {"suite": "libero_object_swap", "task": "3,4", "seed": "10"})
    with_copies(tmp_path / "sweep", flags, spec, jobs)
    before = plan.read_text()
    plan.write_text("{}")
    shutil.copy(plan, plan.with_name("object_swap_t4_plan.json"))

    resumed = with_copies(tmp_path / "sweep", flags, spec, jobs)
    assert find_plan(resumed, spec, CELL).read_text() == before
    assert source_recipe(resumed, spec, CELL).is_relative_to(tmp_path / "sweep")
    if named != "plan":
        with pytest.raises(NoPlan):
            find_plan(resumed, spec, "object_swap_t4")
