"""The tools that ask SAM or Molmo, on the real simulator. The models answer from its truth."""

import contextlib
import io
import json

import numpy as np
import pytest
from PIL import Image
from pytest import approx
from scipy import ndimage

from benchmarks.outlines import click_on
from bridges.planners.context import TranscribedClient
from bridges.planners.flags import PlannerFlags
from bridges.runner import run_episode
from robots import dual_franka
from robots.dual_franka.options import DualFrankaOptions
from rpent.episode.episode import Episode
from rpent.errors import BadInput, Fault, Refused
from rpent.records.run import Run
from rpent.rpc.remote_robot import RemoteRobot
from skills.flash.generate import generate_from_run
from tests.support import libero
from tests.support.flash import flash, load, motions
from tests.support.libero import BASKET, DEMO, FLOOR, SAUCE
from tests.support.scripted_vision import scripted_molmo, scripted_sam, serving
from tests.support.twin import overseen

ON_THE_HAND = [60, 256]


@pytest.fixture(scope="module")
def masks(truth):
    truth.load(DEMO)
    return truth.masks()


@contextlib.asynccontextmanager
async def served(truth, folder, sam=None, molmo=None, options=DEMO):
    with sam or contextlib.nullcontext() as one, molmo or contextlib.nullcontext() as other:
        options = options.model_copy(update={"sam3_endpoint": one, "molmo_endpoint": other})
        async with libero.served(truth, folder, options) as robot:
            yield robot


def magenta(image):
    red, green, blue = np.asarray(Image.open(io.BytesIO(image))).astype(int).transpose(2, 0, 1)
    return np.argwhere((red - green > 100) & (blue - green > 100))


async def test_with_no_model_each_tool_names_the_flag(truth, tmp_path):
    async with served(truth, tmp_path) as robot:
        for tool in ("segment", "locate", "pick"):
            with pytest.raises(BadInput, match=r"--sam3-endpoint.*--molmo-endpoint"):
                await robot.data(tool, prompt="sauce")
        with pytest.raises(BadInput, match="--molmo-endpoint"):
            await robot.data("point", prompt="sauce")
        for tool in ("segment", "locate", "pick"):
            with pytest.raises(BadInput, match="ive point="):
                await robot.data(tool, prompt=" ")
    assert Run(tmp_path).actions == []


async def test_a_phrase_is_measured_as_a_click_is_although_its_mask_spills(truth, masks, tmp_path):
    async with served(truth, tmp_path / "depth") as robot:
        clicked = [await robot.data("segment", point=pixel) for pixel in (SAUCE, BASKET)]
    names = {"sauce": "bbq_sauce_1", "basket": "basket_1"}
    known = {k: [(0.9, ndimage.binary_dilation(masks[v], iterations=2))] for k, v in names.items()}
    known["floor"] = [(0.6, ~np.any(list(masks.values()), axis=0))]
    async with served(truth, tmp_path / "sam", scripted_sam(known)) as robot:
        for phrase, wanted in zip(names, clicked, strict=True):
            found = await robot.data("segment", prompt=phrase)
            assert (found["model"], found["prompt"], found["score"]) == ("sam3", phrase, 0.9)
            for key in ("world_xyz", "size", "z_support"):
                assert found[key] == approx(wanted[key], abs=0.002)
        floor = await robot.data("segment", prompt="floor")
        assert floor["world_xyz"] is None and "bare surface" in floor["world_error"]
        doubtful = await robot.data("segment", prompt="sauce", min_score=0.95)
        assert not doubtful["found"] and "0.900" in doubtful["world_error"]
        with pytest.raises(Refused, match="finds no 'teapot'"):
            await robot.data("pick", prompt="teapot")


async def test_depth_tells_which_reading_of_a_click_is_the_whole_object(truth, masks, tmp_path):
    whole = masks["bbq_sauce_1"]
    label = whole & (np.indices(whole.shape)[0] > SAUCE[0] - 5)
    too_much = whole | masks["ketchup_1"]
    known = {"click": [(0.9, label), (0.6, too_much), (0.3, whole)]}
    async with served(truth, tmp_path, scripted_sam(known, takes_text=False)) as robot:
        assert (await robot.data("segment", point=SAUCE))["score"] == 0.3
        assert (await robot.data("segment", point=SAUCE, min_score=0.5))["score"] == 0.9
        with pytest.raises(BadInput, match=r"runs SAM 2\.1, which takes no text"):
            await robot.data("segment", prompt="sauce")
        with pytest.raises(BadInput, match="col 0 to 511"):
            await robot.data("segment", point=[5, 600])


