"""What earlier code stored, opened with today's."""

import json

import pytest

from bridges.xpolicylab.agent import read_agent
from bridges.xpolicylab.deployment import read_needs, read_settings
from robots import dual_franka, libero
from robots._shared.calibration.formats import read_calibrations
from robots._shared.cell.robot_file import RobotFile
from rpent.files.jsonfiles import read_json, write_json
from rpent.files.yamlfiles import load_yaml
from rpent.memory.folder import Memory
from rpent.records.audit import read_audit
from rpent.records.exploration import Exploration
from rpent.records.frames import load_frame
from rpent.records.recipe import read_recipe
from rpent.records.run import Run
from rpent.records.views import write_views
from rpent.rl.description import EnvDescription, read_description
from rpent.version import __version__
from rpent_apps.cli import main
from rpent_apps.evaluation.comparison.wording import account
from rpent_apps.evaluation.sweep.folder import Sweep
from rpent_apps.evaluation.verification import verify_totals
from rpent_apps.training.configs import read_config
from rpent_apps.training.runs import TrainingRun
from skills.flash.plan import read_plan
from skills.models.exported.model import ExportedPolicy
from tests.support.reports import content_of

TAG, SESSION = "object_swap_t3_s10", "exploration/sessions/session_001"
REMOVED = {"artifacts", "run_artifacts", "images", "final_images"}
"""The keys that list files which the samples no longer have."""


