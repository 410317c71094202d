"""The server's side of the gantry: its flags and its tools. It imports no simulator or driver."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from rpent import EPISODE_TOOLS, Context, EnvSpec, RobotOptions, Toolkit, tool
from rpent.arguments import Number, between
from skills.motion.arm import Arm
from skills.motion.limits import check_target
from skills.motion.servo import Servo
from skills.tools.measuring import back_project
from skills.tools.motion import move_to


class GantryOptions(RobotOptions):
    """The flags of a gantry episode. Each field becomes one."""

    seed: Annotated[int, Field(ge=0)] = 0
    """Decides where the button is."""

    def tag(self) -> str:
        return f"gantry_s{self.seed}"

    def task_fields(self) -> dict[str, Any]:
        return {"seed": self.seed}

    def simulated(self) -> bool:
        return True


@tool("moves")
def press(context: Context, depth: Annotated[Number, between(0.001, 0.1)]) -> dict[str, Any]:
    """Push straight down from where the probe is.

    Args:
        depth: How far, in metres.
    """
    arm = Arm(context)
    goal = arm.pose.moved([0, 0, -depth])
    check_target(arm.info, goal.position)
    return arm.move(goal, Servo(tolerance=0.001)).report()


def get_env_spec() -> EnvSpec:
    return EnvSpec(
        name="gantry",
        summary="A gantry that presses a button",
        options=GantryOptions,
        env_module="rpent_gantry.env_server",
        prompt_dir=Path(__file__).with_name("prompt"),
    )


def get_toolkit() -> Toolkit:
    return Toolkit([*EPISODE_TOOLS, back_project, move_to, press], arms=["probe"], cameras=["top"])