async def test_point_shows_and_measures_where_molmo_points(truth, tmp_path):
    known = {"things": [SAUCE, BASKET], "hand": [ON_THE_HAND], "floor": [FLOOR]}
    async with served(truth, tmp_path, molmo=scripted_molmo(known)) as robot:
        reply = await robot.client.call("point", {"prompt": "things"})
        assert (reply.data["point"], reply.data["points"]) == (SAUCE, [SAUCE, BASKET])
        surface = await robot.data("back_project", row=SAUCE[0], col=SAUCE[1])
        assert reply.data["world_xyz"] == surface["world_xyz"]
        rings = magenta(reply.images[0])
        assert rings[rings[:, 1] < 256].mean(axis=0) == approx(SAUCE, abs=1)
        assert rings[rings[:, 1] > 256].mean(axis=0) == approx(BASKET, abs=1)
        nothing = await robot.data("point", prompt="teapot")
        assert (nothing["found"], nothing["answer"]) == (False, "There are none.")
        with pytest.raises(BadInput, match="prompt is empty"):
            await robot.data("point", prompt=" ")

        sauce, basket = [await robot.data("segment", point=pixel) for pixel in (SAUCE, BASKET)]
        assert (await robot.data("segment", prompt="things"))["world_xyz"] == sauce["world_xyz"]
        nearer = await robot.data("locate", prompt="things", near=[0.0, 0.2, 0.0])
        assert nearer["world_xyz"] == basket["world_xyz"]
        assert not (await robot.data("locate", prompt="hand"))["found"]
        assert (await robot.data("locate", prompt="floor"))["world_xyz"][2] == approx(0, abs=0.005)
        with pytest.raises(Refused, match="bare surface"):
            await robot.data("pick", prompt="floor")


async def test_near_chooses_only_among_matches_that_are_about_as_good(truth, masks, tmp_path):
    sauce, basket = masks["bbq_sauce_1"], masks["basket_1"]
    known = {"twin": [(0.9, sauce), (0.85, basket)], "one": [(0.9, sauce), (0.4, basket)]}
    molmo = scripted_molmo({"one": [BASKET]})
    async with served(truth, tmp_path, scripted_sam(known), molmo) as robot:
        near = {"near": [0.0, 0.2, 0.0]}
        assert basket[*(await robot.data("locate", prompt="twin", **near))["point"]]
        assert sauce[*(await robot.data("locate", prompt="one", **near))["point"]]
        assert (await robot.data("locate", prompt="one", locator="molmo"))["point"] == BASKET
        elsewhere = await robot.data("locate", prompt="one", camera="wrist", near=[0.5, 0.5, 0])
        assert not elsewhere["found"]


async def test_a_run_that_picked_by_name_becomes_a_plan_that_needs_no_model(truth, masks, tmp_path):
    sam = scripted_sam({"sauce": [(0.9, masks["bbq_sauce_1"])]})
    async with served(truth, tmp_path / "run", sam, scripted_molmo({"basket": [BASKET]})) as robot:
        basket = await robot.data("point", prompt="basket")
        assert (await robot.result("pick", prompt="sauce"))["holding"]
        assert (await robot.data("place", point=basket["point"], step=0))["terminated"]
    plan, _ = generate_from_run(Run(tmp_path / "run"), tmp_path)
    assert "prompt" not in plan.read_text()


async def test_a_broken_model_fails_the_call_and_leaves_the_robot_free(truth, tmp_path):
    broken = serving({"segment": lambda **_: {"found": True, "mask_png_base64": "?"}})
    async with served(truth, tmp_path, broken) as robot:
        with pytest.raises(Fault, match=r"sam3 service .* reply that cannot be used"):
            await robot.data("pick", prompt="sauce")
        assert (await robot.result("set_gripper", gripper="open"))["reached"]


async def test_the_wrong_server_ends_the_episode_at_its_start(truth, tmp_path):
    async with served(truth, tmp_path, sam=scripted_molmo({})) as robot:
        with pytest.raises(BadInput, match=r"declares .*molmo.* `rpent model sam`"):
            await robot.data("view_env_state")


def rpents_plan(folder, locator, sauce, basket):
    """A plan with RPent's keys. `sauce` and `basket` lead from each anchor to the thing's axis."""

    def move(anchor, offset, z, gripper):
        arguments = {"xyz": [0, 0, z], "gripper": gripper}
        return {"action": "move_to", "arguments": arguments, "anchor": anchor, "offset": offset}

    steps = [move("sauce", sauce, 0.25, -1), move("sauce", sauce, 0.08, -1)]
    steps += [{"action": "set_gripper", "arguments": {"gripper": 1, "steps": 15}}]
    steps += [move("sauce", sauce, 0.3, 1), move("basket", basket, 0.3, 1)]
    steps += [move("basket 2", basket, 0.18, 1), {"action": "release"}]
    about = {"locator": locator, "camera": "wrist", "median_xy": [0, 0]}
    anchors = [about | {"phrase": phrase} for phrase in ("sauce", "basket", "basket 2")]
    return written(folder, steps, anchors)


