"""The tool that a trained policy becomes. Its arguments follow from the kind of its action."""

from __future__ import annotations

from typing import Annotated, Any

from rpent.arguments import Count, Number, PixelPair, Xy, Xyz, between
from rpent.episode.context import Context
from rpent.errors import Stopped
from rpent.geometry.vectors import length, vector
from rpent.rl.terms import Situation
from rpent.tool import Tool, tool
from skills.motion.arm import Arm
from skills.motion.limits import check_target
from skills.perception.survey import survey
from skills.policy.trained.driver import PolicyRunner
from skills.policy.trained.policy import TrainedPolicy
from skills.policy.trained.pushing import Push

Tolerance = Annotated[Number, between(0.002, 0.1)]
Steps = Annotated[Count, between(1, 1000)]


def tool_of(skill: TrainedPolicy) -> Tool:
    env = skill.description.env
    assert env.goal is not None
    plain = (_pushing if env.action.kind == "push_step" else _reaching)(skill)
    about = f"{env.summary or f'Run the task {env.task}.'}\n\n{plain.description}"
    # Twice the training's limit, since the safety layer may slow the hand.
    steps = min(2 * env.max_steps, 1000)
    return plain.variant(skill.name, about, tol=env.goal.tolerance_m, max_steps=steps)


def _reaching(skill: TrainedPolicy) -> Tool:
    @tool("moves")
    def reach(
        context: Context, xyz: Xyz, arm: str | None = None, tol: Tolerance = 0, max_steps: Steps = 0
    ) -> dict[str, Any]:
        """A trained policy steers the hand, which keeps its orientation and its grip. It does not
        avoid obstacles. `stop_reason` is reached, force_limit, max_steps or stopped.

        Args:
            xyz: The target [x, y, z] in metres, in the world frame.
            tol: How near counts as reached, in metres.
            max_steps: The most control steps to take.
        """
        hand, target = Arm(context, arm), vector(xyz)
        runner = PolicyRunner(skill, hand)
        check_target(hand.info, target)
        runner.check_trained("xyz", target)
        context.check_path(hand.name, hand.pose.at(target))
        runner.prepare()

        def review(now: Situation) -> Situation | str:
            return "reached" if length(now.target - now.hand) <= tol else now

        try:
            ending = runner.run(target, max_steps, review)
        except Stopped as stopped:
            ending = stopped.reason
        return {
            "reached": ending in ("reached", "task_solved"),
            "stop_reason": ending,
            "final_dist_m": length(target - hand.pose.position),
            "policy_sha256": skill.sha256,
        }

    return reach


def _pushing(skill: TrainedPolicy) -> Tool:
    @tool("moves")
    def push(
        context: Context,
        point: PixelPair,
        xy: Xy,
        arm: str | None = None,
        camera: str | None = None,
        tol: Tolerance = 0,
        max_steps: Steps = 0,
    ) -> dict[str, Any]:
        """The fingers shut and come down behind the object. A trained policy then steers them,
        while the depth cameras follow the object, and at the end they rise. Choose a free path:
        the object pushes whatever is in its way. `object_xy` is where it was last seen.
        `stop_reason` is reached, lost_object, force_limit, max_steps or stopped.

        Args:
            point: Any pixel [row, col] on the object, in the latest image.
            xy: Where its centre should end up, [x, y] in metres, in the world frame.
            tol: How near counts as reached, in metres.
            max_steps: The most control steps for the policy to take.
        """
        hand = Arm(context, arm)
        hand.require_empty()
        runner, scene = PolicyRunner(skill, hand), survey(context, context.frame(camera))
        runner.check_trained("xy", vector(xy))
        blob = scene.object_at(point)
        motion = Push(runner, scene, blob, vector(xy), context.camera_name(camera))
        runner.prepare()
        return motion.run(tol, max_steps) | {"policy_sha256": skill.sha256}

    return push
