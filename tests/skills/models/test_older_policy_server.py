"""A policy server with no handshake that knows only `predict`, as RPent's at 8c318fb."""

import numpy as np
import pytest

from rpent.errors import BadInput, Fault
from rpent.rpc.service import attach
from skills.models import png
from skills.models.contract import DUAL_FRANKA, LIBERO
from skills.models.policy import RpcPolicy
from tests.support.scripted_vision import serving

MAIN, WRIST = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 3), np.uint8)
SEEN = {"main_images": MAIN, "states": np.arange(8, dtype=np.float32), "task_descriptions": "lift"}
CHUNK = [[0, 0, 0.5, 0, 0, 0, -1]] * 5


def older_server(asked):
    def newer(*_):
        asked.append("vla.predict")
        raise ValueError("unknown RPC method: 'vla.predict'")

    def predict(instruction, images, state, mode):
        asked.append((instruction, images, state, mode))
        return {"actions": [CHUNK], "shape": [1, 5, 7], "dtype": "float32"}

    return serving({"vla.predict": newer, "predict": predict})


def test_it_gets_the_observation_in_its_own_form_and_is_probed_once():
    with older_server(asked := []) as address:
        policy = RpcPolicy(attach("vla", address), LIBERO)
        for _ in range(2):
            assert LIBERO.chunk(policy.infer(SEEN | {"wrist_images": WRIST}, 60)).tolist() == CHUNK
    probe, (instruction, images, state, mode), again = asked
    assert (probe, again) == ("vla.predict", asked[1])
    assert (instruction, state, mode) == ("lift", [list(range(8))], "eval")
    assert {name: image["format"] for name, image in images.items()} == {
        "main": "png",
        "wrist": "png",
    }
    assert (png.decode(images["main"]["data"], "main") == MAIN).all()
    assert (png.decode(images["wrist"]["data"], "wrist") == WRIST).all()


def test_a_libero_policy_cannot_drive_the_dual_franka():
    with older_server(asked := []) as address:
        policy = RpcPolicy(attach("vla", address), DUAL_FRANKA)
        reply = policy.infer(SEEN | {"extra_view_images": np.stack([MAIN, WRIST])}, 60)
    assert len(asked[1][1]["extra"]) == 2
    with pytest.raises(Fault, match="Check the server's embodiment"):
        DUAL_FRANKA.chunk(reply)


def test_another_failure_is_not_taken_for_an_older_server():
    def fail(*_):
        raise RuntimeError("CUDA out of memory")

    with (
        serving({"vla.predict": fail, "predict": lambda **_: CHUNK}) as address,
        pytest.raises(Fault, match="out of memory"),
    ):
        RpcPolicy(attach("vla", address), LIBERO).infer(SEEN, 60)


def test_a_server_that_is_no_policy_is_named():
    with serving({"segment": dict}) as address, pytest.raises(BadInput, match="--vla-endpoint"):
        RpcPolicy(attach("vla", address), LIBERO).infer(SEEN, 60)
