from tests.support.libero import BASKET, SAUCE, served


async def test_two_clicks_solve_the_task(libero_env, tmp_path):
    async with served(libero_env, tmp_path) as robot:
        picked = await robot.result("pick", point=SAUCE)
        assert picked["holding"]
        placed = await robot.data("place", point=BASKET, step=0)
        assert placed["terminated"]
        assert placed["log"]["result"]["stop_reason"] == "task_solved"
