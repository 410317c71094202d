"""The SAM and Molmo servers on real checkpoints, from their commands to the real simulator."""

import importlib.util
import json
import shutil
import subprocess

import numpy as np
import pytest
from pytest import approx

from benchmarks import outlines
from rpent.errors import BadInput
from skills.models import png
from tests.support import tiny_vision
from tests.support.libero import DEMO, SAUCE, served
from tests.support.processes import ROOT, environment, rpent, started

WITH_TORCHVISION = ROOT / ".venvs/models/bin/python"
needs_torchvision = pytest.mark.skipif(
    not WITH_TORCHVISION.exists(), reason="needs torchvision: run `make models`"
)


@pytest.fixture(scope="module")
def tiny_sam3(tmp_path_factory):
    folder = tmp_path_factory.mktemp("小 sam3")
    tiny_vision.sam3(folder)
    return folder


@pytest.fixture(scope="module")
def sam2():
    from huggingface_hub import hf_hub_download

    try:
        for name in ("config.json", "model.safetensors"):
            hf_hub_download(outlines.SAM2, name)
    except Exception as error:  # noqa: BLE001 - the hub and its HTTP client raise many kinds
        pytest.skip(f"cannot download {outlines.SAM2}: {error}")
    return outlines.SAM2


def address_of(server):
    ready = json.loads(server.stdout.readline() or "{}")
    assert ready.get("event") == "transport_ready", (ready, server.stderr.read())
    return f"{ready['kind']}://{ready['host']}:{ready['port']}"


async def test_a_tiny_sam_3_serves_text_and_points_to_the_tool(libero_env, tiny_sam3, tmp_path):
    from skills.models.sam_model import Sam

    # RPent's variable names this file, which lies beside the ones that transformers reads.
    (tiny_sam3 / "sam3.pt").touch()
    with started("model", "sam", SAM3_CHECKPOINT_PATH=str(tiny_sam3 / "sam3.pt")) as server:
        options = DEMO.model_copy(update={"sam3_endpoint": address_of(server)})
        async with served(libero_env, tmp_path, options) as robot:
            asked = [{"prompt": "sauce"}, {"prompt": "basket"}, {"point": SAUCE}]
            replies = [await robot.data("segment", min_score=0, **each) for each in asked]
            with pytest.raises(BadInput, match="has 42 tokens, and SAM 3 takes 32"):
                await robot.data("segment", prompt="x" * 40)
            image = png.encode(robot.episode.observations.frame("agentview").rgb)
    model, size = Sam(str(tiny_sam3)), (512, 512)
    direct = [model.of_text(image, size, "sauce"), model.of_text(image, size, "basket")]
    direct.append(model.at_point(image, size, *SAUCE))
    scores = [next(score for score, mask in each if mask.any()) for each in direct]
    assert [reply["score"] for reply in replies] == approx(scores, abs=1e-4)
    assert all(reply["found"] for reply in replies) and abs(scores[0] - scores[1]) > 1e-3


def test_a_phrase_is_detected_as_by_metas_own_code(tiny_sam3, monkeypatch):
    import torch
    import transformers

    from skills.models.sam_model import Sam
    from tests.support.sam_parity import as_meta_detects, check

    image = png.encode(np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8))
    sam, model = Sam(str(tiny_sam3)), transformers.Sam3Model.from_pretrained(tiny_sam3)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_sam3)
    inputs = dict(tokenizer("mug", padding="max_length", max_length=32, return_tensors="pt"))
    inputs["pixel_values"] = sam.pixel_values(image)
    # Encoding a box needs torchvision, and this one is padding, which nothing attends to.
    monkeypatch.setattr(
        model.geometry_encoder, "_encode_boxes", lambda _, mask, *__: (torch.ones(1, 1, 32), mask)
    )
    ours = sam.of_text(image, (240, 320), "mug")
    check(ours, *as_meta_detects(model, inputs, (240, 320)))
    plain = model(**inputs)
    without = (plain.pred_logits.sigmoid() * plain.presence_logits.sigmoid()).max().item()
    assert abs(ours[0][0] - without) > 1e-3