def holds(new, old):
    """Whether all of `old` is in `new`, which may have gained keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], old[key]) for key in old.keys() - REMOVED)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_a_libero_run(originals):
    run = Run(originals / "libero_run")
    assert (run.tag, run.success, len(run.actions)) == (TAG, True, 110)
    assert run.task_language == "pick the bbq sauce and place it in the basket"
    assert [step["command"]["action"] for step in run.steps[1:]] == ["pick", "place"]
    assert run.options(libero.get_env_spec().options).tag() == TAG
    frame = load_frame(run.folder, 0, "agentview")
    assert frame.rgb.shape == (512, 512, 3) and 0.5 < frame.depth[236, 129] < 1.5
    assert read_audit(run.audit_path)["libero_terminated"] is True
    assert [(call.tool, call.arguments) for call in read_recipe(run.recipe_path)] == [
        ("pick", {"point": [236, 129]}),
        ("place", {"point": [269, 409], "step": 0}),
    ]


def test_a_dual_franka_run(originals):
    run = Run(originals / SESSION)
    assert run.success and run.options(dual_franka.get_env_spec().options).task_id == 1
    assert [attempt.start for attempt in run.attempts] == [1, 4]
    assert run.steps[5]["command"]["delta_xyz"] == [0.01, 0, 0]
    assert load_frame(run.folder, 6, "base").depth.max() > 0.5
    asked = json.loads((run.folder / "operator_events.json").read_text())
    assert [each["kind"] for each in asked] == [each["kind"] for each in run.all("operator")]


@pytest.mark.parametrize("name", ["libero_run", SESSION])
def test_a_runs_views_come_out_as_they_did(samples, originals, name):
    run = Run(samples / name)
    write_views(run, (libero if run.robot == "libero" else dual_franka).get_env_spec())
    for path in (run.folder / "states.json", run.audit_path, run.transcript_path):
        old = read_json(originals / name / path.name)
        assert holds(read_json(path), old), path.name
    assert run.recipe_path.read_text() == (originals / name / run.recipe_path.name).read_text()


@pytest.mark.parametrize("name", ["libero_run", "exploration", "sweep"])
def test_a_report_is_made(samples, name):
    assert main(["report", str(samples / name), "--no-video"]) == 0
    assert content_of(samples / name)["ending"] in ("solved", "complete")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["libero_run", "sweep"])
def test_the_simulator_confirms_the_score(samples, name):
    assert main(["verify", str(samples / name)]) == 0


def test_an_exploration(samples, originals):
    exploration = Exploration(samples / "exploration")
    exploration.refresh()
    attempts = exploration.overview["sessions"][0]["attempts"]
    assert [each["operator_verdict"] for each in attempts] == ["failure", "success"]
    assert holds(
        attempts, Exploration(originals / "exploration").overview["sessions"][0]["attempts"]
    )
    evidence = read_json(originals / "exploration" / attempts[0]["evidence"])
    assert holds(read_json(exploration.folder / attempts[0]["evidence"]), evidence)


def test_a_prediction(originals):
    prediction = read_json(originals / "console/predictions/0000.json", 1)
    assert prediction["actions"] == [[0, 0, -0.5, 0, 0, 0, -1]] * 5


def test_a_sweep_adds_up_and_resumes(samples, capsys):
    sweep = Sweep(samples / "sweep")
    results = [(each.seed, each.success, each.steps) for each in sweep.results.values()]
    assert results == [(11, True, 120), (12, True, 119)]
    verify_totals(sweep)
    settings, plans = read_json(sweep.folder / "sweep.json"), str((samples / "plans").resolve())
    settings["planner"]["memory_dir"] = plans
    write_json(sweep.folder / "sweep.json", settings | {"rpent": __version__})
    flags = ["--robot", "libero", "--suites", "libero_object_swap", "--tasks", "3"]
    flags += ["--seeds", "11,12", "--planner", "flash", "--memory-dir", plans]
    assert main(["eval", *flags, "--output-dir", str(sweep.folder)]) == 0
    assert "2 of 2 solved" in capsys.readouterr().out


def test_a_comparison(originals):
    lines = list(account(json.loads((originals / "comparison/comparison.json").read_text())))
    assert "  Only A failed: logs/replay/episodes/object_swap_t1_s11 (still_held)" in lines


def test_a_plan(originals, caplog):
    path = originals / "plans/flash/object_swap_t3_plan.json"
    plan, anchors = read_plan(path)
    assert [step.action for step in plan.plan] == ["locate", "locate", "pick", "place"]
    assert holds(plan.model_dump(), read_json(path)) and not caplog.text
    stored = read_json(path.with_name("object_swap_t3_anchors.json"))
    assert holds(anchors.model_dump(mode="json"), stored)


def test_a_memory(samples):
    memory = Memory(samples / "memory")
    assert not list(memory.problems())
    assert [(note.id, note.header.evidence.cells) for note in memory.notes] == [
        ("rim", ["dual_franka_t1_s0"]),
        ("suite_object_swap_t3", [TAG]),
    ]
    assert [pair.audit.stem for pair in memory.pairs()] == ["dual_franka_t1_s0", TAG]
    index = (memory.root / "MEMORY.md").read_text()
    assert main(["memory", "build-index", "--memory-dir", str(memory.root)]) == 0
    assert (memory.root / "MEMORY.md").read_text() == index


def test_an_interrupted_merge_is_completed(samples):
    assert main(["memory", "validate", "--memory-dir", str(samples / "interrupted_memory")]) == 0
    memory = Memory(samples / "interrupted_memory")
    assert [note.body for note in memory.notes] == ["Take a bowl by its rim."]
    assert not memory.drafts(TAG)


def test_a_robot_file_and_its_calibration(originals):
    cell = RobotFile.read(originals / "dual_franka/cell.yaml")
    assert cell.bases()["left"].position.tolist() == [0.01, 0.69, 0]
    assert (cell.safety.max_speed_m_s, cell.thresholds("right").critical_drift_l2) == (0.25, 3.1)
    base, d455 = read_calibrations(originals / "dual_franka/calibration.json")
    assert (base.key, base.record.serial_number) == ("base_camera", "000000000001")
    assert d455.record.pose.position.tolist() == [1.055, 0.265, 1.05]


def test_an_xpolicylab_export(originals):
    folder = originals / "export"
    # This also fails if the ARX X5's prompt or a description of its tools has changed.
    config = read_agent(folder / "agent.json")
    assert (config.planner_flags().model, config.robot) == ("openai:gpt-5.5", "arx_x5")
    assert config.robot_options().contract == "xpolicylab"
    assert read_needs(folder / "deploy.toml").reserve_mb == 1024
    assert read_settings(load_yaml(folder / "deploy.yml"), "arx_x5").poll_seconds == 90


def test_a_training_run(originals):
    run = TrainingRun(originals / "training")
    assert (run.record.rl_library, run.record.task, run.record.num_envs) == ("rsl_rl", "reach", 4)
    config = read_config("rsl_rl", run.folder / "agent.yaml")
    assert holds(config.model_dump(mode="json"), load_yaml(run.folder / "agent.yaml"))


def test_a_trained_policy(originals):
    folder = originals / "training"
    policy = ExportedPolicy(folder / "policy.onnx")
    assert policy.description == read_description(read_json(folder / "policy.json"), "policy.json")
    assert policy.description.env == EnvDescription(**load_yaml(folder / "io_descriptors.yaml"))
    assert policy.predict({"obs": [[0.0] * 6]}).shape == (1, 1, 3)
