"""A sweep of a user's own tasks under --until-finish: scored, explained and verified."""

import json
import shutil

import pytest

from rpent.records.run import Run
from rpent_apps.cli import main
from rpent_apps.evaluation.simulator import stock_simulator
from rpent_apps.evaluation.sweep.folder import Sweep
from rpent_apps.evaluation.verification import Mismatch, verify_result, verify_run, verify_totals
from tests.support.libero import MILK

# The hand slides the milk along the floor, and lets go after the goal has been met.
RECIPE = [
    {"action": "move_to", "xyz": [0.07, -0.16, 0.22], "gripper": "open"},
    {"action": "move_to", "xyz": [0.07, -0.16, 0.095]},
    {"action": "set_gripper", "gripper": "close"},
    {"action": "move_to", "xyz": [0.07, -0.06, 0.097]},
    {"action": "set_gripper", "gripper": "open"},
]
SPOT = "(spot (:target floor) (:ranges ((-0.05 -0.12 0.15 0.0))))\n    (near "
PUSH = (
    MILK.read_text()
    .replace("(near ", SPOT)
    .replace("(In milk_1 basket_1_contain_region)", "(On milk_1 floor_spot)")
)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    home = tmp_path_factory.mktemp("own")
    (tasks := home / "tasks").mkdir()
    (tasks / "push.bddl").write_text(PUSH)
    shutil.copy(MILK, tasks)
    (home / "recipe.jsonl").write_text("\n".join(map(json.dumps, RECIPE)))
    words = f"eval --robot libero --bddl {tasks} --seeds 10 --until-finish --planner replay"
    assert main([*words.split(), f"--recipe={home}/recipe.jsonl", f"--output-dir={home}/out"]) == 0
    shutil.rmtree(tasks)
    return Sweep(home / "out")


@pytest.fixture(scope="module")
def simulator():
    with stock_simulator("libero") as simulator:
        yield simulator


def result_of(sweep, task):
    return next(result for result in sweep.results.values() if result.task == task)


def test_the_episode_goes_on_after_the_goal_and_is_scored_clean(sweep):
    run = Run(sweep.run_folder(result_of(sweep, "push").episode))
    assert [step["terminated"] for step in run.steps] == [False] * 6
    assert run.diagnosis["solved_at"] < run.steps[4]["actions"]
    grasp = run.diagnosis["events"][0]
    assert (grasp["thing"], grasp["step"], grasp["tool"]) == ("milk_1", 3, "set_gripper")

    summary = json.loads((sweep.folder / "summary.json").read_text())
    assert [summary[key] for key in ("solved", "clean", "clean_rate")] == [1, 1, 0.5]
    assert (summary["complete"], summary["causes"]) == (True, {"misplaced": 1})
    assert "basket_1_contain_region` is unmet by" in summary["failures"][0]["episodes"][0]["why"]


def test_the_stock_simulator_confirms_it_from_the_runs_own_copy(sweep, simulator):
    verify_totals(sweep)
    assert verify_result(sweep, result_of(sweep, "push"), simulator).endswith(", clean")
    with pytest.raises(Mismatch, match="gives clean as True, and its run as False"):
        verify_result(sweep, result_of(sweep, "milk").model_copy(update={"clean": True}), simulator)


def test_an_edited_task_file_is_caught(sweep, simulator, tmp_path):
    run = shutil.copytree(sweep.run_folder(result_of(sweep, "milk").episode), tmp_path / "run")
    (run / "ground_truth" / "milk.bddl").write_text(PUSH)
    with pytest.raises(Mismatch, match="bddl_sha256"):
        verify_run(Run(run), simulator)


@pytest.mark.slow
def test_explain_adds_what_a_kill_left_unjudged(sweep, tmp_path, capsys):
    copy = Sweep(shutil.copytree(sweep.folder, tmp_path / "out"))
    name = result_of(sweep, "push").episode
    (copy.run_folder(name) / "ground_truth" / "diagnosis.json").unlink()
    copy.results[name].clean = None
    copy.save()
    assert main(["report", str(copy.folder)]) == 0
    assert "not judged for clean" in capsys.readouterr().out
    assert main(["explain", str(copy.folder)]) == 0
    assert "milk_1 was let go" in capsys.readouterr().out
    assert Sweep(copy.folder).results == sweep.results
