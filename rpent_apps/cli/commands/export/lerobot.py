"""`rpent export lerobot`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from bridges.display import Display
from rpent.errors import BadInput, missing_extra


def command(
    *paths: Path,
    out: Path,
    include_unsolved: bool = False,
    workers: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 1,
    env_python: str | None = None,
) -> int:
    """Write runs as a LeRobot data set, with the images, state and action of every control step.

    Args:
        paths: The folders of runs, sweeps or explorations.
        out: A new folder for the data set.
        include_unsolved: Take the runs that did not solve their task too.
        workers: How many runs are rendered at once.
        env_python: The Python interpreter that has the simulator, if not this one.
    """
    try:
        from rpent_apps.datasets.export import chosen_runs, export
    except ModuleNotFoundError as error:
        raise missing_extra("lerobot", "rpent export lerobot") from error
    if not paths:
        raise BadInput("Give the folders of the runs or sweeps to export.")
    runs, out = chosen_runs(paths, unsolved=include_unsolved), out.expanduser().absolute()
    count = export(runs, out, min(workers, len(runs)), env_python, Display().say)
    print(f"Wrote {count} of {len(runs)} episodes to {out}")
    return 0
