"""RPent's env methods, called on the real env process."""

import numpy as np
import pytest
from pytest import approx

from rpent.errors import BadInput, Refused
from tests.support.libero import DEMO

RISE = [0, 0, 1, 0, 0, 0, -1]


@pytest.fixture
def call(libero_env):
    libero_env.load()
    return libero_env.rpc.call


def test_step_and_reset(call):
    assert call("env.get_env_meta") == DEMO.task_fields()
    first, _ = call("env.reset")
    assert first["main_images"].shape == first["wrist_images"].shape == (256, 256, 3)
    assert first["task_descriptions"] == call("env.get_task_language")
    assert (first["states"].dtype, first["states"].shape) == (np.float32, (8,))
    assert first["states"][3:6] == approx([np.pi, 0, 0], abs=0.15)

    seen, *rest = call("env.step", RISE)
    assert rest == [0.0, False, False, {}] and seen["states"][2] > first["states"][2]
    assert np.array_equal(call("env.cached_image"), seen["main_images"])
    again, _ = call("env.reset")
    assert all(np.array_equal(again[key], first[key]) for key in first)


def test_a_chunk_ends_with_the_episode(libero_env, call):
    libero_env.load(DEMO.model_copy(update={"max_episode_steps": 2}))
    frames, _, terminated, truncated, _ = call("env.chunk_step", [RISE] * 3, return_all_frames=True)
    assert (terminated.tolist(), truncated.tolist()) == ([False] * 3, [False, True, True])
    assert frames[0]["states"][2] < frames[1]["states"][2] == frames[2]["states"][2]
    with pytest.raises(Refused, match="has ended"):
        call("env.step", RISE)


def test_raw_renders_are_upside_down_and_the_policys_are_turned(call):
    frame = call("robot.capture", ["agentview"])["agentview"]
    rgb, buffer = call("env.render_camera", "agentview", 512, 512, depth=True)
    meta = call("env.get_camera_meta", camera_name="agentview", height=512, width=512)
    near, far = meta["depth_near"], meta["depth_far"]
    assert np.array_equal(rgb[::-1], frame["rgb"])
    assert near / (1 - buffer[100, 256] * (1 - near / far)) == approx(
        frame["depth"][411, 256], 1e-3
    )
    assert np.array_equal(meta["intrinsic_K"], frame["intrinsics"])
    small = call("env.render_camera", camera_name="agentview", height=256, width=256)
    assert np.array_equal(small[::-1, ::-1], call("env.cached_image"))


def test_a_large_render_leaves_later_frames_as_they_were(call):
    before = call("robot.capture", ["wrist"])["wrist"]
    assert call("env.render_camera", "robot0_eye_in_hand").shape == (1024, 1024, 3)
    after = call("robot.capture", ["wrist"])["wrist"]
    assert np.abs(after["depth"] - before["depth"]).mean() < 1e-3


def test_bad_calls_change_nothing(call):
    call("robot.act", RISE)
    for method, *arguments in [
        ("env.raw_obs",),
        ("env.step", [0] * 6),
        ("env.step", [np.nan] * 7),
        ("env.chunk_step", [RISE, [np.inf] * 7]),
        ("env.chunk_step", RISE),
        ("env.render_camera", "birdview"),
        ("env.render_camera", "agentview", 10**5, 10**5),
        ("env.load", "libero_nothing", 0, 10, 100),
        ("env.load", DEMO.suite, DEMO.task, -1, 100),
    ]:
        with pytest.raises(BadInput):
            call(method, *arguments)
    assert call("robot.actions") == [RISE]
    assert call("env.get_env_meta") == DEMO.task_fields()
