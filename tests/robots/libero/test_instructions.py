"""Tasks whose sentences do not describe their goals, and flags that have no effect."""

from pathlib import Path

import pytest

from bridges.planners.flags import PlannerFlags
from robots._shared.simulation.graphics import select_any_backend
from robots.libero.instructions import CORRECTED, instructions
from robots.libero.options import LiberoOptions
from robots.libero.scene import Scene
from robots.libero.tasks import task_files
from rpent_apps.evaluation.sweep.folder import claimed
from rpent_apps.evaluation.sweep.grid import Job
from rpent_apps.evaluation.sweep.settings import settings_of
from rpent_apps.evaluation.sweep.summary import summarise


@pytest.fixture(scope="module", autouse=True)
def backend():
    select_any_backend()


@pytest.mark.parametrize(("suite", "task"), list(CORRECTED))
def test_a_corrected_instruction_is_its_files_name(suite, task):
    name = Path(task_files(suite, task).bddl).stem
    assert name.endswith(instructions()[suite][task].replace(" ", "_"))


def test_the_agent_is_told_the_bowl_of_the_goal():
    scene = Scene(task_files("libero_90", 17), drawn=False)
    assert scene.instruction == "stack the middle black bowl on the back black bowl"


def test_a_misleading_task_is_warned_of():
    assert "does not describe its goal" in task_files("libero_10_object", 9).warning
    assert task_files("libero_10_object", 8).warning is None


def test_libero_plus_is_warned_of_and_not_claimed(tmp_path, caplog):
    options = LiberoOptions(suite="libero_goal", task=0, libero_type="plus")
    options.check()
    assert "--libero-type plus has no effect" in caplog.text
    settings = settings_of("libero", [Job("e", "libero_goal", 0, 0, options)], PlannerFlags())
    with claimed(tmp_path, settings) as (sweep, _):
        assert summarise(sweep)["settings"]["options"]["libero_type"] is None
