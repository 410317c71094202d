"""The env process against the simulator's own truth, read from a twin in this process."""

import contextlib
import json
import math
import subprocess
import sys

import numpy as np
import pytest

from robots._shared.simulation.graphics import select_backend
from robots.libero.env_server import LiberoEnv
from robots.libero.names import CAMERAS
from robots.libero.options import LiberoOptions
from robots.libero.tasks import task_files
from rpent.errors import Fault
from rpent.records.run import Run
from rpent.rpc.service import Service
from tests.support.libero import DEMO, SAUCE, served


@pytest.fixture(scope="module")
def twin():
    select_backend()
    with contextlib.closing(LiberoEnv()) as env:
        yield env


def replayed(twin, actions):
    twin.load(**DEMO.task_fields())
    for action in actions:
        twin.robot.act(np.array(action))
    return twin.robot.scene


@contextlib.contextmanager
def stock_libero(options):
    """A new env, set up as the benchmark's own evaluation does it."""
    from libero.libero.envs import OffScreenRenderEnv

    files = task_files(options.suite, options.task)
    env = OffScreenRenderEnv(bddl_file_name=files.bddl, use_camera_obs=False)
    with contextlib.closing(env):
        env.seed(options.seed)
        env.reset()
        env.set_init_state(files.initial_states[options.seed])
        for _ in range(15):
            env.step([0, 0, 0, 0, 0, 0, -1])
        yield env


def drawn_point(scene, camera, row, col):
    """Where the ray through a pixel first meets what is drawn, and which geom that is."""
    import mujoco

    view, fov = scene.data.camera(camera), math.radians(scene.model.camera(camera).fovy[0])
    right, up = (np.array([col + 0.5, 511.5 - row]) / 256 - 1) * math.tan(fov / 2)
    ray = view.xmat.reshape(3, 3) @ [right, up, -1]
    ray /= np.linalg.norm(ray)
    # The ray begins at the near plane, before which nothing is drawn.
    start = view.xpos + ray * scene.model.vis.map.znear * scene.model.stat.extent
    groups, geom = np.array([0, 1, 1, 0, 0, 0], np.uint8), np.zeros(1, np.int32)
    distance = mujoco.mj_ray(scene.model, scene.data, start, ray, groups, 1, -1, geom)
    return start + distance * ray, int(geom[0])


async def test_back_project_is_within_5_mm_on_both_cameras(libero_env, twin, tmp_path):
    tilted = {"xyz": [-0.05, -0.1, 0.25], "target_yaw": 0.7, "target_pitch": 0.3}
    async with served(libero_env, tmp_path) as robot:
        for move in (None, tilted):
            if move:
                assert (await robot.result("move_pose", **move))["reached"]
            scene = replayed(twin, libero_env.rpc.call("robot.actions"))
            for name, camera in CAMERAS.items():
                errors, geoms = [], set()
                for row, col in np.mgrid[20:512:40, 20:512:40].reshape(2, -1).T.tolist():
                    truth, geom = drawn_point(scene, camera, row, col)
                    around = [(row + dr, col + dc) for dr in (-1, 1) for dc in (-1, 1)]
                    near = np.array([drawn_point(scene, camera, *at)[0] for at in around])
                    # A pixel that spans an edge or a far floor shows no single point.
                    if geom < 0 or np.linalg.norm(near - truth, axis=1).max() > 0.015:
                        continue
                    seen = await robot.data("back_project", row=row, col=col, camera=name)
                    errors.append(np.linalg.norm(seen["world_xyz"] - truth))
                    geoms.add(geom)
                assert len(errors) > 80 and len(geoms) >= 3
                assert max(errors) < 0.005


async def test_fast_stepping_matches_stock_libero_through_a_grasp(libero_env, twin, tmp_path):
    async with served(libero_env, tmp_path) as robot:
        assert (await robot.result("pick", point=SAUCE))["holding"]
        await robot.data("rotate_wrist", delta_yaw=0.5)
        await robot.data("release")
    actions = libero_env.rpc.call("robot.actions")
    scene, heights, gaps = replayed(twin, []), [], []
    assert scene.fast
    with stock_libero(DEMO) as stock:
        for action in actions:
            observed = stock.step(action)[0]
            state = twin.robot.act(np.array(action))
            gaps.append(np.abs(stock.get_sim_state() - scene.env.get_sim_state()).max())
            heights.append(observed["bbq_sauce_1_pos"][2])
    assert max(gaps) == 0
    assert max(heights) > heights[0] + 0.05
    assert state.shown == libero_env.rpc.call("robot.state")["shown"]
    assert state.shown["robot0_eef_pos"] == pytest.approx(observed["robot0_eef_pos"], abs=1e-3)


def pictures(env):
    return [env.sim.render(256, 256, camera_name=c, depth=True) for c in CAMERAS.values()]


def stock_pictures(options):
    with stock_libero(options) as stock:
        return pictures(stock)


def test_scenes_that_share_meshes_and_textures_render_as_stock_libero_does(twin):
    # One has an sRGB texture, the other cubes and a mirror.
    tasks = DEMO, LiberoOptions(suite="libero_goal_task", task=1, seed=12)
    expected = [stock_pictures(options) for options in tasks]
    for index in (0, 1, 0):
        twin.load(**tasks[index].task_fields())
        np.testing.assert_equal(pictures(twin.robot.scene.env), expected[index])


