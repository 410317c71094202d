"""Whole explorations on the Franka twins: what each ending publishes."""

import asyncio
import json

import pytest

from robots import dual_franka, franka
from robots.dual_franka.options import DualFrankaOptions
from robots.franka.options import FrankaOptions
from rpent.errors import Fault
from rpent.memory import merge
from rpent.records import views
from rpent.records.exploration import deciding_run
from rpent_apps.cli import main
from rpent_apps.exploration import loop
from tests.support.exploring import recipe_of
from tests.support.memory import lesson

TAG = "dual_franka_t1_s0"
PAIR = {f"task_only/{TAG}.json", f"task_only/{TAG}_recipe.jsonl"}
UP, OUT = ({"arm": "left", "delta_xyz": d} for d in ([0, 0, 0.01], [0.01, 0, 0]))


@pytest.fixture
def explore(lab, twin_env):
    def run(*agents, **settings):
        twin_env.call("test.begin", 1, 0, True)
        options = DualFrankaOptions(task_id=1, env_endpoint=str(twin_env.endpoint))
        return lab.explore(dual_franka, options, *agents, **settings)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rpent_apps.exploration.shared_services.attach", lambda *_: twin_env)
        yield run


def ended_with(verdict, before=lambda: None):
    """An agent that never finishes, and an operator who does not wait for it."""

    async def agent(robot):
        await robot.reset_scene()
        await robot.data("move_delta", **UP)
        await robot.write()
        before()
        await robot.tell("end_exploration", verdict=verdict, note="So I saw it.")
        await asyncio.Event().wait()

    return agent


async def never(robot):
    raise AssertionError("A session began after the end.")


def answered(verdict, *, then_fails=False):
    async def agent(robot):
        await robot.reset_scene()
        await robot.data("move_delta", **UP)
        await robot.write()
        await robot.judge(verdict)
        if then_fails:
            raise Fault("The model failed on purpose.")
        await robot.data("finish", status=verdict, summary="I went up.")

    return agent


def test_fail_hand_over_reset_succeed_and_the_next_prompt_has_the_note(lab, explore, twin_env):
    async def first(robot):
        assert "may be impossible" in robot.prompt and "Every piece lies in" in robot.prompt
        assert "restores the starting scene" not in robot.prompt
        await robot.write("wip/notes.md", "Up is no good.")
        await answered("failure")(robot)

    async def second(robot):
        for handed in ("I went up.", "The operator said failure", "Up is no good.", "rim.md"):
            assert handed in robot.prompt.partition("# Handover")[2]
        await robot.reset_scene()
        await robot.data("move_delta", **UP)
        await robot.reset_scene()
        await robot.data("move_delta", **OUT)
        await robot.tell("end_exploration", verdict="success", note="Well done.")
        await asyncio.Event().wait()

    async def later(robot):
        assert "- [Rim grasp](global/rim.md)" in robot.prompt and "0.01, 0.0, 0.0" in robot.prompt

    result = explore(first, second, never)
    assert (result.exit_status, recipe_of(result)) == (0, [{"action": "move_delta", **OUT}])
    assert lab.published().keys() == {"MEMORY.md", "global/rim.md", *PAIR}
    audit = json.loads(lab.published()[f"task_only/{TAG}.json"])
    assert (audit["operator_verdict"], audit["session"], audit["attempt"]) == ("success", 2, 2)
    assert audit["verdict_evidence"]["state"] == audit["final_state"]
    outcomes = [
        [(a["outcome"], a["attempt_start_step"], a["operator_verdict"]) for a in s["attempts"]]
        for s in result.exploration.overview["sessions"]
    ]
    assert outcomes == [
        [("unsolved", 1, "failure")],
        [("reset", 1, None), ("solved", 3, "success")],
    ]
    assert explore(later).exit_status == 1


