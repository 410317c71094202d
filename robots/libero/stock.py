"""Builds and resets LIBERO's own env, with errors that name what is wrong with a task."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from robots.libero.tasks import TaskFiles
from rpent.errors import BadInput, describe

T = TypeVar("T")
_PLACING_TRIES = 10


def build_env(files: TaskFiles, **settings: Any) -> Any:
    """A `ControlEnv` that renders only when asked, and never ends by itself."""
    from libero.libero.envs.env_wrapper import ControlEnv

    # Building places the objects once, and whether that works should not be left to chance.
    np.random.seed(0)
    try:
        env = _placing(
            lambda: ControlEnv(files.bddl, use_camera_obs=False, ignore_done=True, **settings)
        )
        env.check_success()
    except (LookupError, AssertionError, AttributeError, NotImplementedError, ValueError) as error:
        if files.initial_states is not None:
            raise
        raise BadInput(
            f"LIBERO cannot build the task ({describe(error)}). Check that each region of an "
            "object is one that its type has, and that each predicate suits what it names."
        ) from error
    return env


def begin_episode(
    env: Any, files: TaskFiles, seed: int, prepare: Callable[[], None] = lambda: None
) -> None:
    """Seed, reset, and set the stored state if there is one. `prepare` runs before each reset."""

    def reset() -> None:
        prepare()
        # The wrapper's own reset tries again for ever, whatever the error.
        env.env.reset()

    env.seed(seed)
    _placing(reset)
    if files.initial_states is None:
        env.set_init_state(env.get_sim_state())
        return
    # LIBERO would cut a state to size, and so scatter the objects.
    if len(state := files.initial_state(seed)) != (size := len(env.get_sim_state())):
        raise BadInput(
            f"The stored initial state has {len(state)} numbers, and the scene of {files.bddl} "
            f"takes {size}. Run a task file of your own with --bddl."
        )
    env.set_init_state(state)
    if files.start == "stored":
        env.robots[0].controller.new_update = True


def _placing(attempt: Callable[[], T]) -> T:
    from robosuite.utils.errors import RandomizationError

    for _ in range(_PLACING_TRIES):
        with contextlib.suppress(RandomizationError):
            return attempt()
    raise BadInput(
        "LIBERO finds no room for every object in its region. Move or widen the regions."
    )
