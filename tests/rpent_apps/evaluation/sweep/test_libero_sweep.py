"""One LIBERO sweep: on this machine, on a Ray cluster, and replayed in the stock simulator."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from rpent.records.run import Run
from rpent_apps.cli import main
from rpent_apps.evaluation.sweep.folder import Sweep
from rpent_apps.evaluation.verification import Mismatch, stock_simulator, verify_result, verify_run
from tests.support import ray_cluster
from tests.support.netns import isolated
from tests.support.processes import ROOT, RPENT, wait_until

SEEDS = range(10, 16)
WARM = "object_swap_t3_s12"
"""An episode that ran in an env which had been used before."""


def eval_words(home):
    recipe = shutil.copy(ROOT / "examples" / "object_swap_t3_s10_recipe.jsonl", home)
    grid = f"--suites libero_object_swap --tasks 3 --seeds {SEEDS[0]}-{SEEDS[-1]}"
    planner = ["--planner", "replay", "--recipe", recipe, "--output-dir", str(home / "sweep")]
    return ["eval", "--robot", "libero", *grid.split(), *planner]


def bare_environment(home):
    return {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONPATH": str(ROOT)}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    home = tmp_path_factory.mktemp("local")
    command = [*RPENT, *eval_words(home)]
    done = subprocess.run(command, env=bare_environment(home), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Sweep(home / "sweep")


@pytest.fixture(scope="module")
def simulator():
    with stock_simulator("libero") as simulator:
        yield simulator


def descendants(pid):
    lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    return [p for child in " ".join(lists).split() for p in (int(child), *descendants(child))]


def actors(pid):
    """The sweep's Ray workers, among the processes that this test started."""
    try:
        named = {p: Path(f"/proc/{p}/cmdline").read_bytes() for p in descendants(pid)}
    except (FileNotFoundError, ProcessLookupError):
        return []
    return [p for p, name in named.items() if name.startswith(b"ray::_OnNode")]


@pytest.mark.slow
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_two_ray_nodes_give_the_same_results_though_a_worker_is_lost(local, tmp_path, blow):
    pytest.importorskip("ray")
    home, log = tmp_path / "home", tmp_path / "log"
    home.mkdir()
    words = [*RPENT, *eval_words(home), "--ray", ray_cluster.ADDRESS]
    command = ray_cluster.beside_cluster(words, hidden=home)
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=bare_environment(tmp_path), stderr=output) as sweep,
    ):
        try:
            logs = [home / "sweep" / "logs" / f"worker_{number}.log" for number in (0, 1)]
            wait_until(lambda: sweep.poll() is not None or "to run" in log.read_text())
            wait_until(lambda: sweep.poll() is not None or any(map(Path.exists, logs)))
            assert sweep.poll() is None, log.read_text()
            os.kill(wait_until(lambda: actors(sweep.pid))[0], blow)
            assert sweep.wait(400) == 0, log.read_text()
        finally:
            sweep.kill()

    remote = Sweep(home / "sweep")
    # A frozen worker may have logged nothing, and the other node does the rest meanwhile.
    used = [node in "".join(map(Path.read_text, logs)) for node in ray_cluster.NODES]
    assert all(used) or blow == signal.SIGSTOP
    assert sum(result.attempts for result in remote.results.values()) == len(SEEDS) + 1
    assert remote.results.keys() == local.results.keys()
    for name, result in local.results.items():
        varying = {"seconds", "attempts"}
        assert remote.results[name].model_dump(exclude=varying) == result.model_dump(
            exclude=varying
        )
        assert Run(remote.run_folder(name)).actions == Run(local.run_folder(name)).actions
        assert (remote.run_folder(name) / "report.html").is_file()


def test_a_cluster_that_is_not_there_is_a_clear_fault(tmp_path):
    pytest.importorskip("ray")
    command = isolated([*RPENT, *eval_words(tmp_path), "--ray", ray_cluster.ADDRESS])
    done = subprocess.run(command, env=bare_environment(tmp_path), capture_output=True, text=True)
    assert done.returncode == 3
    assert f"Cannot join a Ray cluster at {ray_cluster.ADDRESS}" in done.stderr


def test_stock_libero_confirms_an_episode_from_a_warm_env(local, simulator):
    confirmed = verify_result(local, local.results[WARM], simulator)
    assert confirmed == f"solved after {local.results[WARM].steps} control steps"


