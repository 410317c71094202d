"""What a checkpoint may look like, and what is said when it is wrong."""

import json
import os
import pickle
import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

from rpent.errors import BadInput
from skills.models.pi05.server import load, parser
from tests.support import pi05
from tests.support.processes import rpent

LAYER = f"{pi05.EXPERT}.model.layers.3."
VARIABLES = ("PI05_CHECKPOINT_PATH", "PI05_NORM_STATS_PATH", "DUAL_FRANKA_REPO_ID")


@pytest.fixture(autouse=True)
def no_settings(monkeypatch, tmp_path):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("OPENPI_DATA_HOME", str(tmp_path / "openpi"))


@pytest.fixture
def folder(tmp_path):
    return pi05.openpi_checkpoint(tmp_path / "checkpoint")


def loaded(folder, *flags):
    return load(parser().parse_args(["--model-path", str(folder), *map(str, flags)]))


def actions(folder, *flags, embodiment="libero"):
    backend = loaded(folder, "--embodiment", embodiment, *flags)
    robot, horizon = ("libero", 10) if embodiment == "libero" else ("dual_franka", 20)
    options = {"noise": pi05.noise(horizon)[None]}
    return backend.methods["vla.predict"](pi05.batch(pi05.observation(robot)), options)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return actions(pi05.openpi_checkpoint(tmp_path_factory.mktemp("expected")))


def test_rlinfs_layouts_give_the_same_actions_as_openpis(tmp_path, expected):
    folder = pi05.rlinf_checkpoint(tmp_path / "global_step_9", "libero")
    save_file({"stale": np.zeros(1)}, folder / "model.safetensors")
    np.testing.assert_allclose(actions(folder), expected, atol=1e-5)
    (folder / "actor/model_state_dict").rename(folder / "model_state_dict")
    np.testing.assert_allclose(actions(folder), expected, atol=1e-5)


def test_shards_with_the_other_tied_weight_and_parts_kept_elsewhere(folder, tmp_path, expected):
    weights = pi05.weights()
    head = weights.pop(f"{pi05.PALIGEMMA}.lm_head.weight")
    embedding = {f"{pi05.PALIGEMMA}.model.language_model.embed_tokens.weight": head}
    (folder / "model.safetensors").unlink()
    save_file(weights, folder / "model-1-of-2.safetensors")
    save_file(embedding, folder / "model-2-of-2.safetensors")
    (folder / "._model-1-of-2.safetensors").write_text("left by macOS")
    (folder / "paligemma_tokenizer.model").unlink()
    pi05.write_tokenizer(tmp_path / "openpi/big_vision/paligemma_tokenizer.model")
    statistics = (folder / "assets/physical-intelligence/libero").rename(tmp_path / "statistics")
    np.testing.assert_allclose(
        actions(folder, "--norm-stats-path", statistics), expected, atol=1e-5
    )


def test_bfloat16_stays_near_and_more_denoising_differs(folder, expected):
    assert 0 < np.abs(actions(folder, "--dtype", "bfloat16") - expected).max() < 0.03
    assert np.abs(actions(folder, "--denoising-steps", 10) - expected).max() > 0.03


