"""Whole episodes through the command line, in RoboCasa's own environment."""

import asyncio
import json
import sys

import pytest

from rpent.records.run import Run
from tests.support.careless import over_stdio
from tests.support.processes import rpent
from tests.support.reports import content_of
from tests.support.robocasa import drive_and_lift, served

LIFT = ["--robot", "robocasa", "--task-name", "Lift"]


@pytest.fixture(scope="module")
def played(robocasa_python, tmp_path_factory):
    """The cube lifted and dropped over stdio: the folder, the replies, and the files by then."""

    async def play(folder):
        async with over_stdio(folder, [*LIFT, "--seed", "2"]) as client:
            replies = [*await drive_and_lift(client)]
            replies.append(await client.call("release", {"steps": 12}, images=False))
            files = {path.name: path.read_text() for path in folder.glob("*.*")}
            replies.append(await client.call("finish", {"status": "stuck", "summary": "It fell."}))
        return folder, [reply.data for reply in replies], files

    return asyncio.run(play(tmp_path_factory.mktemp("lift") / "run"))


@pytest.fixture
def folder(played):
    return played[0]


def test_it_drives_to_the_table_and_lifts_the_cube(played):
    folder, (view, cube, drive, pick, *_), _ = played
    assert [image["camera"] for image in view["images"]] == ["agentview", "navview", "wrist"]
    assert drive["log"]["result"]["moved"] > 0.6
    assert pick["log"]["result"]["holding"]
    assert pick["state"]["grasp_contact"] and not drive["state"]["grasp_contact"]
    assert pick["state"]["robot0_eef_pos"][2] > cube["world_xyz"][2] + 0.03
    assert Run(folder).success and Run(folder).claim["status"] == "stuck"
    audit = json.loads((folder / "Lift_target_s2.json").read_text())
    assert audit["success"] and audit["robocasa_terminated"]


def test_the_agent_is_not_told_and_may_move_on(played):
    _, (*replies, finish), files = played
    assert replies[-1]["log"]["result"]["steps_used"] == 12
    assert finish["success"] is None
    assert {"steps.jsonl", "events.jsonl", "env_server.log"} <= files.keys()
    for text in (*map(json.dumps, replies), *files.values()):
        for word in ('"terminated": true', "solved", "success", "outcome"):
            assert word not in text


def test_a_kitchen_without_its_assets_says_how_to_get_them(robocasa_python, tmp_path):
    recipe = tmp_path / "recipe.jsonl"
    recipe.write_text('{"action": "move_base", "forward": 0.5}')
    words = ["--env", "robocasa", "--task-name", "OpenDrawer", "--split", "pretrain"]
    words += ["--planner", "replay", "--recipe", recipe, "--output-dir", tmp_path / "run"]
    done = rpent("run", *words, ROBOCASA_ASSETS_PATH=str(tmp_path))
    said = " ".join((done.stdout + done.stderr).split())
    assert done.returncode == 2 and "Traceback" not in said
    assert "assets are missing" in said and "robocasa-download-assets" in said


def test_an_interpreter_with_another_robosuite_is_named():
    done = rpent("doctor", "--robot", "robocasa", "--env-python", sys.executable)
    assert done.returncode == 3 and "needs robosuite 1.5" in done.stdout
    assert "make robocasa" in done.stdout


@pytest.mark.slow
def test_doctor_and_the_list_of_tasks(robocasa_python, tmp_path):
    done = rpent("doctor", "--robot", "robocasa", ROBOCASA_ASSETS_PATH=str(tmp_path))
    assert done.returncode == 0 and "robosuite 1.5" in done.stdout and "only Lift" in done.stdout
    assert {"Lift", "OpenDrawer"} < set(rpent("robocasa", "tasks").stdout.split())


@pytest.mark.slow
def test_its_recipe_can_be_swept_verified_and_filmed(folder, tmp_path):
    words = ["--planner", "replay", "--recipe", folder / "Lift_target_s2_recipe.jsonl"]
    words += ["--robot", "robocasa", "--tasks", "Lift", "--seeds", "1-2", "--workers", "1"]
    assert rpent("eval", *words, "--output-dir", tmp_path).returncode == 0
    lines = [json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]
    assert [(line["task"], line["seed"]) for line in lines] == [("Lift", 1), ("Lift", 2)]
    assert lines[1]["success"] and lines[1]["steps"] == len(Run(folder).actions)
    assert "2 of 2 episodes confirmed" in rpent("verify", tmp_path).stdout
    assert rpent("report", folder).returncode == 0
    assert (folder / "episode.mp4").stat().st_size > 10_000
    assert content_of(folder)["ending"] == "solved"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
async def test_every_start_is_solved_from_the_cameras(robocasa_env, tmp_path, seed):
    async with served(robocasa_env, tmp_path, seed) as robot:
        await drive_and_lift(robot.client)
    assert Run(tmp_path).success
