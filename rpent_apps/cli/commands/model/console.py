"""`rpent model console`"""

import asyncio
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from rpent.episode.episode import Episode
from rpent.errors import BadInput
from rpent.registry import load_robot
from rpent.spec import RobotOptions
from rpent_apps.cli.robot_flags import RobotName

_VISION_FLAGS = ("sam3_endpoint", "sam3_model_path", "molmo_endpoint", "molmo_model_path")


def command(
    *,
    robot: RobotName,
    options: RobotOptions,
    instruction: Annotated[str | None, Parameter(parse=False)] = None,
    expected_action_steps: Annotated[
        int | None, Parameter(validator=validators.Number(gte=1))
    ] = None,
    output_dir: Path | None = None,
) -> int:
    """Try one policy on one robot, a chunk at a time: prompt, infer, step, run N, reset, quit.

    The policy is told --instruction, or else --vla-instruction, or else the task's.

    Args:
        expected_action_steps: The length that every chunk must have. Default: 20 for
            dual_franka, and otherwise any.
        output_dir: The run folder. Default: a new one under logs/.
    """
    package = load_robot(robot)
    if not hasattr(package, "get_policy_body"):
        raise BadInput(f"The robot {robot} offers no policy for the console to run.")
    changes: dict[str, str | None] = dict.fromkeys(_VISION_FLAGS)
    instruction = instruction or options.own_instruction
    if hasattr(options, "vla_instruction"):
        instruction = changes["vla_instruction"] = instruction or options.vla_instruction
        if instruction is None:
            raise BadInput("Give --instruction: the sentence that the checkpoint was trained on.")
    options = options.model_copy(update=changes)
    if all(source.name != "vla" for source in options.models()):
        raise BadInput("The console needs a policy. Give --vla-endpoint or --vla-model-path.")

    with Episode(package.get_env_spec(), options, output_dir, planner="console") as episode:
        from rpent_apps.consoles.policy.console import run_console
        from rpent_apps.consoles.policy.trial import Trial

        episode.wait_ready()
        trial = Trial(episode, package.get_policy_body(), instruction, expected_action_steps)
        asyncio.run(run_console(trial, package.get_toolkit()))
    print(f"Run:    {episode.run.folder}")
    return episode.failure.exit_status if episode.failure else 0
