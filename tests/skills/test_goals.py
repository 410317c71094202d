"""The task-level tools on LIBERO, judged by the simulator. Pixels are of the seeds beside them."""

import asyncio
import contextlib
import io
import math
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from pytest import approx

from robots.libero.options import LiberoOptions
from rpent.episode.env_process import load_task
from rpent.errors import BadInput, Refused
from rpent.records.run import Run
from rpent.rpc.service import Service
from skills.flash.generate import generate_from_run
from tests.support.flash import flash, motions
from tests.support.libero import served
from tests.support.processes import ROOT


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    log = tmp_path_factory.mktemp("oracle") / "env.log"
    with Service("env", "benchmarks.goal_truth_env", [], log) as service:
        yield service.connect()


@pytest.fixture
def task(env, tmp_path):
    @contextlib.asynccontextmanager
    async def begin(number=None, seed=10, **settings):
        which = {} if number is None else {"suite": "libero_90", "task": number}
        options = LiberoOptions(**which, seed=seed, until_finish=True, **settings)
        async with served(SimpleNamespace(rpc=env), tmp_path / "run", options) as robot:
            await robot.data("view_env_state")
            robot.goals = env.call("truth.begin")
            yield robot

    return begin


def places(env):
    return {name: np.array(xyz[:3]) for name, xyz in env.call("truth.state")["places"].items()}


def clean(env):
    return env.call("truth.verdict") == {"clean": True, "reasons": []}


async def test_a_pan_clicked_on_its_floor_is_carried_by_its_handle(task, env):
    async with task(18, 38) as robot:
        picked = await robot.result("pick", point=[315, 112])
        assert (picked["holding"], picked["grasp"], picked["disturbed"]) == (True, "handle", [])
        placed = await robot.result("place", point=[308, 376], step=0)
        # A thing that the pan now hides may be reported as unknown.
        assert placed["placed"] and not any(each["moved_m"] for each in placed["disturbed"])
    assert clean(env)


async def test_a_bowl_is_set_down_in_a_low_drawer(task, env):
    async with task(24, 32) as robot:
        drawer = {"point": [330, 358]}
        await robot.result("pick", point=[347, 206], then_place=drawer)
        placed = await robot.result("place", **drawer, step=0)
        assert placed["placed"] and placed["drop_m"] < 0.03
    assert clean(env)


async def test_an_entry_through_a_book_is_refused_by_name_or_made_clear(task, env):
    async with task(86, 37) as robot:
        await robot.result("pick", point=[308, 156])
        before = places(env)
        way = {"approach": [0, 0.96, -0.28], "finger_axis": [0, 0.28, 0.96], "entry": [0, 0.16, 0]}
        with pytest.raises(Refused, match=r"would hit thing \d+ at .* Nothing moved"):
            await robot.result("place", xyz=[-0.18, 0.27, 0.985], **way)
        assert all(math.dist(before[name], xyz) < 0.002 for name, xyz in places(env).items())


async def test_a_low_handle_gets_a_place_an_alternative_and_one_call(task, env):
    async with task(6, 31) as robot:
        pose = {"xyz": [0, -0.203, 0.947], "approach": [0, -0.94, -0.34], "finger_axis": [0, 0, 1]}
        answer = await robot.data("check_pose", **pose)
        assert not answer["clear"] and len(answer["blocked_by"]["xyz"]) == 3
        assert (await robot.data("check_pose", **answer["nearest"]))["clear"]
        (cabinet,) = (t for t in (await robot.data("view_scene"))["things"] if t["size"][2] > 0.2)
        lowest = min(cabinet["parts"], key=lambda part: part["world_xyz"][2])
        opened = await robot.result("open_part", id=lowest["id"])
        assert opened["technique"] == "hook" and opened["peak_force_n"] < 100
        # A bowl stands in front of this drawer, and may stop it.
        assert opened["reached"] == env.call("truth.holds", robot.goals[0])
        assert opened["reached"] or opened["blocked_by"]["id"]
        assert opened["moved_m"] > 0.09


async def test_a_bowl_is_stacked_within_a_centimetre(task, env):
    async with task(16, 40) as robot:
        (_, upper, lower), before = robot.goals[0], places(env)
        await robot.result("pick", point=[369, 368])
        assert (await robot.result("place", point=[306, 392], step=0))["placed"]
        after = places(env)
        assert math.dist(after[upper][:2], after[lower][:2]) < 0.01
        assert math.dist(after[lower], before[lower]) < 0.005


