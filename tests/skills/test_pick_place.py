import pytest

from rpent.errors import BadInput, Refused
from tests.support.libero import BASKET, FLOOR, SAUCE, served


async def test_two_clicks_solve_the_task(libero_env, tmp_path):
    async with served(libero_env, tmp_path) as robot:
        picked = await robot.result("pick", point=SAUCE)
        assert picked["holding"]
        placed = await robot.data("place", point=BASKET, step=0)
        assert placed["terminated"]
        assert placed["log"]["result"]["stop_reason"] == "task_solved"


async def test_an_object_is_set_down_where_asked_and_located_there(libero_env, tmp_path):
    async with served(libero_env, tmp_path) as robot:
        before = await robot.data("segment", point=SAUCE)
        await robot.result("pick", point=SAUCE)
        placed = await robot.result("place", xyz=[0.0, 0.01, 0.0])
        assert (placed["released"], placed["holding"]) == (True, False)
        assert placed["drop_m"] < 0.01
        found = await robot.data("locate", point=SAUCE, seen_step=0)
        assert found["world_xyz"] == pytest.approx([0, 0.01, before["z_top"]], abs=0.012)

        # The first image still shows it in its old place, where there is now only air.
        with pytest.raises(Refused, match="no longer there"):
            await robot.result("pick", point=SAUCE, step=0)


async def test_what_cannot_be_picked_or_placed_is_refused_before_moving(libero_env, tmp_path):
    async with served(libero_env, tmp_path) as robot:
        with pytest.raises(Refused, match="bare surface"):
            await robot.result("pick", point=FLOOR)
        with pytest.raises(Refused, match="robot itself"):
            await robot.result("pick", point=[100, 256])
        with pytest.raises(BadInput, match="--sam3-endpoint"):
            await robot.result("pick", prompt="the sauce")
        with pytest.raises(Refused, match="holds nothing"):
            await robot.result("place", point=BASKET)
        assert robot.episode.run.action_count == 0
