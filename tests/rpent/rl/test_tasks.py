"""The registry of tasks, and the description of an env."""

import subprocess
import sys
from types import SimpleNamespace

import pytest
from gymnasium import spaces

from rpent.errors import BadInput
from rpent.rl import tasks
from rpent.rl.description import describe_env


def test_a_user_adds_a_task_but_cannot_replace_a_robots(monkeypatch):
    monkeypatch.setattr(tasks, "_registered", {})
    tasks.register_task("mine", dict)

    assert tasks.find_task("mine").make(num_envs=2) == {"num_envs": 2}
    with pytest.raises(BadInput, match="already has the task 'push'"):
        tasks.register_task("push", dict)
    with pytest.raises(BadInput, match=r"Did you mean 'reach'\? Valid: reach, push, mine"):
        tasks.find_task("raech")


def test_listing_tasks_or_tools_loads_nothing_heavy():
    program = """
import sys
from robots import dual_franka
from rpent.rl import env, tasks
options = dual_franka.get_env_spec().options()
assert tasks.rl_tasks() and dual_franka.get_toolkit() and not options.tools()
heavy = {"torch", "mujoco", "gymnasium", "onnxruntime", "skills.policy.trained.skill"}
print(*heavy & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []


def test_an_env_with_no_account_of_itself_is_described_by_its_spaces():
    def box(*shape):
        return spaces.Box(-1, 1, shape)

    groups = {"policy": spaces.Dict(joints=box(7), image=box(3, 8, 8)), "critic": box(9)}
    env = SimpleNamespace(
        single_observation_space=spaces.Dict(groups),
        single_action_space=box(4),
        step_dt=0.02,
        max_episode_length=50,
    )
    about = describe_env(SimpleNamespace(unwrapped=env), "mine")

    assert (about.task, about.robot, about.goal, about.action.size) == ("mine", None, None, 4)
    assert (about.size("policy"), about.size("critic")) == (199, 9)
    assert {term.name for term in about.observations["policy"]} == {"joints", "image"}