async def test_a_straight_move_through_a_thing_reports_it(task, env):
    async with task(16, 10) as robot:
        things = (await robot.data("view_scene"))["things"]
        bowl = min((t for t in things if "rim_radius" in t), key=lambda t: t["world_xyz"][0])
        x, y, top = bowl["world_xyz"]
        before = places(env)
        await robot.result("reach", xyz=[x, y, top - 0.025], width=0, standoff=0.06)
        pushed = await robot.result("move_to", xyz=[x, y - 0.09, top - 0.025])
        truly = max(math.dist(before[name], xyz) for name, xyz in places(env).items())
        (report,) = pushed["disturbed"]
        assert truly > 0.02
        assert (report["id"], report["moved_m"]) == (bowl["id"], approx(truly, abs=0.012))


async def test_ids_alone_fill_and_shut_a_drawer_in_noise_and_make_a_plan(task, env, tmp_path):
    async with task(4, 12, depth_noise="d455") as robot:
        reply = await robot.client.call("view_scene", {})
        assert Image.open(io.BytesIO(reply.images[0])).size == (512, 512)
        things = reply.data["things"]
        (cabinet,) = (thing for thing in things if thing["size"][2] > 0.2)
        drawer = next(part for part in cabinet["parts"] if part.get("open"))
        butter = min(things, key=lambda thing: math.dist(thing["world_xyz"][:2], [0, 0.2]))
        with pytest.raises(Refused, match="Nothing in view has the id 99"):
            await robot.result("pick", id=99)
        into = {"id": drawer["id"], "relation": "in"}
        await robot.result("pick", id=butter["id"], then_place=into)
        assert (await robot.result("place", **into))["placed"]
        shut = await robot.result("close_part", id=drawer["id"])
        assert (shut["reached"], shut["open"]) == (True, False)
        assert shut["moved_m"] == approx(0.15, abs=0.02)
    assert clean(env)
    plan, _ = generate_from_run(Run(tmp_path / "run"), tmp_path / "plans")
    other = LiberoOptions(suite="libero_90", task=4, seed=13, depth_noise="d455")
    load_task(env, other)
    outcome = await asyncio.to_thread(flash, env, other, tmp_path / "flash", plan=plan)
    assert outcome.run.success, outcome.error
    assert motions(outcome) == ["pick", "place", "close_part"]


async def test_a_turned_stove_is_turned_to_its_stop(task, env, tmp_path):
    async with task(bddl=ROOT / "benchmarks/scenes/stove_off.bddl") as robot:
        things = (await robot.data("view_scene"))["things"]
        (knob,) = (p for thing in things for p in thing.get("parts", ()) if p["kind"] == "knob")
        with pytest.raises(BadInput, match="either to="):
            await robot.result("turn_knob", id=knob["id"])
        turned = await robot.result("turn_knob", id=knob["id"], to="off")
        assert turned["reached"] and turned["turned_rad"] < -0.4
        assert turned["disturbed"] == []
    # LIBERO's knob is off only in its last 0.005 rad, and has no friction to keep it there.
    assert Run(tmp_path / "run").success


@pytest.mark.parametrize("name", ["open_turned_microwave", "shut_turned_microwave"])
async def test_a_turned_door_swings_on_the_hinge_that_is_found(task, env, name):
    async with task(bddl=ROOT / f"benchmarks/scenes/{name}.bddl") as robot:
        (goal,) = robot.goals
        point = env.call("truth.aim", goal)["point"]
        swung = await robot.result(f"{goal[0]}_part", point=point)
        assert (swung["reached"], swung["open"]) == (True, goal[0] == "open")
        assert swung["turned_rad"] > 1.25
    assert clean(env)


async def test_a_tilted_hand_that_swings_past_its_goal_comes_back_to_it(task, env):
    pose = {"xyz": [-0.048, -0.113, 1.018], "approach": [-0.5, -0.02, -0.87], "standoff": 0.05}
    async with task(30, 12) as robot:
        assert (await robot.data("check_pose", **pose))["clear"]
        moved = await robot.result("reach", **pose)
    assert moved["reached"] and moved["final_dist_m"] < 0.005
    assert env.call("truth.state")["touched"] == []
