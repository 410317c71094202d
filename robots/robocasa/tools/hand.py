"""The hand's tools, with the arguments and defaults that RPent gives them in RoboCasa."""

from typing import Annotated, Any

from rpent.arguments import Count, Grip, Number, Xyz, between
from rpent.episode.context import Context
from rpent.geometry.pose import pitch_of, wrapped
from rpent.geometry.vectors import UP, vector
from rpent.tool import tool
from skills.manipulation import transfer
from skills.motion import route
from skills.motion.arm import Arm
from skills.motion.limits import check_target
from skills.motion.servo import Servo
from skills.tools import gripper as fingers
from skills.tools import motion
from skills.tools.motion import Lead, Steps
from skills.tools.outcome import observed

move_to = motion.move_to.variant(step_clip=0.02, max_steps=200)


@tool("moves")
@observed
def move_delta(
    context: Context, dxyz: Xyz, gripper: Grip = 0, step_clip: Lead = 0.02, max_steps: Steps = 80
) -> dict[str, Any]:
    """Move the fingertips in a straight line by an offset. It stops as move_to does.

    Args:
        dxyz: The offset [dx, dy, dz] in metres, in the world frame.
        step_clip: How far the setpoint leads the hand, in metres. Less is slower and gentler.
        max_steps: The most control steps to use.
    """
    hand = Arm(context)
    goal = hand.pose.moved(dxyz)
    check_target(hand.info, goal.position, "The end of dxyz, which is in metres, at")
    servo = Servo(tolerance=0.003, lead=step_clip, max_steps=max_steps)
    return motion.move_by(hand, goal, servo, gripper)


@tool("moves")
def rotate_pitch(
    context: Context,
    target_pitch: Annotated[Number, between(-1.6, 1.6)] = 0.6,
    gripper: Grip = 0,
    n: Annotated[Count, between(1, 200)] = 12,
) -> Any:
    """Tilt the hand about world x, keeping the fingertips in place. move_pose tilts it any way.

    Args:
        target_pitch: The tilt to reach, in radians: 0 points down, 1.57 along +y.
        n: About how many control steps the turn takes.
    """
    angle = abs(wrapped(target_pitch - pitch_of(Arm(context).pose.rotation)))
    pace = {"step_clip": max(angle / n, 0.01), "max_steps": 2 * n + 40}
    return motion.rotate_pitch.function(context, target_pitch=target_pitch, gripper=gripper, **pace)


@tool("moves")
def set_gripper(
    context: Context,
    gripper: Grip | None = None,
    width: Number | None = None,
    steps: fingers.Steps | None = None,
) -> Any:
    """Close or open the fingers, or set their gap, while the hand stays in place.

    With neither gripper nor width it closes. `holding` tells whether something is between them.

    Args:
        width: A gap in metres instead of gripper, for tight spots. It is met to about 5 mm.
        steps: The control steps to use. Default: until the fingers rest.
    """
    if gripper is None:
        gripper = 1 if width is None else 0
    return fingers.set_gripper.function(context, gripper=gripper, width=width, steps=steps)


@tool("moves")
def release(context: Context, steps: fingers.Steps = 20) -> Any:
    """Open the fingers fully, and wait in place for the object to settle.

    Args:
        steps: The control steps to use.
    """
    return fingers.release.function(context, max_steps=steps)


@tool("moves")
@observed
def scripted_grasp(
    context: Context,
    xyz: Xyz,
    approach_z: Annotated[Number, between(0.01, 0.35)] = 0.1,
    grasp_z_offset: Annotated[Number, between(-0.1, 0.1)] = 0.0,
    step_clip: Lead = 0.02,
) -> dict[str, Any]:
    """Open, go straight to above a point, descend, close and lift, with the hand turned as it is.

    It does not look at the scene; pick does. If it falls short, `phase` says where.

    Args:
        xyz: The point that should end up between the fingertips, in metres.
        approach_z: How far above it to begin, in metres. The lift ends 0.05 higher.
        grasp_z_offset: Close this many metres above the point; below it if negative.
        step_clip: How far the setpoint leads the hand, in metres. Less is slower and gentler.
    """
    hand = Arm(context)
    hand.require_empty()
    hover, goal = (hand.pose.at(vector(xyz) + rise * UP) for rise in (approach_z, grasp_z_offset))
    check_target(hand.info, vector(xyz))
    check_target(hand.info, goal.position, "The grasp at")
    check_target(hand.info, hover.position, "The start of the descent at")

    def legs() -> dict[str, Any]:
        over = Servo(tolerance=0.006, lead=step_clip, max_steps=300)
        route.leg(hand, "approach", hover, over, hand.info.max_opening, within=0.03)
        down = Servo(0.004, 0.1, step_clip, touches=transfer.CLOSE_IN.touches)
        route.leg(hand, "descend", goal, down, within=transfer.CLOSE_ENOUGH_M)
        lift = max(0.02, approach_z + 0.05 - grasp_z_offset)
        return transfer.close_and_lift(hand, None, lift, centred=True)

    return route.attempt(legs) | {"holding": hand.holding, "opening": hand.state.opening}