def tampered(local, folder, name, change):
    """A copy of the warm episode in which `change` has edited the lines of one file."""
    path = shutil.copytree(local.run_folder(WARM), folder / "run") / name
    lines = change([json.loads(line) for line in path.read_text().splitlines()])
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return Run(path.parent)


def test_a_success_that_the_actions_do_not_reach_is_caught(local, tmp_path, capsys):
    def open_handed(lines):
        return [line | {"action": [*line["action"][:6], -1.0]} for line in lines]

    run = tampered(local, tmp_path, "actions.jsonl", open_handed)
    assert main(["verify", str(run.folder)]) == 1
    said = capsys.readouterr().out
    assert "NOT CONFIRMED. It is recorded as solved, and replays as not solved" in said


def test_a_hand_that_was_elsewhere_is_caught(local, simulator, tmp_path):
    def shifted(lines):
        lines[-1]["state"]["robot0_eef_pos"][0] += 0.005
        return lines

    with pytest.raises(Mismatch, match=r"^At step 2, robot0_eef_pos is [45]\.\d mm off"):
        verify_run(tampered(local, tmp_path, "steps.jsonl", shifted), simulator)


@pytest.mark.parametrize(
    ("name", "edit", "complaint"),
    [
        ("run.json", {"tag": "object_swap_t4_s12"}, "tag is object_swap_t4_s12"),
        (f"{WARM}.json", {"success": False}, "gives success as False"),
        (f"{WARM}.json", {"seed": 3}, "gives seed as 3"),
        (f"{WARM}.json", {"control_steps": 9}, "gives control_steps as 9"),
    ],
)
def test_a_false_tag_or_audit_is_caught(local, simulator, tmp_path, name, edit, complaint):
    path = shutil.copytree(local.run_folder(WARM), tmp_path / "run") / name
    path.write_text(json.dumps(json.loads(path.read_text()) | edit))
    with pytest.raises(Mismatch, match=complaint):
        verify_run(Run(path.parent), simulator)


@pytest.mark.parametrize("action", [None, [0.0] * 3, ["up"] * 7, [float("nan")] * 7])
def test_a_malformed_action_is_not_confirmed(local, simulator, tmp_path, action):
    run = tampered(local, tmp_path, "actions.jsonl", lambda lines: [{"action": action}, *lines])
    with pytest.raises(Mismatch):
        verify_run(run, simulator)


@pytest.mark.parametrize("edit", [{"success": False}, {"seed": 13}, {"steps": 1}, {"episode": "x"}])
def test_a_result_that_its_run_does_not_bear_out_is_caught(local, simulator, edit):
    with pytest.raises(Mismatch, match=r"The sweep gives|not a run folder"):
        verify_result(local, local.results[WARM].model_copy(update=edit), simulator)


def test_a_run_from_another_sweep_is_caught(local, simulator, monkeypatch):
    monkeypatch.setattr(local, "settings", local.settings.model_copy(update={"id": "another"}))
    with pytest.raises(Mismatch, match="not made by this sweep"):
        verify_result(local, local.results[WARM], simulator)


def test_a_sample_is_drawn_by_its_seed(local, monkeypatch, capsys):
    monkeypatch.setattr("rpent_apps.evaluation.verification.verify_run", lambda run, _: run.tag)

    def drawn(seed):
        assert (
            main(["verify", str(local.folder), "--sample=2", "--workers=2", "--sample-seed", seed])
            == 0
        )
        return capsys.readouterr().out

    first = drawn("0")
    assert first.endswith("2 of 2 episodes confirmed.\n")
    assert first == drawn("0") != drawn("1")


@pytest.mark.parametrize(
    ("name", "old", "new", "complaint"),
    [
        ("summary.json", '"scored": 6', '"scored": 5', "gives scored as 5"),
        ("summary.json", '\n  "scored": 6,', "", "gives scored as None"),
        ("summary.json", '"mean_steps": ', '"mean_steps": 1', "gives mean_steps as 1"),
        (
            "summary.json",
            '      "scored": 6',
            '      "scored": 7',
            "libero_object_swap.scored as 7",
        ),
        ("summary.json", '"complete": true', '"complete": true, "clean": 6', "gives clean as 6"),
        ("results.jsonl", '"seed": 11', '"seed": 10', "repeats an episode"),
    ],
)
def test_totals_that_do_not_add_up_are_caught(local, tmp_path, capsys, name, old, new, complaint):
    path = shutil.copytree(local.folder, tmp_path / "sweep") / name
    path.write_text(path.read_text().replace(old, new))
    assert main(["verify", str(path.parent)]) == 1
    assert complaint in capsys.readouterr().out
