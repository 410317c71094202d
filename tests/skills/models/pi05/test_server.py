"""`rpent model pi05` on tiny random checkpoints, as its clients see it."""

import json
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial.transform import RigidTransform, Rotation

from robots import dual_franka
from robots.dual_franka.options import DualFrankaOptions
from rpent.episode.episode import Episode
from rpent.errors import BadInput
from rpent.rpc.endpoint import Endpoint
from rpent.rpc.server import RpcServer
from rpent.rpc.service import attach
from skills.models import contract, png
from skills.models.pi05.server import load, parser
from skills.models.policy import RpcPolicy
from tests.support import pi05
from tests.support.careless import strict_lines
from tests.support.libero import DEMO, served
from tests.support.processes import PATIENCE_S
from tests.support.twin import overseen

SEEN = pi05.observation("libero")


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return pi05.openpi_checkpoint(tmp_path_factory.mktemp("libero"))


@pytest.fixture(scope="module")
def libero(checkpoint):
    with pi05.pi05_server(PI05_CHECKPOINT_PATH=str(checkpoint)) as address:
        yield attach("vla", address)


@pytest.fixture(scope="module")
def franka(tmp_path_factory):
    flags = ["--model-path", pi05.rlinf_checkpoint(tmp_path_factory.mktemp("franka"))]
    flags += ["--embodiment", "dual_franka", "--repo-id", "lab/desk", "--transport", "socket"]
    with pi05.pi05_server(*flags) as address:
        yield attach("vla", address)


def predict(server, *observations, method="vla.predict", seed=0):
    horizon = 10 if server.declares["embodiment"] == "libero" else 20
    options = {"mode": "eval", "noise": np.stack([pi05.noise(horizon, seed)] * len(observations))}
    return server.call(method, pi05.batch(*observations), options, timeout_s=PATIENCE_S)


def over_http(server, path, body=None):
    data = None if body is None else json.dumps(body).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        reply = opener.open(f"{server.endpoint}{path}", data, PATIENCE_S)
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        return reply.status, json.load(reply)


def test_the_handshake_fits_one_robot_and_stops_the_other(libero, franka):
    assert libero.call("vla_load") == libero.declares
    assert (libero.declares["horizon"], franka.declares["horizon"]) == (5, 20)
    assert RpcPolicy(libero, contract.LIBERO).infer(SEEN, PATIENCE_S).shape == (1, 5, 7)
    with pytest.raises(BadInput, match="its embodiment is 'dual_franka', not 'libero'"):
        RpcPolicy(franka, contract.LIBERO)


async def test_pi0_pick_starts_the_server_and_moves_liberos_arm(libero_env, checkpoint, tmp_path):
    options = DEMO.model_copy(update={"vla_model_path": str(checkpoint)})
    async with served(libero_env, tmp_path / "run", options) as robot:
        before = (await robot.data("view_env_state"))["state"]["robot0_eef_pos"]
        reply = await robot.data("pi0_pick", prompt=pi05.INSTRUCTION, max_chunks=2)
    result = reply["log"]["result"]
    assert (result["chunks_used"], result["steps_used"], result["success"]) == (2, 10, False)
    assert np.linalg.norm(np.subtract(reply["state"]["robot0_eef_pos"], before)) > 0.001
    assert len(strict_lines(tmp_path / "run/actions.jsonl")) == 10


async def test_vla_right_grasp_moves_both_arms_of_the_twin(twin_env, franka, tmp_path):
    twin_env.call("test.begin", 1, 0, True)
    flags = {"vla_endpoint": str(franka.endpoint), "vla_instruction": pi05.INSTRUCTION}
    options = DualFrankaOptions(task_id=1, **flags)
    episode = Episode(dual_franka.get_env_spec(), options, tmp_path / "run", env=twin_env)
    async with overseen(episode) as robot:
        before = (await robot.data("view_env_state"))["state"]
        reply = await robot.data("vla_right_grasp", max_chunks=1)
    result = reply["log"]["result"]
    assert (result["stop_reason"], result["chunks_used"]) == ("max_chunks", 1)
    assert result["steps_used"] >= 20
    for arm in ("left_arm", "right_arm"):
        moved = np.subtract(reply["state"][arm]["tcp_pose"], before[arm]["tcp_pose"])[:3]
        assert 0.0002 < np.linalg.norm(moved) < 0.04


def test_the_actions_are_those_that_openpi_gave(libero, franka):
    """The figures are from openpi's server, as in test_openpi_parity.py, which checks them too."""
    for server in (libero, franka):
        name = server.declares["embodiment"]
        actions = predict(server, pi05.observation(name, size=(480, 640)))
        assert actions.dtype == np.float32
        np.testing.assert_allclose(actions[0, -1], pi05.LAST_ACTION_FROM_OPENPI[name], atol=1e-4)