def test_a_damaged_texture_is_named(twin, tmp_path):
    from robots.libero.model_cache import TextureFile
    from robots.libero.rendering import upload_textures

    (path := tmp_path / "wood.png").write_bytes(b"\x89PNG")
    with pytest.raises(Fault, match=r"wood\.png is missing or damaged"):
        upload_textures({"wood": TextureFile(path, cube=False)})


@pytest.mark.slow
def test_a_cached_scene_renders_as_stock_libero_does(twin):
    expected = stock_pictures(DEMO)
    # The first fills the cache if need be, and the second reads it.
    for _ in range(2):
        with contextlib.closing(LiberoEnv()) as launched:
            np.testing.assert_equal(pictures(replayed(launched, []).env), expected)


@pytest.mark.slow
def test_every_kind_of_scene_renders_as_stock_libero_does_while_uploads_come_and_go(twin):
    tasks = [("libero_90", number) for number in range(0, 90, 4)]
    tasks += [(f"libero_{family}_object", 2) for family in ("spatial", "object", "goal", "10")]
    for suite, task in tasks:
        options = LiberoOptions(suite=suite, task=task, seed=10)
        expected = stock_pictures(options)
        twin.load(**options.task_fields())
        np.testing.assert_equal(pictures(twin.robot.scene.env), expected, f"{suite} {task}")


@pytest.mark.slow
def test_the_stock_stepping_flag_gives_the_same_episode(twin, tmp_path):
    actions = np.random.default_rng(0).uniform(-1, 1, (20, 7))
    flags = DEMO.model_copy(update={"stock_stepping": True}).env_flags()
    service = Service("env", "robots.libero.env_server", flags, tmp_path / "env.log")
    try:
        env = service.connect()
        assert env.call("robot.info")["versions"]["stepping"] == "stock"
        shown = [env.call("robot.act", action)["shown"] for action in actions][-1]
    finally:
        service.stop()
    replayed(twin, actions)
    for key, value in twin.robot.state().shown.items():
        assert shown[key] == pytest.approx(value, abs=1e-6)


def test_a_seed_gives_the_stock_scene_however_the_env_was_used(twin):
    options = LiberoOptions(suite="libero_goal_task", task=1, seed=12)

    def scene_of(seed):
        twin.load(**options.task_fields() | {"seed": seed})
        scene = twin.robot.scene
        found = scene.env.get_sim_state(), scene.model.body_pos.copy()
        for _ in range(10):
            twin.robot.act(np.array([1, 1, -1, 0, 0, 1, 1.0]))
        return found

    first, other, again = scene_of(12), scene_of(13), scene_of(12)
    assert twin.robot.info().task_language.lower() == "put the plate on the stove"
    with stock_libero(options) as stock:
        expected = stock.get_sim_state(), stock.sim.model.body_pos.copy()
    for part in (0, 1):
        assert np.array_equal(first[part], again[part])
        assert not np.array_equal(first[part], other[part])
        assert first[part] == pytest.approx(expected[part], abs=1e-6)


def test_an_arm_whose_stored_pose_is_not_the_reset_pose_starts_as_in_stock_libero(twin):
    options = LiberoOptions(suite="libero_spatial", task=2, seed=10)
    twin.load(**options.load_fields())
    ours = twin.robot.scene.env.get_sim_state()
    with stock_libero(options) as stock:
        assert ours == pytest.approx(stock.get_sim_state(), abs=1e-9)


def test_a_run_from_before_the_start_flag_is_replayed_from_where_it_began(twin, tmp_path):
    header = {"format_version": 1, "tag": "spatial_t2_s10", "robot": "libero", "task": {}}
    header["options"] = {"suite": "libero_spatial", "task": 2, "seed": 10}
    (tmp_path / "run.json").write_text(json.dumps(header))
    twin.load(**Run(tmp_path).options(LiberoOptions).load_fields())
    began = twin.robot.state().shown["robot0_eef_pos"]
    assert began == pytest.approx([-0.2062695, -0.01913557, 1.17804415], abs=1e-7)


def test_an_unlisted_suite_loads_and_an_unchecked_version_steps_as_stock(twin, monkeypatch):
    versions = {"robosuite": "1.4.0", "mujoco": "3.17.0"}
    for module in ("scene", "robot"):
        monkeypatch.setattr(f"robots.libero.{module}.simulator_versions", lambda: versions)
    twin.load("libero_object_temp_x0.1", 3, 10, 100)
    info, start = twin.robot.info(), twin.robot.state().shown["robot0_eef_pos"]
    assert "libero_object_temp_x0.1" in twin.robot.scene.files.bddl
    assert "bbq sauce" in info.task_language
    assert info.versions["stepping"] == "stock" and "not comparable" in info.warnings[0]
    assert twin.robot.act(np.array([0, 0, 1.0, 0, 0, 0, 0])).shown["robot0_eef_pos"][2] > start[2]
    twin.close()


def test_an_env_process_without_libero_says_how_to_install_it():
    program = "import sys, robots.libero.env_server as e; sys.modules['libero'] = None; e.main()"
    done = subprocess.run(
        [sys.executable, "-c", program, *DEMO.env_flags()], capture_output=True, text=True
    )
    assert done.returncode == 2 and "needs the libero extra" in done.stderr