def written(folder, steps, anchors):
    (folder / "x_anchors.json").write_text(json.dumps({"anchors": anchors}))
    (folder / "x_plan.json").write_text(json.dumps({"plan": steps}))
    return folder / "x_plan.json"


@pytest.mark.parametrize(
    ("locator", "model"),
    [
        ("segment", "sam3"),
        ("molmo", "molmo"),
        pytest.param("molmo", "sam3", marks=pytest.mark.slow),
    ],
)
def test_rpents_plan_follows_its_phrases_to_a_moved_object(truth, tmp_path, locator, model):
    options = load(truth.rpc, "object_swap", 3, 17)
    truth.rpc.call("truth.move_goal_object", [0.13, -0.08])
    masks = truth.masks()
    things = {"sauce": masks["bbq_sauce_1"], "basket": masks["basket_1"]}
    offsets = {"sauce": [0, 0], "basket": [0, 0]}
    if locator == "segment":
        points = RemoteRobot(truth.rpc).capture(["agentview"])["agentview"].points
        sauce, basket = (points[mask, :2] for mask in things.values())
        offsets["sauce"] = ([0.13, -0.08] - np.median(sauce, 0)).tolist()
        offsets["basket"] = ((basket.min(0) + basket.max(0)) / 2 - np.median(basket, 0)).tolist()
    if model == "sam3":
        server = scripted_sam({name: [(0.9, mask)] for name, mask in things.items()})
    else:
        server = scripted_molmo({name: [click_on(mask)] for name, mask in things.items()})
    with server as address:
        options = options.model_copy(update={f"{model}_endpoint": address})
        plan = rpents_plan(tmp_path, locator, **offsets)
        outcome = flash(truth.rpc, options, tmp_path / "run", plan=plan)
    assert outcome.run.success, (outcome.error, motions(outcome))
    assert outcome.run.steps[1]["command"]["xyz"] == approx([0.13, -0.08, 0.25], abs=0.003)


async def test_the_dual_franka_finds_and_picks_by_name_within_its_validity_box(twin_env, tmp_path):
    twin_env.call("test.begin", 1, 0, True)
    frame = RemoteRobot(twin_env).capture(["d455"])["d455"]
    known = {"corner": [frame.project(np.array([-0.1, 0.35, 0]))[0].astype(int)]}
    with scripted_molmo(known) as address:
        options = DualFrankaOptions(task_id=1, molmo_endpoint=address)
        episode = Episode(dual_franka.get_env_spec(), options, tmp_path, env=twin_env)
        async with overseen(episode) as robot:
            seen = (await robot.data("view_height_map", size=2))["objects"]
            bowl = sorted(seen, key=lambda thing: -thing["size"][1])[1]
            known["bowl"] = [bowl["point"]]
            for tool in ("segment", "locate"):
                found = await robot.data(tool, prompt="bowl")
                assert found["world_xyz"] == approx(bowl["world_xyz"], abs=0.004)
                assert found["coordinate_frame"] == "right_base"
            pointed = await robot.data("point", prompt="bowl")
            assert pointed["world_xyz"] == approx(frame.points[*bowl["point"]], abs=0.005)
            with pytest.raises(Refused, match="localization_validity"):
                await robot.data("point", prompt="corner")
            assert (await robot.result("pick", arm="right", prompt="bowl"))["holding"]


def test_flash_on_the_dual_franka_makes_only_the_plans_moves(twin_env, tmp_path, monkeypatch):
    asked = []

    async def await_verdict(self, question):
        asked.append(question)

    monkeypatch.setattr(TranscribedClient, "await_verdict", await_verdict)
    twin_env.call("test.begin", 1, 0, True)
    x, y, z = next(iter(twin_env.call("truth.pieces").values()))["centre"]
    frame = RemoteRobot(twin_env).capture(["d455"])["d455"]
    arguments = {"arm": "right", "xyz": [0, 0, 0.3]}
    steps = [{"action": "move_to", "arguments": arguments, "anchor": "bowl", "offset": [0, 0]}]
    anchors = [{"phrase": "bowl", "locator": "molmo", "median_xy": [0, 0]}]
    flags = PlannerFlags(planner="flash", plan=written(tmp_path, steps, anchors))
    with scripted_molmo({"bowl": [frame.project(np.array([x, y, z]))[0].astype(int)]}) as address:
        options = DualFrankaOptions(task_id=1, molmo_endpoint=address)
        outcome = run_episode(dual_franka, options, flags, tmp_path / "run", env=twin_env)
    assert outcome.run.steps[1]["command"]["xyz"] == approx([x, y, 0.3], abs=0.015)
    assert motions(outcome) == ["move_to"]
    assert len(asked) == 1 and outcome.error is None
