import pytest
from pydantic import ValidationError

from bridges.planners.flags import PlannerFlags
from prompts import standing_prompt
from robots import arx_x5
from robots.arx_x5.options import ArxOptions
from rpent.episode.episode import Episode
from rpent.errors import BadInput
from rpent.registry import load_robot, robot_names
from rpent_apps.exploration.flags import ExploreFlags
from rpent_apps.exploration.loop import explore
from tests.support.processes import rpent

EVALUATED = {"evaluated": True, "env_endpoint": "127.0.0.1:1"}


def test_an_evaluated_episode_has_no_task_of_its_own():
    options = ArxOptions(**EVALUATED)
    options.check()
    assert options.task_fields() == {"evaluated": True, "contract": "xpolicylab"}
    assert options.tag() == "arx_x5" and not options.simulated()


def test_tags_tell_episodes_apart_and_name_the_task_only_when_native():
    tags = {ArxOptions(task_id=task, seed=seed).tag() for task in (0, 1) for seed in range(50)}
    assert len(tags) == 100 and not any("_t" in tag or "_s" in tag for tag in tags)
    assert ArxOptions(task_id=1, seed=3, contract="native").tag() == "arx_x5_t1_s3"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"task_id": 2}, r"no task 2. Give 0 \(pick\) or 1"),
        ({"vla_endpoint": "127.0.0.1:1"}, "no VLA. Leave out --vla-endpoint"),
        ({"vla_model_path": "a/b"}, "no VLA. Leave out --vla-model-path"),
        ({"evaluated": True}, "needs the evaluator's env at --env-endpoint"),
        (EVALUATED | {"seed": 1}, "Leave out --seed"),
        (EVALUATED | {"contract": "native"}, "Leave out --contract"),
    ],
)
def test_flags_that_cannot_work_are_refused(flags, message):
    with pytest.raises(BadInput, match=message):
        ArxOptions(**flags).check()


def test_the_contract_allows_no_memory(tmp_path):
    with pytest.raises(BadInput, match=r"no memory.*--contract native"):
        Episode(arx_x5.get_env_spec(), ArxOptions(), tmp_path / "run", memory_dir=tmp_path)
    with pytest.raises(BadInput, match="no memory"):
        flags = PlannerFlags(planner="api", explore=True, memory_dir=tmp_path / "memory")
        explore(arx_x5, ArxOptions(), flags, ExploreFlags(), tmp_path / "run")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("robot", sorted(set(robot_names()) - {"arx_x5"}))
def test_the_other_robots_are_native_only(robot):
    options = load_robot(robot).get_env_spec().options
    assert options.model_construct().contract == "native"
    for contract, refused in (("native", False), ("xpolicylab", True)):
        with pytest.raises(ValidationError) as raised:
            options(contract=contract, no_such_flag=1)
        assert ("cannot run under that contract" in str(raised.value)) == refused


def test_the_command_line_says_why_a_robot_refuses_the_contract():
    done = rpent("serve", "--robot", "libero", "--contract", "xpolicylab")
    assert done.returncode == 2
    assert "--contract xpolicylab: this robot cannot run under that contract" in done.stderr


def test_the_prompt_and_the_tools_follow_the_contract():
    spec, toolkit = arx_x5.get_env_spec(), arx_x5.get_toolkit()
    blind = standing_prompt(spec, {}, choosing=False)
    native = standing_prompt(spec, {"contract": "native"}, choosing=False)
    assert "no depth" in blind and "<" not in blind
    assert "no depth" not in native and "<max_episode_steps>" in native
    lost = {tool.name for tool in toolkit.under("native")} - {tool.name for tool in toolkit}
    assert {"view_height_map", "fit_shape", "read_text_file", "list_dir"} <= lost
    for tool in toolkit:
        assert "max_force" not in tool.schema["properties"]
        assert not any(f" {name} " in tool.description + blind for name in lost if "_" in name)
