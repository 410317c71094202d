"""Lets a trained policy steer one hand, a control step at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rpent.errors import ModelFault, Refused
from rpent.geometry.vectors import Array, capped, vector
from rpent.rl import terms
from rpent.rl.terms import Situation
from rpent.robot import Setpoint
from skills.motion.arm import Arm
from skills.policy.trained.policy import TrainedPolicy

Review = Callable[[Situation], Situation | str]


class PolicyRunner:
    """Runs a trained policy on one arm for one tool call. Creating it moves nothing."""

    def __init__(self, skill: TrainedPolicy, hand: Arm) -> None:
        context, env = hand.context, skill.description.env
        options: Any = context.episode.options
        assert env.goal is not None
        if not math.isclose(env.control_period_s, context.info.tick_s, rel_tol=0.01):
            raise Refused(
                f"{skill.name} was trained with a control step of {env.control_period_s:g} s, and "
                f"this robot's is {context.info.tick_s:g} s. Train it again at that step."
            )
        self.hand, self.goal = hand, env.goal
        self.base = options.arm_base(context, hand.name)
        self._skill, self._context, self._timeout_s = skill, context, options.vla_timeout_s

    def check_trained(self, what: str, point: Array) -> None:
        """Refuse a point, or an x and y, outside the targets that the policy was trained on."""
        axes, corners = len(point), vector([self.goal.low, self.goal.high])
        local = self.base.to_local(vector([*point, 0.0][:3]))
        if np.abs(local - local.clip(corners[0], corners[1]))[:axes].max() > 1e-6:
            low, high = self.base.to_world(corners)[:, :axes].round(3).tolist()
            raise Refused(
                f"{what} {point.round(3).tolist()} is outside what {self._skill.name} was trained "
                f"on. Nothing moved. For the {self.hand.name} arm, that is from {low} to {high}."
            )

    def prepare(self) -> None:
        """Start the policy's service if need be, and have it forget earlier calls."""
        self._context.use_model(self._skill.model, lambda policy: policy.reset())

    def run(self, target: Array, max_steps: int, review: Review, lead: float = math.inf) -> str:
        """Steer to `target`, in the world frame, and return the stop reason.

        Before each step, `review` gives either the reason to stop, or the situation with whatever
        it adds. The hand keeps its orientation and its grip. A step is cut to `lead` metres.
        """
        hand, action = self.hand, self._skill.description.env.action
        start, goal, tick_s = hand.pose, self.base.to_local(target), self._context.info.tick_s
        before, last = self.base.to_local(start.position), np.zeros(action.size)
        # A hand that starts out pressed against something gets a moment to pull away.
        grace = 2 if self._overloaded() else 0
        for step in range(max_steps + 1):
            here = self.base.to_local(hand.pose.position)
            now = review(Situation(here, (here - before) / tick_s, goal, last))
            if isinstance(now, str):
                return now
            if step > grace and self._overloaded():
                return "force_limit"
            if step < max_steps:
                self._context.caller.status = f"policy step {step + 1} of {max_steps}"
                before, last = here, self._ask(now)
                gentle = capped(last, lead / action.scale)
                wanted = self.base.to_world(terms.hand_setpoint(action, gentle, now))
                inside = start.at(np.clip(wanted, hand.info.low, hand.info.high))
                self._context.tick({hand.name: Setpoint(hand.permitted(inside))})
        return "max_steps"

    def _ask(self, now: Situation) -> Array:
        skill, about = self._skill, self._skill.description
        seen = {n: terms.observe(about.terms(n), now).astype(np.float32) for n in about.inputs}
        reply = self._context.use_model(skill.model, lambda it: it.infer(seen, self._timeout_s))
        try:
            return terms.bounded(skill.contract.chunk(reply, steps=1)[0])
        except ModelFault as fault:
            self._context.episode.run.event("model_fault", model=skill.model, error=str(fault))
            raise

    def _overloaded(self) -> bool:
        return self._context.info.senses_force and self.hand.state.force > self.hand.info.max_force
