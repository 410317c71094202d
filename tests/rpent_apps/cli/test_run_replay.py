"""`rpent run --planner replay` and `rpent report`, on the real simulator."""

import json
import signal

import imageio_ffmpeg
import pytest

from bridges.planners import replay
from rpent.records.run import Run
from rpent_apps.cli import main
from tests.support.careless import CRAWL, NEARBY, strict_lines, under_way
from tests.support.libero import BASKET, DEMO, DEMO_FLAGS, SAUCE
from tests.support.processes import ROOT, started
from tests.support.reports import content_of

MOVE = {"action": "move_to", "xyz": NEARBY}


def words_for(tmp_path, flags, lines):
    recipe = tmp_path / "我的 recipe.jsonl"
    recipe.write_text("".join(json.dumps(line) + "\r\n" for line in lines), "utf-8-sig")
    output = ["--output-dir", str(tmp_path / "运行 1")]
    return ["run", *flags, "--planner", "replay", "--recipe", str(recipe), *output]


def test_the_demo_is_solved_and_reported(libero_env, tmp_path, capfd):
    recipe, folder = ROOT / "examples" / f"{DEMO.tag()}_recipe.jsonl", tmp_path / "运行 1"
    older = ["--env", *libero_env.load()[1:], "--cerebrum", "replay", "--recipe", str(recipe)]
    assert main([*older, "--output-dir", str(folder)]) == 0
    assert "Solved" in capfd.readouterr().out
    for path in folder.rglob("*.json"):
        assert json.loads(path.read_text())["format_version"] == 1
    for name in ("steps", "events", "actions"):
        assert all(line["format_version"] == 1 for line in strict_lines(folder / f"{name}.jsonl"))
    assert strict_lines(folder / f"{DEMO.tag()}_recipe.jsonl") == strict_lines(recipe)

    assert main(["report", str(folder)]) == 0
    assert imageio_ffmpeg.count_frames_and_secs(folder / "episode.mp4")[0] > 20
    page = content_of(folder)
    links = [page["video_file"], *(link for step in page["images"] for link in step.values())]
    assert len(links) == 1 + 2 * len(Run(folder).steps)
    assert all((folder / link).is_file() for link in links)


def test_it_goes_on_after_a_short_move_and_may_look_back(libero_env, tmp_path):
    lines = [
        {"comment": "The pixels are those of the first image."},
        {"action": "segment", "prompt": "sauce", "camera": "agentview", "score_thresh": 0.3},
        {"action": "move_to", "xyz": ["0", "0", "0.4"], "max_steps": "2", "gripper": -1, "step": 1},
        {"action": "release", "steps": 5},
        {"action": "pick", "point": SAUCE, "step": 0},
        {"action": "place", "point": BASKET, "step": -3},
        MOVE,
    ]
    assert main(words_for(tmp_path, libero_env.load(), lines)) == 0
    reasons = [step["result"]["stop_reason"] for step in Run(tmp_path / "运行 1").steps[1:]]
    assert reasons == ["max_steps", "reached", "reached", "task_solved"]


def test_a_refused_target_ends_the_run_unsolved(libero_env, tmp_path, capfd):
    lines = [MOVE, MOVE | {"xyz": [10, 5, 25]}, MOVE]
    assert main(words_for(tmp_path, libero_env.load(), lines)) == 1
    assert "line 2 was refused" in capfd.readouterr().err
    assert len(Run(tmp_path / "运行 1").steps) == 2
    assert not list((tmp_path / "运行 1").glob("*recipe*"))


def test_an_own_instruction_ends_unsolved_with_the_reason(libero_env, tmp_path, capfd):
    assert main(words_for(tmp_path, [*libero_env.load(), "--instruction=Wave"], [MOVE])) == 1
    verdict, reason, _ = capfd.readouterr().out.splitlines()
    assert verdict.startswith("Not solved") and "still checks the task's own goal" in reason


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ({"action": "pi0_pick", "prompt": "the bowl"}, "--vla-endpoint"),
        ({"action": "move_too"}, "Did you mean 'move_to'"),
        (MOVE | {"target_yaw": 90}, "radians"),
        ({"action": "pick", "point": SAUCE, "step": 2}, "no step 2"),
    ],
)
def test_a_bad_recipe_is_refused_before_anything_starts(tmp_path, capfd, line, words):
    assert main(words_for(tmp_path, DEMO_FLAGS, [MOVE, line])) == 2
    said = capfd.readouterr().err
    assert "recipe.jsonl, line 2" in said and words in said
    assert not (tmp_path / "运行 1").exists()


def test_a_planner_that_raises_is_a_fault_on_record(libero_env, tmp_path, monkeypatch):
    async def broken(self, handover):
        raise KeyError("oops")

    monkeypatch.setattr(replay.Replay, "run", broken)
    assert main(words_for(tmp_path, libero_env.load(), [MOVE])) == 3
    transcript = json.loads((tmp_path / "运行 1" / f"transcript_{DEMO.tag()}.json").read_text())
    assert "KeyError" in transcript["error"] and not transcript["environment_success"]


async def test_ctrl_c_leaves_a_transcript(libero_env, tmp_path):
    folder = tmp_path / "运行 1"
    with started(*words_for(tmp_path, libero_env.load(), [MOVE | CRAWL, MOVE])) as run:
        await under_way(folder)
        run.send_signal(signal.SIGINT)
        said = run.communicate(timeout=120)[1]
    assert run.returncode == 1 and "Interrupted" in said and "Traceback" not in said
    assert [step["result"]["stop_reason"] for step in Run(folder).steps[1:]] == ["interrupted"]
    transcript = json.loads((folder / f"transcript_{DEMO.tag()}.json").read_text())
    assert transcript["messages"][0]["tool"] == "move_to"


def test_attaching_never_resets_and_another_task_is_refused(libero_env, tmp_path, capfd):
    flags = libero_env.load()
    for _ in range(10):
        state = libero_env.rpc.call("robot.act", [0, 1, 0, 0, 0, 0, 0])
    other = [flag.replace("--task=3", "--task=4") for flag in flags]
    (tmp_path / "other").mkdir()
    assert main(words_for(tmp_path / "other", other, [MOVE])) == 2
    assert "Give its task" in capfd.readouterr().err

    assert main(words_for(tmp_path, flags, [MOVE])) == 1
    run = Run(tmp_path / "运行 1")
    position = run.steps[0]["state"]["robot0_eef_pos"]
    assert position == pytest.approx(state["shown"]["robot0_eef_pos"], abs=1e-4)
    assert run.actions == libero_env.rpc.call("robot.actions")
