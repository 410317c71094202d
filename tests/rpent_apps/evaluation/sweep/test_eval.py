"""`rpent eval` with real workers and env processes, on a robot that starts at once."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from bridges import planners
from bridges.planners.flags import PlannerFlags
from rpent.errors import Fault
from rpent_apps.cli import main
from rpent_apps.evaluation.sweep import code, local
from rpent_apps.evaluation.sweep import folder as sweep_folder
from tests.support import slider
from tests.support.netns import loopback_only
from tests.support.processes import ROOT, RPENT, has_ended, started, wait_until
from tests.support.reports import content_of
from tests.support.scripted_model import INPUT_TOKENS, ScriptedModel, ScriptedReply, calls


class Bench:
    """A recipe of three control steps, which reaches the mark in tasks 1 and 2, and half of 3."""

    def __init__(self, root):
        self.root, self.out = root, root / "out 结果"
        self.recipe = root / "recipe.jsonl"
        self.recipe.write_text('{"action": "slide", "steps": 3}\n')
        self.path = os.pathsep.join([str(ROOT), str(root)])

    def words(self, flags):
        planner = ["--planner", "replay", "--recipe", str(self.recipe)]
        places = ["--stage", str(self.root), "--output-dir", str(self.out)]
        return ["eval", "--robot", "slider", *planner, *places, *flags.split()]

    def run(self, flags):
        return main(self.words(flags))

    def held_at(self, tag, flags):
        (self.root / f"{tag}.hold").touch()
        return started(*self.words(flags), PYTHONPATH=self.path)

    def await_hold(self, tag):
        """The ids of the env process and its worker, once the episode is in mid-move."""
        wait_until((self.root / f"{tag}.held").exists)
        return [int(pid) for pid in next(s for s in self.starts() if s[0] == tag)[1:]]

    def release(self, tag):
        (self.root / f"{tag}.hold").unlink()

    def starts(self):
        return [line.split() for line in (self.root / "starts").read_text().splitlines()]

    def results(self):
        lines = [json.loads(line) for line in (self.out / "results.jsonl").read_text().splitlines()]
        assert len({line["episode"] for line in lines}) == len(lines)
        return {line["episode"]: line for line in lines}

    def column(self, key):
        return {name: line[key] for name, line in self.results().items()}

    def summary(self):
        return json.loads((self.out / "summary.json").read_text())


@pytest.fixture
def bench(tmp_path, monkeypatch):
    bench = Bench(tmp_path)
    slider.install(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", bench.path)
    return bench


def test_a_sweep_scores_every_episode_in_warm_envs(bench, capsys):
    assert bench.run("--tasks 2-4 --seeds 0,1 --workers 2") == 0

    assert "3 of 6 solved, 50.0% (95% interval 18.8% to 81.2%)" in capsys.readouterr().out
    solved = {name for name, success in bench.column("success").items() if success}
    assert solved == {"t2_s0", "t2_s1", "t3_s0"}
    line = bench.results()["t3_s1"]
    assert (line["suite"], line["task"], line["seed"], line["steps"]) == (None, 3, 1, 3)
    assert (line["ending"], line["error"]) == ("unsolved", None)
    assert "undone" in line["reason"]
    assert len({env for _, env, _ in bench.starts()}) == 2
    wait_until(lambda: all(has_ended(int(pid)) for s in bench.starts() for pid in s[1:]))

    summary = bench.summary()
    assert (summary["complete"], summary["max_episode_steps"]) == (True, 100)
    assert summary["versions"]["rail"] == "1.0"
    page = (bench.out / "report.html").read_text()
    (suite,) = content_of(bench.out)["suites"]
    links = {cell["id"] for row in suite["rows"] for cell in row["cells"]}
    assert len(links) == 6
    assert all((bench.out / link).is_file() for link in links)

    (bench.out / "report.html").unlink()
    assert main(["report", str(bench.out)]) == 0
    assert (bench.out / "report.html").read_text() == page


def test_a_robot_that_cannot_load_an_episode_gets_a_process_for_each(bench):
    assert bench.run("--tasks 2 --seeds 0,1 --one-shot --max-episode-steps 2") == 0
    assert bench.column("ending") == {"t2_s0": "solved", "t2_s1": "out_of_steps"}
    assert len({env for _, env, _ in bench.starts()}) == 2


def test_a_task_with_no_plan_scores_zero(bench, monkeypatch):
    prepare = planners.prepare

    def lacking(flags, spec, options, toolkit):
        if options.task_id == 2:
            raise planners.NoPlan("No plan for task 2.")
        return prepare(flags, spec, options, toolkit)

    monkeypatch.setattr(planners, "prepare", lacking)
    assert bench.run("--tasks 1,2 --seeds 0,1") == 0
    assert bench.results()["t2_s1"]["reason"] == "No plan for task 2."
    assert bench.summary()["endings"] == {"no_plan": 2, "solved": 2}
    assert bench.summary()["success_rate"] == 0.5
    assert [tag for tag, *_ in bench.starts()] == ["t1_s0", "t1_s1"]


@pytest.mark.slow
def test_an_agents_tokens_are_added_up_and_its_providers_outage_is_a_fault(bench):
    pytest.importorskip("agents")
    script = [calls("slide", steps=3), ScriptedReply("Done."), 503]
    with loopback_only(), ScriptedModel(*script) as model:
        words = [*RPENT, "eval", "--robot", "slider", "--tasks", "1,2", "--retries", "0"]
        words += ["--stage", bench.root, "--output-dir", bench.out, "--max-retries", "0"]
        words += ["--model", "openai-chat:local", "--base-url", f"{model.url}/v1"]
        bare = {"HOME": str(bench.root), "PYTHONPATH": bench.path, "OPENAI_API_KEY": "dummy"}
        bare["AWS_EC2_METADATA_DISABLED"] = "true"
        done = subprocess.run(words, env=bare, capture_output=True, text=True, timeout=400)
    assert done.returncode == 3, done.stderr
    assert bench.column("ending") == {"t1_s0": "solved", "t2_s0": "fault"}
    assert "503" in bench.results()["t2_s0"]["error"]
    assert bench.summary()["stats"]["input_tokens"] == 2 * INPUT_TOKENS
    assert content_of(bench.out)["stats"]["input_tokens"] == 2 * INPUT_TOKENS


@pytest.mark.parametrize(
    "ending", [signal.SIGKILL, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)]
)
def test_a_killed_sweep_resumes_without_losing_or_repeating_an_episode(bench, ending):
    with bench.held_at("t1_s2", "--tasks 1 --seeds 0-3") as sweep:
        pids = bench.await_hold("t1_s2")
        wait_until(lambda: len(bench.results()) == 2)
        sweep.send_signal(ending)
        sweep.wait(60)
    wait_until(lambda: all(map(has_ended, pids)))
    bench.release("t1_s2")
    if ending == signal.SIGTERM:
        assert (bench.summary()["scored"], bench.summary()["complete"]) == (2, False)
    # As if the kill had come while the second line was being written.
    results = bench.out / "results.jsonl"
    results.write_bytes(results.read_bytes()[:-40])

    assert bench.run("--tasks 1 --seeds 0-3") == 0
    runs = {"t1_s0": 1, "t1_s1": 1, "t1_s2": 2, "t1_s3": 1}
    assert Counter(tag for tag, *_ in bench.starts()) == runs == bench.column("attempts")
    assert all(bench.column("success").values())
    assert (bench.out / "aborted" / "t1_s2.1" / "steps.jsonl").exists()


def test_a_killed_worker_is_replaced_and_a_second_sweep_kept_out(bench, monkeypatch, capsys):
    monkeypatch.setattr(sweep_folder, "LOCK_WAIT_S", 0.2)
    with bench.held_at("t1_s1", "--tasks 1 --seeds 0-2") as sweep:
        env, worker = bench.await_hold("t1_s1")
        assert bench.run("--tasks 1 --seeds 0-2") == 2
        assert "Another sweep is running" in capsys.readouterr().err
        os.kill(worker, signal.SIGKILL)
        wait_until(lambda: has_ended(env))
        bench.release("t1_s1")
        assert sweep.wait(120) == 0
    assert bench.summary()["solved"] == 3
    assert bench.results()["t1_s1"]["attempts"] > 1


def test_a_frozen_worker_is_ended(bench, monkeypatch):
    signs_of_life, late, wait = [], threading.Event(), local.wait

    def wait_until_late(pipes, timeout_s):
        wait_until(lambda: wait(pipes, 0) or late.is_set())
        signs_of_life.append(timeout_s)
        return wait(pipes, 0)

    monkeypatch.setattr(local, "wait", wait_until_late)
    (bench.root / "t1_s0.hold").touch()
    flags = PlannerFlags(planner="replay", recipe=bench.recipe)
    worker = local.LocalWorker("slider", flags, bench.root / "worker.log", cores=1)
    options = slider.SliderOptions(task_id=1, stage=str(bench.root))
    with ThreadPoolExecutor() as threads, contextlib.ExitStack() as cleanup:
        cleanup.callback(worker.stop)
        running = threads.submit(worker.run, options, bench.out)
        env, pid = bench.await_hold("t1_s0")
        # One that only waits for its robot is not silent.
        signs_of_life.clear()
        wait_until(lambda: len(signs_of_life) > 1)
        os.kill(pid, signal.SIGSTOP)
        late.set()
        with pytest.raises(Fault, match="The worker froze"):
            running.result(120)
    wait_until(lambda: has_ended(pid) and has_ended(env))


def test_faults_are_counted_apart_and_run_again_on_resuming(bench):
    (bench.root / "t3_s0.crash").touch()
    assert bench.run("--tasks 3 --seeds 0-2 --retries 1") == 3
    assert bench.column("ending") == {"t3_s0": "fault", "t3_s1": "unsolved", "t3_s2": "solved"}
    assert bench.column("attempts") == {"t3_s0": 2, "t3_s1": 1, "t3_s2": 1}
    assert "env service" in bench.results()["t3_s0"]["error"]
    summary = bench.summary()
    assert [summary[key] for key in ("solved", "failed", "faults")] == [1, 1, 1]
    assert (summary["success_rate"], summary["complete"]) == (0.5, False)

    (bench.root / "t3_s0.crash").unlink()
    assert bench.run("--tasks 3 --seeds 0-2") == 0
    assert bench.column("attempts") == {"t3_s0": 3, "t3_s1": 1, "t3_s2": 1}
    assert bench.summary()["solved"] == 2


def test_a_sweep_in_which_nothing_works_stops_early(bench, capsys):
    assert bench.run("--tasks 1 --seeds 0-49 --env-python false") == 3
    said = capsys.readouterr().err
    assert "The first 3 episodes all met a fault. The env service" in said.splitlines()[-1]
    assert len(bench.results()) == 3


def test_resuming_with_other_settings_is_refused(bench, capsys):
    assert bench.run("--tasks 1 --seeds 0,1") == 0
    before = bench.results()
    for flags, complaint in [
        ("--tasks 1 --seeds 0-2", "--seeds was [0, 1], not [0, 1, 2]"),
        ("--tasks 1 --seeds 0,1 --max-episode-steps 7", "--max-episode-steps was 100, not 7"),
    ]:
        assert bench.run(flags) == 2
        assert complaint in capsys.readouterr().err
    assert bench.run("--tasks 1 --seeds 1,0 --workers 2") == 0
    bench.recipe.write_text('{"action": "slide", "steps": 4}\n')
    assert bench.run("--tasks 1 --seeds 0,1") == 2
    assert "recipe.jsonl has changed" in capsys.readouterr().err
    assert (bench.results(), len(bench.starts())) == (before, 2)


def test_a_recipe_that_is_edited_during_a_sweep_changes_no_episode(bench):
    with bench.held_at("t1_s0", "--tasks 1 --seeds 0,1") as sweep:
        bench.await_hold("t1_s0")
        bench.recipe.write_text('{"action": "slide", "steps": -1}\n')
        bench.release("t1_s0")
        assert sweep.wait(120) == 0
    assert bench.summary()["solved"] == 2


def test_a_resume_under_other_code_is_refused_unless_it_is_accepted(bench, monkeypatch, capsys):
    assert bench.run("--tasks 1 --seeds 0") == 0
    monkeypatch.setattr(sweep_folder, "fingerprint", lambda robot: "edited")
    assert bench.run("--tasks 1 --seeds 0") == 2
    assert "--accept-code-change" in capsys.readouterr().err
    assert bench.run("--tasks 1 --seeds 0 --accept-code-change") == 0
    first, second = bench.summary()["settings"]["code"]
    assert (first["after_results"], second["after_results"]) == (0, 1)
    assert second["fingerprint"] == "edited" != first["fingerprint"]


def test_the_fingerprint_follows_the_code(tmp_path, monkeypatch):
    (tmp_path / "edited_package").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(code, "PACKAGES", ("edited_package",))
    before = code.fingerprint("libero")
    assert code.fingerprint("libero") == before
    (tmp_path / "edited_package" / "prompt.md").write_text("Hurry.")
    assert code.fingerprint("libero") != before


def test_a_run_that_the_sweep_did_not_make_is_not_scored(bench):
    assert bench.run("--tasks 3 --seeds 0,1") == 0
    bench.recipe.write_text('{"action": "slide", "steps": 9}\n')
    mine, bench.out = bench.out, bench.root / "other"
    assert bench.run("--tasks 3 --seeds 1") == 0 and bench.column("success")["t3_s1"]
    shutil.rmtree(mine / "episodes" / "t3_s1")
    shutil.copytree(bench.out / "episodes" / "t3_s1", mine / "episodes" / "t3_s1")
    (mine / "results.jsonl").write_text("")

    bench.recipe.write_text('{"action": "slide", "steps": 3}\n')
    bench.out = mine
    assert bench.run("--tasks 3 --seeds 0,1") == 0
    assert bench.column("success") == {"t3_s0": True, "t3_s1": False}
    assert (mine / "aborted" / "t3_s1.1" / "run.json").exists()


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--tasks 1-10", "no task 10"),
        ("--seeds 0", "--tasks is required"),
        ("--tasks 1 --suites a", "has no suites"),
        ("--tasks 3-1", "runs upwards"),
        ("--tasks 1 --seeds ten", "--seeds ten: should be a valid integer"),
        ("--tasks ,", "--tasks is empty"),
        ("--tasks 1-9 --seeds 0-999998", "at most"),
        ("--tasks 1 --workers 0", "--workers"),
        ("--tasks 1 --env-endpoint 127.0.0.1:1", "Leave out --env-endpoint"),
        ("--tasks 1 --env-python /no/python", "Cannot run /no/python"),
        ("--tasks 1 --real --workers 2", "one episode at a time"),
        ("--tasks 1 --interactive", "Leave out --interactive"),
        ("--tasks 1 --ray nowhere", "HOST:PORT"),
    ],
)
def test_bad_flags_are_refused_before_anything_starts(bench, capsys, flags, complaint):
    assert bench.run(flags) == 2
    assert complaint in capsys.readouterr().err
    assert not bench.out.exists()


def test_a_folder_of_other_files_is_left_alone(bench, capsys):
    bench.out.mkdir()
    (bench.out / "report.html").write_text("mine")
    assert bench.run("--tasks 1") == 2
    assert "holds other files" in capsys.readouterr().err
    assert [path.name for path in bench.out.iterdir()] == ["report.html"]


def test_a_worker_keeps_its_model_between_episodes_and_ends_it(bench):
    assert bench.run("--tasks 1,2 --seeds 0 --with-model") == 0
    first, second = map(int, (bench.root / "models").read_text().split())
    assert first == second
    wait_until(lambda: has_ended(first))
