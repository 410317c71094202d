"""A user's own BDDL file: read, run, kept from the agent, and replayed from its run."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from robots._shared.simulation.graphics import select_any_backend
from robots.libero import get_env_spec
from robots.libero.bddl import check_problem
from robots.libero.options import LiberoOptions
from robots.libero.scene import Scene
from robots.libero.stock import begin_episode, build_env
from robots.libero.tasks import TaskFiles, own_task_files, task_files
from rpent.errors import BadInput, Refused
from rpent.records.run import Run
from rpent_apps.cli import main
from rpent_apps.evaluation.sweep.grid import make_jobs
from tests.support.libero import MILK, served

TEXT = MILK.read_text()


@pytest.fixture(scope="module", autouse=True)
def backend():
    select_any_backend()


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("contain_region))))", "contain_region)))", "line 2: this parenthesis is never closed"),
        ("contain_region))))", "contain_region)))))", "line 13: ')' is outside"),
        ("(:init", "(:inits", "line 12: Unknown section ':inits'. Did you mean ':init'"),
        ("Floor_", "Flor_", "Did you mean 'libero_floor_manipulation'"),
        ("floor - floor", "main_table - table", "needs the fixture `floor - floor`"),
        ("(In milk_1", "(In milk_2", "line 13: Unknown name 'milk_2'. Did you mean 'milk_1'"),
        ("(In milk_1", "(Near milk_1", "Unknown predicate 'near'"),
        ("(In milk_1", "(Open milk_1", "(open ...) takes one name"),
        ("(And (In milk_1 basket_1_contain_region))", "(And)", "the goal is one predicate"),
        (" (On ketchup_1 floor_far)", "", "ketchup_1 has no place"),
        ("ketchup_1 - ketchup", "milk_2 - milk", "the type milk is there twice"),
        ("0.04 -0.17 0.06", "0.08 -0.17 0.06", "line 8: a range is X0 Y0 X1 Y1"),
        ("0.04 -0.17 0.06", "0,04 -0.17 0.06", "line 8: :ranges takes 4 numbers"),
        ("(near (", "(near (:yaw_rotation ((1/0 0))) (", ":yaw_rotation takes 2 numbers"),
        ("(:target basket_1)", "(:target bin_1)", "Unknown name 'basket_1_contain_region'"),
        ("put the milk in the basket", "", "(:language ...) is missing or empty"),
        (TEXT, "", "a task file is one (define ...)"),
        (TEXT, "(" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_with_its_line(old, new, complaint):
    with pytest.raises(BadInput, match=r"^milk\.bddl, line") as refusal:
        check_problem(TEXT.replace(old, new), "milk.bddl")
    assert complaint in str(refusal.value)


def test_every_task_of_the_standard_suites_passes_the_check():
    root = Path(task_files("libero_10", 0).bddl).parents[1]
    names = ("spatial", "object", "goal", "10", "90")
    paths = [path for name in names for path in (root / f"libero_{name}").glob("*.bddl")]
    assert len(paths) >= 130
    for path in paths:
        check_problem(path.read_text(), path)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"- ketchup": "- ketchupp"}, "line 6: Unknown type 'ketchupp'. Did you mean 'ketchup'"),
        ({"contain_region": "inside"}, "cannot build the task .*basket_1_inside"),
        (
            {
                "(In milk_1 basket_1_contain_region)": "(On milk_1 floor_near)",
                "0.06 -0.15": "0.3 0",
            },
            "goal is met before",
        ),
        pytest.param({"floor_far)": "floor_near)"}, "finds no room", marks=pytest.mark.slow),
    ],
)
def test_what_only_the_simulator_can_tell_is_named_too(changes, complaint):
    text = TEXT
    for old, new in changes.items():
        text = text.replace(old, new)
    with pytest.raises(BadInput, match=complaint):
        Scene(own_task_files("milk", text), drawn=False).reset(10)


def test_a_stored_state_that_does_not_fit_is_refused():
    foreign = TaskFiles(str(MILK), task_files("libero_object", 0).initial_states)
    with pytest.raises(BadInput, match=r"has 110 numbers, and the scene .* takes 58"):
        Scene(foreign, drawn=False).reset(10)


def test_a_seed_gives_the_stock_scene_however_the_env_was_used():
    """The bowl is put into a drawer, whose place LIBERO reads from the model."""
    files = own_task_files("drawer", Path(task_files("libero_spatial", 4).bddl).read_text())
    scene, stock = Scene(files, drawn=False), build_env(files, has_offscreen_renderer=False)
    scene.reset(11)
    other = scene.data.qpos.copy()
    scene.reset(10)
    begin_episode(stock, files, 10)
    for _ in range(15):
        stock.step([0, 0, 0, 0, 0, 0, -1])
    np.testing.assert_allclose(scene.data.qpos, stock.sim.data.qpos, atol=1e-9)
    assert np.abs(scene.data.qpos - other).max() > 0.001


async def test_a_run_keeps_its_task_where_no_tool_reads_it(libero_env, tmp_path):
    original = tmp_path / "my milk.txt"
    original.write_text(TEXT.replace("\n", "\r\n"), encoding="utf-16")
    options = LiberoOptions(bddl=original, seed=10, instruction=" Tidy up. ")
    async with served(libero_env, tmp_path, options) as robot:
        assert (await robot.data("view_env_state"))["task_language"] == "Tidy up."
        for path in ("my milk.txt", "ground_truth/my milk.bddl"):
            with pytest.raises(Refused, match="simulator's own knowledge"):
                await robot.data("read_text_file", path=path)
        with pytest.raises(Refused):
            await robot.data("write_text_file", path="ground_truth/a.md", content="")
    assert "contain_region" not in json.dumps(libero_env.rpc.call("env.get_env_meta"))
    original.unlink()

    run = Run(tmp_path)
    assert run.tag == f"own_my_milk_{run.task['bddl_sha256'][:8]}_s10"
    assert run.options(LiberoOptions).load_fields()["bddl_text"] == TEXT
    assert run.options(LiberoOptions).task_fields() == run.task


def test_a_folder_is_a_sweep_of_its_files(tmp_path):
    for name in ("b.bddl", "a.bddl", "notes.txt"):
        shutil.copy(MILK, tmp_path / name)

    def cells(tasks):
        axes = {"suite": None, "task": tasks, "seed": "1,2"}
        return [(job.task, job.seed) for job in make_jobs(get_env_spec(), {"bddl": tmp_path}, axes)]

    assert cells(None) == [("a", 1), ("a", 2), ("b", 1), ("b", 2)]
    assert cells("b") == [("b", 1), ("b", 2)]
    with pytest.raises(BadInput, match="Unknown task 'c'"):
        cells("c")


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (f"run --bddl {MILK} --suite libero_10", "Leave out --suite"),
        ("run --suite libero_10", "--task is required"),
        ("run --bddl none.bddl", "Cannot read"),
        (f"run --bddl {MILK.parent}", "Is a directory"),
        (f"run --bddl {MILK} --instruction=", "--instruction"),
        ("eval --bddl . --output-dir out", "holds no .bddl file"),
        ("eval --suites libero_10 --output-dir out", "--tasks is required"),
    ],
)
def test_bad_flags_leave_nothing_behind(words, complaint, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main([*words.split(), "--robot", "libero", "--planner", "flash"]) == 2
    assert complaint in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
