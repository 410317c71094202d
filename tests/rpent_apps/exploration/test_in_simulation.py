"""Whole explorations on LIBERO, with a coroutine for an agent."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from bridges.planners.context import GaveUp
from robots import dual_franka, libero
from robots.dual_franka.options import DualFrankaOptions
from rpent.errors import BadInput, Fault, Refused
from rpent_apps.cli import main
from skills.flash.from_run import plan_from_run
from tests.support.exploring import recipe_of
from tests.support.libero import BASKET, DEMO, DEMO_FLAGS, SAUCE
from tests.support.memory import TAG, header, lesson, put, task_note

PLAN = "flash/object_swap_t3_plan.json"


@pytest.fixture
def explore(lab, libero_env):
    def run(*agents, max_episode_steps=10_000, **settings):
        attached = {"env_endpoint": libero_env.address, "max_episode_steps": max_episode_steps}
        options = DEMO.model_copy(update=attached)
        libero_env.load(options)
        return lab.explore(libero, options, *agents, **settings)

    return run


async def solve(robot):
    await robot.data("pick", point=SAUCE)
    assert (await robot.data("place", point=BASKET, step=0))["terminated"]


def test_a_reset_restores_the_scene_and_the_steps_but_erases_nothing(lab, explore):
    async def first(robot):
        start = (await robot.data("view_env_state"))["state"]
        assert (await robot.data("move_to", xyz=[0.1, 0.1, 0.3], gripper=1))["truncated"]
        with pytest.raises(Refused, match="Call reset or finish"):
            await robot.data("release")
        view = await robot.data("reset", reason="Too far.")
        assert (view["step"], view["state"], view["truncated"]) == (2, start, False)
        assert (await robot.data("view_env_state", step=1))["truncated"]
        with pytest.raises(Refused, match="before the last reset"):
            await robot.data("pick", point=SAUCE, step=0)
        with pytest.raises(Refused, match="had its 2 attempts"):
            await robot.data("reset", reason="Again.")
        with pytest.raises(Refused, match="simulator judges"):
            await robot.tell("end_exploration", verdict="success")
        await robot.data("move_to", xyz=[0.1, 0.1, 0.3])
        await robot.tell("stop")
        raise GaveUp("It ran out of turns on purpose.")

    async def second(robot):
        assert "out of turns" in robot.prompt and "Given up: Too far." in robot.prompt
        assert not (await robot.data("view_env_state"))["truncated"]
        with pytest.raises(Refused, match="operator stopped"):
            await robot.data("release")
        evidence = await robot.data("read_text_file", path="attempts/session_001_attempt_01.json")
        assert json.loads(evidence["content"])["calls"][0]["result"]["truncated"]
        await robot.write("task.md", task_note())
        await robot.data("finish", status="success", summary="So I claim.")

    result = explore(first, second, max_episode_steps=5, explore_attempts_per_session=2)
    assert result.exit_status == 1
    assert lab.published().keys() == {"MEMORY.md", "suite/suite_object_swap_t3.md"}
    evidence = header(lab.memory, "suite/suite_object_swap_t3.md").evidence
    assert (evidence.attempts, evidence.solved_seeds, evidence.failed_seeds) == (3, [], [10])


def test_only_the_inbox_is_written_and_a_bad_draft_is_refused_at_once(lab, explore):
    async def agent(robot):
        (lab.memory / f"_internal/inbox/{TAG}/wip").mkdir(parents=True)
        (lab.memory / f"_internal/inbox/{TAG}/wip/door").symlink_to(lab.memory)
        for name in ("../other/a.md", "../../../global/a.md", "wip/door/a.md", "wip/a.json"):
            with pytest.raises(Refused, match="Cannot write"):
                await robot.write(name)
        for name, text, why in [
            ("a.md", "No front matter.", "scope"),
            ("a.md", lesson(more="id: ../../x"), "not a plain name"),
            ("a.md", lesson(more="evidence: {cells: [b_t1_s1]}"), f"This run is only {TAG}"),
            ("more/a.md", lesson(), "wip/"),
        ]:
            with pytest.raises(BadInput, match=why):
                await robot.write(name, text)
        await robot.write()
        with pytest.raises(BadInput, match="Another exploration"):
            lab.explore(libero, DEMO, agent)

    explore(agent, auto_merge_memory=False)
    assert [path.name for path in lab.memory.rglob("*.md")] == ["rim.md"] and not lab.published()


def test_a_planner_error_blocks_the_merge_of_a_success(lab, explore):
    async def agent(robot):
        await robot.write()
        await solve(robot)
        raise Fault("The model failed on purpose.")

    result = explore(agent)
    assert result.success and len(recipe_of(result)) == 2
    assert (result.unmerged, lab.published()) == ("it ended with an error", {})


@pytest.mark.slow
def test_a_plan_replaces_only_one_that_is_no_better(lab, explore):
    put(lab.memory / PLAN, "{ damaged")
    first = explore(solve).exploration.overview["plan"]
    assert first == {"seeds": [11], "solved": [11], "kept": True, "solved_by_old": []}
    assert (lab.memory / f"_internal/merged/{TAG}/replaced" / PLAN[6:]).read_text() == "{ damaged"
    good = lab.published()[PLAN]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("skills.flash.generate.plan_from_run", _without_the_last_step)
        worse = explore(solve).exploration.overview["plan"]
    assert worse == {"seeds": [11], "solved": [], "kept": False, "solved_by_old": [11]}
    assert lab.published()[PLAN] == good

    put(lab.memory / PLAN, good.replace('"language": "', '"language": "As good: ', 1))
    assert explore(solve).exploration.overview["plan"]["kept"]
    assert lab.published()[PLAN] == good


def _without_the_last_step(run, goals):
    steps, anchors = plan_from_run(run, goals)
    return steps[:-1], anchors


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "--explore-sessions", "2"], "--explore-sessions needs --explore"),
        (["run", "--explore", "--explore-sessions", "0"], "--explore-sessions 0"),
        (["run", "--explore", "--trial-seeds", "ten"], "--trial-seeds ten"),
        (["run", "--explore", "--planner", "replay"], "cannot --explore"),
        (["run", "--explore", "--memory-profile", "hf"], "writes to --memory-dir"),
        (["eval", "--explore", "--output-dir", "sweep"], "only reads"),
        (["run", "--memory-dir", "typo"], "is not a folder"),
    ],
)
def test_bad_flags_leave_nothing_behind(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main([*words, *DEMO_FLAGS]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_real_robot_must_declare_its_support(lab):
    spec = replace(dual_franka.get_env_spec(), reset_robot=None)
    with pytest.raises(BadInput, match="does not declare support"):
        lab.explore(SimpleNamespace(get_env_spec=lambda: spec), DualFrankaOptions(), solve)
