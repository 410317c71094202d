"""A real RoboCasa env process that tests share, and servers attached to it.

As a program it is that process, and also tells what only a test may know.
"""

import contextlib
import io

import numpy as np

from robots.robocasa.env_server import RoboCasaEnv
from rpent.rpc.program import Backend, run_service, service_parser


@contextlib.asynccontextmanager
async def served(env, folder, seed=0, **flags):
    # The env's own Python has none of these.
    from robots import robocasa
    from robots.robocasa.options import RoboCasaOptions
    from tests.support.served import serve

    options = RoboCasaOptions(task_name="Lift", seed=seed, **flags)
    async with serve(robocasa, env, folder, options) as robot:
        robot.episode.ready.wait()
        yield robot


def red_pixel(jpeg):
    """The middle of what is red in an image, as an agent would find the cube."""
    from PIL import Image

    red, green, blue = np.asarray(Image.open(io.BytesIO(jpeg)), int).transpose(2, 0, 1)
    pixels = np.argwhere(red > 1.8 * np.maximum(green, blue) + 20)
    assert len(pixels) > 20, "the cube is not in view"
    return np.median(pixels, axis=0).astype(int).tolist()


async def drive_and_lift(client):
    """Solve Lift from the scene camera's images. Returns every reply."""
    view = await client.call("view_env_state")
    row, col = red_pixel(view.images[0])
    cube = await client.call("back_project", {"row": row, "col": col})
    drive = await client.call("navigate_to", {"xy": cube.data["world_xyz"], "tol": 0.6})
    return view, cube, drive, await client.call("pick", {"point": red_pixel(drive.images[0])})


def _load():
    from robots._shared.simulation.graphics import select_backend

    select_backend()
    env = RoboCasaEnv()
    truth = {"test.cube": lambda: env.robot.env.sim.data.get_body_xpos("cube_main").copy()}
    return Backend(env.methods() | truth, close=env.close)


if __name__ == "__main__":
    run_service(service_parser(__doc__).parse_args(), _load)