def test_sam_3_fills_the_small_holes_of_a_clicked_mask(tiny_sam3):
    import torch

    from skills.models.sam_model import Sam

    logits = torch.full((1, 1, 1, 288, 288), -5.0)
    logits[..., 20:200, 20:200] = 5
    logits[..., 40:56, 40:56] = logits[..., 100:117, 100:116] = -5
    sam = Sam(str(tiny_sam3))
    answer = {"pred_masks": logits, "iou_scores": torch.ones(1, 1, 1)}
    sam._tracker.register_forward_hook(lambda _, __, output: type(output)(**answer))
    [(_, mask)] = sam.at_point(png.encode(np.zeros((288, 288, 3), np.uint8)), (288, 288), 30, 30)
    assert mask[48, 48] and not mask[108, 108] and mask.sum() == 180 * 180 - 17 * 16


def test_a_checkpoint_that_is_not_whole_or_not_sam_is_refused(tiny_sam3, tmp_path):
    import torch
    from safetensors.torch import load_file, save_file

    from skills.models.sam_model import Sam

    with pytest.raises(BadInput, match="no checkpoint at"):
        Sam(str(tmp_path / "missing"))
    with pytest.raises(BadInput, match=r"has no config\.json"):
        Sam(str(tmp_path))
    (tmp_path / "config.json").write_text('{"model_type": "molmo2"}')
    with pytest.raises(BadInput, match=r"Unknown model_type 'molmo2'.*sam3_video"):
        Sam(str(tmp_path))
    shutil.copy(tiny_sam3 / "config.json", tmp_path)
    weights = load_file(tiny_sam3 / "model.safetensors")
    torch.save(weights, tmp_path / "pytorch_model.bin")
    with pytest.raises(BadInput, match=r"Cannot load .*model\.safetensors"):
        Sam(str(tmp_path))
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(BadInput, match="tokenizer"):
        Sam(str(tmp_path))
    del weights["tracker_model.no_memory_embedding"]
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(BadInput, match=r"lacks 1 weights .* no_memory_embedding"):
        Sam(str(tmp_path))


async def test_sam_2_with_real_weights_tells_apart_what_depth_cannot(truth, sam2, tmp_path):
    """In this scene the box of cookies touches the cabinet."""
    options = DEMO.model_copy(
        update={"suite": "libero_spatial_swap", "task": 1, "sam3_model_path": sam2}
    )
    async with served(truth, tmp_path, options) as robot:
        cookies = truth.masks()["cookies_1"]
        found = await robot.data("segment", point=outlines.click_on(cookies))
        measured = robot.episode.models.use(
            "sam3", lambda sam: dict(outlines.overlaps(truth.rpc, sam))
        )
    pixels = np.argwhere(cookies)[:, ::-1]
    assert found["box"] == approx([*pixels.min(axis=0), *pixels.max(axis=0)], abs=3)
    assert measured["cookies_1"][0] < 0.5
    assert len(measured) == 5 and all(both > 0.85 for _, _, both in measured.values()), measured


def test_molmo_without_torchvision_names_the_extra():
    if importlib.util.find_spec("torchvision"):
        pytest.skip("torchvision is installed")
    done = rpent("model", "molmo")
    assert done.returncode == 2 and "needs the models extra. Run: " in done.stderr


@pytest.mark.slow
@needs_torchvision
async def test_a_tiny_molmo_points_and_the_arm_picks_there(libero_env, tmp_path):
    make = [WITH_TORCHVISION, tiny_vision.__file__, "molmo", tmp_path / "molmo"]
    subprocess.run(make, check=True)
    flags = {"molmo_model_path": str(tmp_path / "molmo"), "molmo_python": str(WITH_TORCHVISION)}
    async with served(libero_env, tmp_path / "run", DEMO.model_copy(update=flags)) as robot:
        pointed = await robot.data("point", prompt="sauce")
        assert (pointed["answer"], pointed["point"]) == (tiny_vision.ANSWER, SAUCE)
        assert (await robot.result("pick", prompt="sauce"))["holding"]


@pytest.mark.slow
@needs_torchvision
@pytest.mark.parametrize("checkpoint", ["tiny_sam3", "sam2"])
def test_our_masks_are_those_of_transformers_own_processors(checkpoint, request):
    source = request.getfixturevalue(checkpoint)
    command = [WITH_TORCHVISION, "-m", "tests.support.sam_parity", source]
    subprocess.run(command, check=True, env=environment(), cwd=ROOT)
