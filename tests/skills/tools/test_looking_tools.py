"""The tools that measure and show the scene, checked against each other on the real simulator."""

import io

import numpy as np
import pytest
from PIL import Image
from pytest import approx

from rpent.errors import BadInput
from tests.support.libero import BASKET, FLOOR, SAUCE, served

# The plot of a zoom or a height map, inside its axes.
PLOT = np.s_[48:560, 48:560]


@pytest.fixture
async def robot(libero_env, tmp_path):
    async with served(libero_env, tmp_path) as robot:
        yield robot


def pixels(image):
    return np.asarray(Image.open(io.BytesIO(image))).astype(int)


@pytest.mark.parametrize("camera", ["agentview", "wrist"])
async def test_the_calibration_takes_a_point_back_to_its_pixel(robot, camera):
    point = (await robot.data("back_project", row=300, col=150, camera=camera))["world_xyz"]
    meta = (await robot.data("view_camera_meta", camera=camera))["camera_meta"]
    u, v, depth = (
        meta["intrinsic_K"] @ np.linalg.solve(meta["extrinsic_cam2world"], [*point, 1])[:3]
    )
    assert [v / depth, u / depth] == approx([300, 150], abs=0.3)
    assert meta["depth_near"] <= depth <= meta["depth_far"]


async def test_a_region_can_be_cut_by_height(robot):
    basket = await robot.data("segment", point=BASKET)
    left, top, right, bottom = basket["box"]
    region = {"row_range": [top, bottom], "col_range": [left, right]}
    whole = await robot.data("back_project", **region)
    rim = await robot.data("back_project", **region, z_min=basket["world_xyz"][2] - 0.02)
    assert rim["n_valid"] < whole["n_valid"] == (bottom - top + 1) * (right - left + 1)
    assert rim["center_xyz"] == approx(basket["world_xyz"], abs=0.02)
    with pytest.raises(BadInput, match=r"between z_min and z_max\. It has z"):
        await robot.data("back_project", **region, z_min=2)
    with pytest.raises(BadInput, match="row and col, or else"):
        await robot.data("back_project", row=5, col_range=[0, 9])


async def test_segment_outlines_the_object_at_a_pixel(robot):
    reply = await robot.client.call("segment", {"point": SAUCE})
    left, top, right, bottom = reply.data["box"]
    assert top < SAUCE[0] < bottom and left < SAUCE[1] < right
    red, green, blue = pixels(reply.images[0]).transpose(2, 0, 1)
    outline = np.argwhere((red - green > 100) & (blue - green > 100))
    assert [*outline.min(axis=0), *outline.max(axis=0)] == approx([top, left, bottom, right], abs=4)
    assert not (await robot.data("segment", point=FLOOR))["found"]
    with pytest.raises(BadInput, match="--sam3-endpoint"):
        await robot.data("segment", prompt="the sauce")


async def test_a_zoom_shows_the_rows_and_columns_that_it_names(robot):
    whole = pixels((await robot.client.call("view_env_state")).images[0])
    reply = await robot.client.call("view_zoom", {"point": SAUCE, "size": 128})
    (top, bottom), (left, right) = reply.data["row_range"], reply.data["col_range"]
    assert (top + 64, left + 64) == tuple(SAUCE)
    shrunk = pixels(reply.images[0])[PLOT].reshape(128, 4, 128, 4, 3).mean(axis=(1, 3))
    assert np.abs(shrunk - whole[top : bottom + 1, left : right + 1]).mean() < 4
    corner = await robot.data("view_zoom", point=[0, 511], size=64)
    assert (corner["row_range"], corner["col_range"]) == ([0, 63], [448, 511])


async def test_the_height_map_is_highest_where_the_object_stands(robot):
    x, y, top = (await robot.data("segment", point=SAUCE))["world_xyz"]
    reply = await robot.client.call(
        "view_height_map", {"center": [x + 0.03, y - 0.02], "size": 0.12}
    )
    data = reply.data
    assert data["z_range"] == approx([0, top], abs=0.01)
    assert any(each["world_xyz"] == approx([x, y, top], abs=0.005) for each in data["objects"])
    red, green, _ = pixels(reply.images[0])[PLOT].transpose(2, 0, 1)
    highest = np.argwhere((red > 150) & (green < 60)).mean(axis=0) / 512 * 0.12
    assert highest + np.array([data["x_range"][0], data["y_range"][0]]) == approx([x, y], abs=0.01)
    with pytest.raises(BadInput, match="No camera sees anything there"):
        await robot.data("view_height_map", center=[30, 20])