@pytest.mark.parametrize("verdict", ["failure", "abort"])
def test_failure_and_abort_keep_the_logs_and_publish_nothing(lab, explore, twin_env, verdict):
    def kill_a_camera():
        twin_env.call("test.set", camera_age_s=9.0 * (verdict == "abort"))

    result = explore(ended_with(verdict, kill_a_camera), never, auto_merge_memory=True)
    folder = result.exploration.folder
    assert (result.exit_status, result.error, lab.published()) == (1, None, {})
    assert not list(folder.rglob("*_recipe.jsonl"))
    evidence = json.loads((folder / "attempts/session_001_attempt_01.json").read_text())
    assert (evidence["operator_verdict"], evidence["operator_notes"]) == (verdict, "So I saw it.")
    assert evidence["calls"][0]["command"] == {"action": "move_delta", **UP}
    assert (folder / evidence["final_images"]["d455"]).is_file()
    by_hand = ["memory", "merge", "--memory-dir", str(lab.memory), "--output-dir", str(folder)]
    assert (main(by_hand), lab.published()) == (2, {})

    async def next_time(robot):
        assert "Working notes in wip/unmerged/rim.md" in robot.prompt
        await robot.reset_scene()
        await robot.tell("end_exploration", verdict="success")

    if verdict == "failure":
        assert explore(next_time).success
        assert lab.published().keys() == {"MEMORY.md", *PAIR}


@pytest.mark.parametrize("broken", ["camera_age_s", "state_age_s", "audit", "export", "memory"])
def test_a_success_that_cannot_be_observed_or_saved_is_an_error(
    lab, explore, twin_env, monkeypatch, broken
):
    def full(path, *_):
        raise Fault(f"Cannot write {path}: No space left on device.")

    def break_it():
        writers = {"audit": (views, "write_json"), "export": (loop, "write_whole")}
        writers["memory"] = (merge, "add_index")
        if broken in writers:
            monkeypatch.setattr(*writers[broken], full)
        else:
            twin_env.call("test.set", **{broken: 9.0})

    async def agent(robot):
        try:
            await ended_with("success", break_it)(robot)
        except Fault as fault:
            assert "could not be recorded" in str(fault)

    result = explore(agent, never)
    assert (result.exit_status, result.success, lab.published()) == (3, False, {})
    overview = json.loads((result.exploration.folder / "exploration.json").read_text())
    assert (overview["success"], overview["ending"]) == (False, "fault")
    assert ("9.00 s old" if "age" in broken else "No space left") in overview["error"]
    assert (lab.memory / f"_internal/inbox/{TAG}/rim.md").read_text() == lesson()
    if "age" in broken:
        assert not deciding_run(result.exploration.folder).success


@pytest.mark.parametrize(
    ("agent", "flag", "why_not"),
    [
        (answered("success"), None, "--auto-merge-memory is off"),
        (answered("success"), True, None),
        (answered("failure"), True, "there was no success"),
        (answered("success", then_fails=True), True, "it ended with an error"),
    ],
)
def test_without_the_command_a_merge_needs_the_flag_and_a_success(
    lab, explore, agent, flag, why_not
):
    result = explore(agent, auto_merge_memory=flag)
    assert result.exploration.overview["not_merged"] == why_not
    everything = {"MEMORY.md", "global/rim.md", *PAIR}
    assert lab.published().keys() == (set() if why_not else everything)
    words = ["memory", "merge", "--memory-dir", lab.memory, "--output-dir", lab.folder / "run1"]
    may = why_not is None or "off" in why_not
    assert main(list(map(str, words))) == (0 if may else 2)
    assert lab.published().keys() == (everything if may else set())


def test_one_arm_explores_too(lab, single_twin_env, monkeypatch):
    async def agent(robot):
        await robot.reset_scene()
        await robot.data("move_delta", delta_xyz=[0, 0, 0.01])
        await robot.tell("end_exploration", verdict="success", note="Well done.")
        await asyncio.Event().wait()

    single_twin_env.call("test.begin", 1, 0, True)
    monkeypatch.setattr("rpent_apps.exploration.shared_services.attach", lambda *_: single_twin_env)
    options = FrankaOptions(task_id=1, env_endpoint=str(single_twin_env.endpoint))
    result = lab.explore(franka, options, agent)
    assert result.exit_status == 0 and "task_only/franka_t1_s0_recipe.jsonl" in lab.published()