def test_each_item_of_a_batch_depends_on_its_own_images_words_and_noise(libero):
    swapped = SEEN | {"main_images": SEEN["wrist_images"], "wrist_images": SEEN["main_images"]}
    first, *others = predict(libero, SEEN, swapped, SEEN | {"task_descriptions": "open it"})
    np.testing.assert_allclose(predict(libero, SEEN, method="vla_infer")[0], first, atol=1e-5)
    for other in (*others, predict(libero, SEEN, seed=1)[0]):
        assert np.abs(other - first).max() > 1e-4
    assert libero.call("vla_reset") == libero.call("vla.reset") == {"ok": True}


def test_the_frankas_actions_move_with_each_hand(franka):
    def poses(values):
        x, y = values[..., 3:6], values[..., 6:9]
        rotation = Rotation.from_matrix(np.stack([x, y, np.cross(x, y)], axis=-1))
        return RigidTransform.from_components(values[..., :3], rotation)

    here = pi05.observation("dual_franka")
    there = here | {"states": pi05.observation("dual_franka", seed=1)["states"]}
    chunks = predict(franka, here, there)
    for state, action in ((2, 0), (11, 10)):
        one, other = (
            (poses(seen["states"][state:]).inv() * poses(chunk[:, action:])).as_matrix()
            for seen, chunk in zip((here, there), chunks, strict=True)
        )
        np.testing.assert_allclose(one, other, atol=1e-5)
        assert 0.005 < np.abs(one - np.eye(4)).max() < 0.1
    with pytest.raises(BadInput, match="where two columns of a rotation belong"):
        predict(franka, here | {"states": np.zeros(20)})


def test_rpents_older_formats(libero, franka):
    def block(image):
        return {"format": "png", "data": png.encode(image)}

    images = {"main": block(SEEN["main_images"]), "wrist": block(SEEN["wrist_images"])}
    body = {"instruction": "lift it", "images": images, "state": [[0.0] * 8], "mode": "eval"}
    status, posted = over_http(libero, "/predict", body)
    assert status == 200
    for reply in (posted, libero.call("predict", *body.values(), timeout_s=PATIENCE_S)):
        assert (reply["shape"], reply["dtype"]) == ([1, 5, 7], "float32")
        assert np.isfinite(reply["actions"]).all() and np.shape(reply["actions"]) == (1, 5, 7)
    assert over_http(libero, "/healthz")[1]["status"] == "ok"
    status, reply = over_http(libero, "/predict", body | {"images": {"main": {"data": "AAAA"}}})
    assert status == 400 and "images.main.data is not a PNG" in reply["error"]

    images = {"main": images["main"], "extra": [images["wrist"]] * 2}
    state = pi05.observation("dual_franka")["states"][None]
    assert franka.call("predict", "lift it", images, state)["shape"] == [1, 20, 20]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"states": np.zeros((1, 7))}, {}, r"shape \[1, 7\]. This policy takes \[1, 8\]"),
        ({"states": np.full((1, 8), np.nan)}, {}, "states holds NaN"),
        ({"wrist_images": None}, {}, r"wrist_images is None. .* \[1, any, any, 3\]"),
        ({"main_images": np.zeros((1, 3, 64, 64), "u1")}, {}, "main_images has the shape"),
        ({"main_images": np.zeros((1, 64, 64, 3))}, {}, "holds float64. Give uint8"),
        ({"task_descriptions": "lift"}, {}, "a list with one instruction for each"),
        ({"task_descriptions": [" "]}, {}, "Say in words what to do"),
        ({"task_descriptions": ["z" * 300]}, {}, "302 tokens long, and Pi0.5 reads 200"),
        ({}, {"mode": "train"}, "Unknown mode 'train'"),
        ({}, {"nois": 1}, "Did you mean 'noise'"),
        ({}, {"noise": np.zeros((1, 5, 7))}, r"takes \[1, 10, 32\]"),
    ],
)
def test_a_bad_request_is_refused(libero, change, options, message):
    with pytest.raises(BadInput, match=message):
        libero.call("vla.predict", pi05.batch(SEEN) | change, options=options)


def test_health_is_answered_in_the_middle_of_inference(checkpoint):
    from torch.nn.modules.module import register_module_forward_pre_hook

    inferring, resume = threading.Event(), threading.Event()

    def hold(module, inputs):
        inferring.set()
        resume.wait(PATIENCE_S)

    backend = load(parser().parse_args(["--model-path", str(checkpoint)]))
    anywhere = Endpoint("http", "127.0.0.1", 0)
    server = RpcServer(backend.methods, anywhere, None, backend.immediate, backend.declares)
    with ThreadPoolExecutor(2) as threads, register_module_forward_pre_hook(hold):
        threads.submit(server.run)
        try:
            client = attach("vla", str(server.endpoint))
            chunk = threads.submit(predict, client, SEEN)
            assert inferring.wait(PATIENCE_S)
            assert client.handshake()["declares"]["embodiment"] == "libero"
            assert not chunk.done()
        finally:
            resume.set()
            server.stop()
        assert chunk.result().shape == (1, 5, 7)
