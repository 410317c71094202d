"""The ARX X5's twin for tests, and the calls that solve its pick task."""

import contextlib
import io

import numpy as np
from PIL import Image

from benchmarks.arx_blocks import calls_for
from robots import arx_x5
from robots.arx_x5.options import ArxOptions
from robots.arx_x5.tasks import PICK
from rpent.rpc.service import Service
from tests.support.served import serve


def decoded(image):
    return np.asarray(Image.open(io.BytesIO(image))) if isinstance(image, bytes) else image


def lifting_calls(head):
    """The (tool, arguments) that lift the red block, given the first head image: RGB or JPEG."""
    return calls_for(PICK, decoded(head))


@contextlib.contextmanager
def twin_env(folder):
    """The twin's env process, which also answers `truth.objects`."""
    with Service("env", "benchmarks.arx_truth_env", [], folder / "env.log") as service:
        yield service.connect()


def served(env, folder, **flags):
    return serve(arx_x5, env, folder, ArxOptions(**flags))