def test_a_hub_id_is_read_from_the_hubs_cache(folder, tmp_path):
    repository, commit = tmp_path / "hub/models--lab--tiny", "0" * 40
    shutil.copytree(folder, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    done = rpent(
        "model", "pi05", "--embodiment", "dual_franka", PI05_CHECKPOINT_PATH="lab/tiny", **offline
    )
    assert done.returncode == 2
    assert f"snapshots/{commit}/assets" in done.stderr
    assert "actions of 7 values, but dual_franka takes 20" in done.stderr
    done = rpent("model", "pi05", "--model-path", "lab/absent", **offline)
    assert done.returncode == 2 and "lab/absent is no folder, and the hub" in done.stderr


def test_the_repo_id_chooses_the_statistics(folder, monkeypatch, expected):
    pi05.write_statistics(folder / "lab/desk", "dual_franka")
    np.testing.assert_allclose(actions(folder), expected, atol=1e-5)
    franka = ["--embodiment", "dual_franka"]
    with pytest.raises(BadInput, match=r"statistics for .*lab/desk. Choose one with --repo-id"):
        loaded(folder, *franka)
    with pytest.raises(BadInput, match="Did you mean 'lab/desk'"):
        loaded(folder, *franka, "--repo-id", "lab/dsk")
    with pytest.raises(BadInput, match="actions of 20 values, but libero takes 7"):
        loaded(folder, "--repo-id", "lab/desk")
    monkeypatch.setenv("DUAL_FRANKA_REPO_ID", "lab/desk")
    assert actions(folder, embodiment="pi05_dualfranka_tcp_rot6d").shape == (1, 20, 20)


@pytest.mark.parametrize(
    ("drop", "add", "message"),
    [
        (f"{LAYER}mlp.up", {}, "1 missing weights, such as .*layers.3.mlp.up_proj"),
        (LAYER, {}, "11 missing weights"),
        ("action_out_proj.weight", {}, "it lacks action_out_proj.weight"),
        ("time_mlp", {"state_proj.weight": (64, 32)}, "4 missing .*; 1 unknown .*state_proj"),
        ("none", {f"{LAYER}mlp.up_proj.lora_a": (4, 64)}, "1 unknown weights, such as .*lora_a"),
        ("none", {f"{LAYER}mlp.up_proj.weight": (3, 64)}, "1 wrongly shaped .*layers.3.mlp"),
    ],
)
def test_weights_must_all_fit(folder, drop, add, message):
    weights = {name: one for name, one in pi05.weights().items() if not name.startswith(drop)}
    weights |= {name: np.zeros(shape, "f4") for name, shape in add.items()}
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(BadInput, match=message):
        loaded(folder)


def test_a_pickle_that_holds_code_is_refused_unrun(tmp_path):
    import torch

    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    folder = pi05.rlinf_checkpoint(tmp_path / "checkpoint", "libero")
    path = folder / "actor/model_state_dict/full_weights.pt"
    torch.save({"weight": MakesAFolder()}, path)
    with pytest.raises(BadInput, match="could run code"):
        loaded(folder)
    path.write_bytes(pickle.dumps(MakesAFolder(), protocol=2))
    with pytest.raises(BadInput, match="could run code"):
        loaded(folder)
    assert not (tmp_path / "ran").exists()
    torch.save({"model": {"weight": torch.ones(1)}, "step": 3}, path)
    with pytest.raises(BadInput, match="does not map names to tensors"):
        loaded(folder)


@pytest.mark.parametrize("make", [pi05.openpi_checkpoint, pi05.rlinf_checkpoint])
def test_a_broken_download_is_named(make, tmp_path):
    folder = make(tmp_path, "libero")
    (path,) = [*folder.glob("*.safetensors"), *folder.rglob("*.pt")]
    for content in (path.read_bytes()[:9000], b"", b"version https://git-lfs.github.com/spec/v1\n"):
        path.write_bytes(content)
        with pytest.raises(BadInput, match=f"{path.name}.* Download it again"):
            loaded(folder)


def test_missing_parts_are_named_with_the_next_step(folder):
    def refused(message, where=folder, *flags):
        with pytest.raises(BadInput, match=message):
            loaded(where, *flags)

    refused("Give --model-path, or set PI05_CHECKPOINT_PATH", "")
    refused("There is no checkpoint at", folder / "absent")
    refused("is a file. Give the checkpoint's folder", folder / "model.safetensors")
    refused("Did you mean 'dual_franka'", folder, "--embodiment", "dual-franka")
    shutil.copy(folder / "model.safetensors", folder / "older.safetensors")
    refused("older.safetensors repeats the weights")
    (folder / "older.safetensors").unlink()
    tokenizer = folder / "paligemma_tokenizer.model"
    pi05.write_tokenizer(tokenizer, 310)
    refused("has 310 tokens, but the checkpoint has 300")
    tokenizer.write_text("<html>")
    refused("is not a SentencePiece model")
    tokenizer.unlink()
    refused("Run: curl .* -o .*/openpi/big_vision/paligemma_tokenizer.model")
    shutil.rmtree(folder / "assets")
    refused("has no norm_stats.json. Copy .* to .*physical-intelligence/libero")
    (folder / "model.safetensors").unlink()
    refused("has no weights")
    (folder / "params").mkdir()
    refused("is a JAX checkpoint")


@pytest.mark.parametrize(
    "ranges",
    [
        {"mean": [0] * 7, "std": [1] * 7},
        {"q01": None, "q99": None},
        {"q01": [-1] * 6, "q99": [1] * 7},
        {"q01": [1] * 7, "q99": [-1] * 7},
        {"q01": [float("nan")] * 7, "q99": [1] * 7},
        [1, 2],
    ],
)
def test_unusable_statistics_are_refused(folder, ranges):
    path = next(folder.rglob("norm_stats.json"))
    path.write_text(json.dumps({"norm_stats": {"actions": ranges}}))
    with pytest.raises(BadInput, match=r"norm_stats.json must be JSON with two lists"):
        loaded(folder)
