"""`rpent train`"""

from typing import Annotated

from cyclopts import Parameter

from rpent_apps.training import require_extra
from rpent_apps.training.flags import TrainFlags


def command(*, flags: Annotated[TrainFlags, Parameter(name="*")]) -> int:
    """Train a policy with an RL library, and export it as ONNX and TorchScript.

    Ctrl-C ends the iteration, saves and exports, and exits with 1.
    """
    require_extra("Training", flags.rl_library)
    from rpent_apps.training.foreign import call_back
    from rpent_apps.training.job import make_job

    call_back(flags.external_callback)
    job = make_job(flags)
    # Imported late, so that a wrong flag or config is reported before torch has loaded.
    from rpent_apps.training.train import train

    return 0 if train(job, flags) else 1
