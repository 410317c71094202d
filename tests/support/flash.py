"""Running Flash on a warm simulator."""

from bridges.planners.flags import PlannerFlags
from bridges.runner import run_episode
from robots import libero
from robots.libero.options import LiberoOptions
from rpent.episode.env_process import load_task

PLANS = libero.get_env_spec().plan_dir


def load(rpc, suite, task, seed):
    options = LiberoOptions(suite=f"libero_{suite}", task=task, seed=seed)
    load_task(rpc, options)
    return options


def flash(rpc, options, folder, **flags):
    return run_episode(
        libero, options, PlannerFlags(**{"planner": "flash"} | flags), folder, env=rpc
    )


def motions(outcome):
    return [step["command"]["action"] for step in outcome.run.steps[1:]]
