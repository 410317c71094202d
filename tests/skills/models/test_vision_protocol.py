"""What crosses the wire to and from the SAM and Molmo servers. The models are scripted."""

import base64
import io
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from rpent.errors import BadInput, Fault
from rpent.rpc.service import attach
from skills.models import molmo_server, png
from skills.models.molmo import MolmoClient
from skills.models.sam import SamClient
from tests.support.scripted_vision import scripted_molmo, scripted_sam, serving

RGB = np.zeros((20, 40, 3), np.uint8)
IMAGE = png.encode(RGB)
MASK = np.zeros((20, 40), bool)
MASK[2:5, 10:30] = True


@pytest.fixture(scope="module")
def sam():
    known = {"mug": [(0.7, MASK), (0.1, ~MASK)], "click": [(0.9, MASK & False)]}
    with scripted_sam(known) as address:
        yield attach("sam3", address)


@pytest.mark.parametrize("method", ["segment", "sam3.segment"])
def test_sam_answers_rpents_request_under_either_name(sam, method):
    reply = sam.call(method, image_base64=IMAGE, text_prompt=" mug ", min_score=0.2)
    mask = Image.open(io.BytesIO(base64.b64decode(reply.pop("mask_png_base64"))))
    assert (np.asarray(mask) == 255 * MASK).all()
    assert reply == {
        "found": True,
        "score": 0.7,
        "box": [10, 2, 29, 4],
        "mask_shape": [20, 40],
        "others": [],
    }
    assert not sam.call(method, IMAGE, point=[19, 39])["found"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, "either text_prompt or point"),
        ({"text_prompt": "mug", "point": [1, 1]}, "either text_prompt or point"),
        ({"point": [39, 19]}, "row 0 to 19 and col 0 to 39"),
        ({"point": "11"}, r"\[row, col\]"),
        ({"point": [1, 1], "min_score": 20}, "from 0 to 1, not 20"),
        ({"point": [1, 1], "image_base64": IMAGE[:60]}, "not a PNG or JPEG"),
        ({"point": [1, 1], "image_base64": None}, "not a PNG or JPEG"),
    ],
)
def test_sam_explains_a_bad_request(sam, arguments, said):
    with pytest.raises(BadInput, match=said):
        sam.call("segment", **{"image_base64": IMAGE} | arguments)


@pytest.mark.parametrize("method", ["ground", "molmo.ground"])
def test_molmo_answers_rpents_request_under_either_name(method):
    with scripted_molmo({"mug": [[4, 30]]}) as address:
        molmo = attach("molmo", address)
        reply = molmo.call(method, image_base64=IMAGE, query="the mug")
        assert reply["point_xy"] == pytest.approx([30.5, 4.5], abs=0.05)
        assert reply["image_size"] == [40, 20]
        assert molmo.call(method, IMAGE, "teapot")["point_xy"] is None
        with pytest.raises(BadInput, match="query must be words"):
            molmo.call(method, IMAGE, " ")


@pytest.mark.parametrize(
    ("answer", "points"),
    [
        ('<points coords="1 1 250 750">mug</points>', [(0.25, 0.75)]),
        ('Two: <points coords="1 1 005 1000 2 500 060">a</points>.', [(0.005, 1), (0.5, 0.06)]),
        ('<points coords="1 1 100 200;2 2 300 400">mug</points>', [(0.1, 0.2)]),
        ('<points coords="1 1 100 200\t2 2 300 400">mug</points>', [(0.1, 0.2)]),
        ('<points coords="1 1 100 200 2 300 40', [(0.1, 0.2)]),
        ('<points coords="1 1 1001 200">mug</points>', []),
        ("There are none.", []),
        ("It is at 1 1 250 750.", []),
    ],
)
def test_molmos_answers_are_read(answer, points):
    assert molmo_server.points_in(answer) == points


def test_the_health_check_is_answered_during_inference():
    begun, released = threading.Event(), threading.Event()

    def slowly():
        begun.set()
        released.wait()
        return [[4, 30]]

    with scripted_molmo({"mug": slowly}) as address, ThreadPoolExecutor() as pool:
        pointing = pool.submit(MolmoClient(attach("molmo", address)).point, RGB, "mug")
        try:
            assert begun.wait(120)
            assert attach("molmo", address).declares == {"model": "molmo"}
        finally:
            released.set()
        assert pointing.result().pixels == [[4, 30]]


def unknown_to_rpent(**_):
    raise ValueError("unknown RPC method: 'molmo.ground'")


@pytest.mark.parametrize("names", [("ground", "molmo.ground"), ("molmo.ground", "ground")])
def test_a_server_with_no_handshake_is_called_by_the_name_that_it_knows(names):
    methods = [lambda **_: {"point_xy": [40.0, 3.7], "image_size": [40, 20]}, unknown_to_rpent]
    with serving(dict(zip(names, methods, strict=True))) as address:
        assert MolmoClient(attach("molmo", address)).point(RGB, "mug").pixels == [[3, 39]]
        with pytest.raises(BadInput, match=r"neither sam3\.segment nor segment.*--sam3-endpoint"):
            SamClient(attach("sam3", address)).segment(RGB, "mug", 0.2)


@pytest.mark.parametrize(
    "reply",
    [
        None,
        {"found": True, "point_xy": [1]},
        {"found": True, "mask_png_base64": IMAGE, "point_xy": [float("nan"), 1]},
        {"found": True, "mask_png_base64": png.encode(RGB[:9] + 1), "point_xy": [41, 1]},
        {"point_xy": [1, 1], "image_size": [20, 40]},
    ],
)
def test_a_reply_that_does_not_fit_the_image_is_a_fault(reply):
    with serving(dict.fromkeys(["segment", "ground"], lambda **_: reply)) as address:
        with pytest.raises(Fault, match="cannot be used"):
            SamClient(attach("sam3", address)).segment(RGB, "mug", 0.2)
        with pytest.raises(Fault, match="cannot be used"):
            MolmoClient(attach("molmo", address)).point(RGB, "mug")
