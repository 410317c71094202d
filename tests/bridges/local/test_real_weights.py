"""The local planner and prompts on LIBERO, with the default models' real weights."""

import os
import subprocess
import sys

import pytest

from benchmarks import twin_words
from bridges.planners.flags import PlannerFlags
from bridges.runner import run_episode
from robots import libero
from robots.franka.options import FrankaOptions
from robots.libero.options import LiberoOptions
from rpent.episode.env_process import load_task
from rpent.episode.models import Models
from rpent.errors import Refused
from rpent.rpc.service import Service
from rpent_apps.cli import main
from skills.flash.generate import generate_from_run
from skills.models.download import downloaded
from skills.models.vision import LANGUAGE, SIGLIP
from tests.support.flash import motions
from tests.support.libero import DEMO_FLAGS, served
from tests.support.processes import ROOT
from tests.support.scripted_model import ScriptedModel, ScriptedReply, text_in

pytestmark = pytest.mark.timeout(900)


def task(suite, number, seed=10, **more):
    flags = {"siglip_model_path": SIGLIP.hub_id, **more}
    return LiberoOptions(suite=f"libero_{suite}", task=number, seed=seed, **flags)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    for service in (SIGLIP, LANGUAGE):
        downloaded(service.hub_id, "a flag")
    with pytest.MonkeyPatch.context() as patch:
        # Two threads that spin while they wait are slow beside another test worker.
        patch.setenv("OMP_NUM_THREADS", "1")
        shared = Models(task("goal", 0).models(), tmp_path_factory.mktemp("models"))
        yield shared
    shared.close()


@pytest.fixture
def run(libero_env, models, tmp_path_factory):
    def episode(options, planner="local", **flags):
        load_task(libero_env.rpc, options)
        folder, chosen = tmp_path_factory.mktemp("run"), PlannerFlags(planner=planner, **flags)
        return run_episode(libero, options, chosen, folder, env=libero_env.rpc, models=models)

    return episode


def test_a_typed_sentence_solves_a_task_and_its_run_becomes_a_plan(run, tmp_path):
    said = "Chuck the butter in the basket, would you?"
    outcome = run(task("object_swap", 6, instruction=said, until_finish=True))
    assert outcome.run.success, outcome.error
    assert motions(outcome) == ["find", "find", "pick", "place"]
    assert outcome.run.last("claim")["status"] == "success"

    plan, _ = generate_from_run(outcome.run, tmp_path)
    again = run(task("object_swap", 6, seed=11), "flash", plan=plan)
    assert again.run.success, again.error
    assert motions(again) == ["pick", "place"]


async def test_a_prompt_that_is_absent_or_ambiguous_grasps_nothing(libero_env, models, tmp_path):
    async with served(libero_env, tmp_path, task("spatial", 7), models=models) as robot:
        with pytest.raises(Refused, match=r"ambiguous.*Candidates: id \d+ \(.*; id \d+"):
            await robot.result("pick", prompt="the black bowl")
        seen = await robot.data("segment", prompt="the plate")
        assert seen["rim_radius"] == pytest.approx(0.067, abs=0.005)
        with pytest.raises(Refused, match=r"'the teddy bear' is absent.*Candidates: id"):
            await robot.result("pick", prompt="the teddy bear")
        assert robot.episode.state.arms[libero.ARM].opening > 0.07
        assert (await robot.result("pick", prompt="the bowl on the stove"))["holding"]
        assert (await robot.result("place", prompt="the plate"))["terminated"]


def test_an_endpoint_may_read_the_sentence_and_take_over_from_flash(run, tmp_path):
    missing = libero.get_env_spec().plan_dir / "10_swap_t5_plan.json"
    with ScriptedModel(ScriptedReply("put ( bowl ) on ( plate )")) as hosted:
        endpoint = {"model": "openai-chat:any", "base_url": f"{hosted.url}/v1"}
        outcome = run(task("goal", 8), "flash", plan=missing, fallback_planner="local", **endpoint)
    assert outcome.run.success, outcome.error
    assert "put the bowl on the plate" in text_in(hosted.requests[0])


def test_no_success_is_claimed_while_the_simulator_goes_on(run):
    with ScriptedModel(ScriptedReply("take ( bowl )")) as hosted:
        outcome = run(task("goal", 8), model="openai-chat:any", base_url=f"{hosted.url}/v1")
    assert outcome.error is None
    assert (outcome.run.success, outcome.run.last("claim")["status"]) == (False, "failure")


def test_a_sentence_that_asks_for_no_motion_moves_nothing(run):
    outcome = run(task("goal", 8, instruction="What time is it?"))
    assert "was not understood" in str(outcome.error)
    assert (motions(outcome), outcome.run.last("planner")["stats"]) == ([], {"gave_up": "words"})


def test_a_flash_anchor_in_other_colours_is_found_by_its_words(run):
    outcome = run(task("object_object", 1), "flash")
    assert outcome.run.success, outcome.error
    assert "find" in motions(outcome)


@pytest.mark.slow
def test_flash_takes_no_other_can_for_one_that_is_absent(run):
    plan = libero.get_env_spec().plan_dir / "object_swap_t0_plan.json"
    outcome = run(task("object_swap", 6), "flash", plan=plan)
    assert "'alphabet soup' is not in view" in str(outcome.error)
    assert "pick" not in motions(outcome)


@pytest.mark.slow
async def test_the_single_franka_fills_its_drawer_and_an_operator_agrees(models, tmp_path):
    said = list(twin_words.SENTENCES)[-1]
    options = FrankaOptions(seed=20, instruction=said, siglip_model_path=SIGLIP.hub_id)
    with Service("env", "benchmarks.twin_truth_env", ["--robot=franka"], tmp_path / "log") as twin:
        outcome = await twin_words.trial(twin.connect(), options, models, tmp_path / "run")
    assert outcome.run.success, outcome.error
    tools = [step["command"]["action"] for step in outcome.run.steps if step["command"]]
    assert tools[2:] == ["open_part", "pick", "place", "close_part"]


def test_an_instruction_lifts_the_single_frankas_smoke_test_caps_unless_that_is_asked_for():
    flags = [{}, {"instruction": "Tidy up"}, {"instruction": "Tidy up", "task_id": 0}]
    assert [FrankaOptions(**each).task_id for each in flags] == [0, 1, 0]


def test_offline_the_error_names_the_missing_model(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    flags = [*DEMO_FLAGS, "--planner", "local", "--siglip-model-path", SIGLIP.hub_id]
    command = [sys.executable, "-m", "rpent_apps.cli", "run", *flags]
    done = subprocess.run(
        command, env=os.environ | offline, cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert f"{SIGLIP.hub_id} is not on this machine" in done.stderr


def test_a_robot_without_depth_is_refused(capsys):
    assert main(["run", "--robot", "arx_x5", "--planner", "local"]) == 2
    assert "needs depth cameras" in capsys.readouterr().err
