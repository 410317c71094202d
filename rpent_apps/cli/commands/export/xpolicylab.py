"""`rpent export xpolicylab`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bridges.display import Display, show_checks
from bridges.planners.flags import PlannerFlags
from rpent.errors import BadInput
from rpent_apps.cli.robot_flags import RobotName, SharedOptions


def command(
    *,
    name: str,
    out: Path,
    robot: RobotName = "arx_x5",
    options: SharedOptions,
    flags: Annotated[PlannerFlags | None, Parameter(name="*", group="Planner")] = None,
    vendor: bool = False,
    allow_dirty: bool = False,
    check: bool = False,
) -> int:
    """Write the agent as a policy for XPolicyLab, which RoboDojo's leaderboard evaluates.

    Args:
        name: The policy's name, and its folder's.
        out: Your XPolicyLab checkout, or any folder to put the policy's folder in.
        vendor: Copy this code into the folder, so that installing needs no repository.
        allow_dirty: Export although the code has uncommitted changes.
        check: Run XPolicyLab's checks and debug loop, with a scripted model and no key.
    """
    from bridges.xpolicylab.check import run_checks
    from bridges.xpolicylab.choice import choose
    from bridges.xpolicylab.export import Destination, export

    flags, to = flags or PlannerFlags(), Destination.find(name, out)
    config = choose(robot, options.model_dump(mode="json", exclude_unset=True), flags)
    if check and to.checkout is None:
        raise BadInput("--check needs XPolicyLab. Give its checkout as --out or XPOLICYLAB_ROOT.")
    notes = export(config, to, flags.base_url, vendor=vendor, allow_dirty=allow_dirty)
    print(f"Wrote {to.folder}", flush=True)
    for note in notes:
        Display().say(note, "yellow")
    if not (check and to.checkout):
        return 0
    return (
        0 if show_checks("XPolicyLab's checks", run_checks(config, to.folder, to.checkout)) else 1
    )
