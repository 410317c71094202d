"""The tools that hand LIBERO's arm to a VLA."""

from typing import Annotated, Any

import numpy as np
from PIL import Image
from pydantic import Field, StringConstraints

from robots.libero.names import ARM
from robots.libero.options import LiberoOptions
from rpent.arguments import Count, Number, between
from rpent.episode.context import Context
from rpent.geometry.vectors import Array
from rpent.tool import tool
from skills.models.contract import LIBERO, Observation
from skills.policy.adapter import PolicyAdapter
from skills.policy.rollout import Rollout

Prompt = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
Chunks = Annotated[Count, between(1, 2000)]
# RPent's recipes switch a condition off with a threshold that cannot be met, so none has a ceiling.
Threshold = Annotated[Number, Field(ge=0)]

# Fingers that close on nothing have met after this many control steps.
_CLOSING_STEPS = 12
_FINGERS_REST_M = 0.0005


class LiberoAdapter(PolicyAdapter):
    """Builds a LIBERO policy's observations, and runs its native actions."""

    contract = LIBERO
    # Policies trained in this simulator knock against things, briefly but hard.
    pressing_s = 1.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.hand = self.hands[ARM]
        self._closing = 0
        assert isinstance(context.episode.options, LiberoOptions)
        self._options = context.episode.options

    @property
    def overloaded(self) -> bool:
        return self._options.vla_force_stop == "on" and super().overloaded

    def observe(self, instruction: str) -> Observation:
        seen: dict[str, Any] = self.context.episode.robot.rpc.call("env.policy_observation")
        size = self._options.vla_image_size
        for key in ("main_images", "wrist_images"):
            image = Image.fromarray(seen[key]).resize((size, size), Image.Resampling.BILINEAR)
            seen[key] = np.asarray(image)
        return seen | {"task_descriptions": instruction}

    def admit(self, chunk: Array) -> Array:
        return np.clip(chunk[: self._options.vla_chunk_actions], -1, 1)

    def act(self, action: Array) -> None:
        gap, ticks = self.hand.state.opening, self.context.ticks
        try:
            self.context.act(action)
        finally:
            if self.context.ticks > ticks:
                self._note_grip(action[-1], abs(self.hand.state.opening - gap))

    def _note_grip(self, grip: float, travel: float) -> None:
        """Track the grip. It counts as closed only at rest, or closing would look like holding."""
        if grip < 0:
            self._closing = 0
            self.hand.note_grip(self.hand.info.max_opening)
        elif grip > 0:
            self._closing += 1
            shut = self._closing >= _CLOSING_STEPS and travel < _FINGERS_REST_M
            if shut or self.hand.hand.opening == 0:
                self.hand.note_grip(0.0)
            else:
                self.hand.hand.opening = None


@tool("moves", model="vla")
def pi0_pick(
    context: Context,
    prompt: Prompt,
    max_chunks: Chunks = 24,
    lift_thresh: Threshold = 0.05,
    gripper_closed_thresh: Threshold = 0.06,
    gripper_open_thresh: Threshold = 0.0,
    descent_thresh: Threshold = 0.1,
) -> dict[str, Any]:
    """Let the VLA grasp something. It ends once the hand has descended, gripped and risen.

    First move the open hand above the object. `success` is never true of an empty hand.

    Args:
        prompt: The VLA's instruction, like "pick up the black bowl".
        max_chunks: The most predictions to run. Each has five control steps.
        lift_thresh: How far the hand must rise from its lowest point, in metres.
        gripper_closed_thresh: The finger gap must be below this, in metres.
        gripper_open_thresh: And at least this.
        descent_thresh: How far the hand must first descend, in metres.
    """
    adapter = LiberoAdapter(context)
    hand = adapter.hand
    heights, gaps = [float(hand.pose.position[2])], [hand.state.opening]

    def unmet() -> list[str]:
        heights.append(float(hand.pose.position[2]))
        gaps.append(hand.state.opening)
        conditions = {
            "descent": heights[0] - min(heights) >= descent_thresh,
            "lift": heights[-1] - min(heights) >= lift_thresh,
            "gap": gripper_open_thresh <= gaps[-1] < gripper_closed_thresh,
            "holding": hand.holding,
        }
        return [name for name, met in conditions.items() if not met]

    report = Rollout(adapter, prompt).run(max_chunks, lambda: not unmet())
    missing, lowest = unmet(), int(np.argmin(heights))
    return report | {
        "success": report["reached"] and hand.holding,
        "holding": hand.holding,
        "peak_lift_m": max(heights[lowest:]) - heights[lowest],
        "min_gripper_opening": min(gaps),
        "final_gripper_opening": gaps[-1],
        "diagnostics": {"descent_m": heights[0] - heights[lowest], "unmet": missing},
    }


@tool("moves", model="vla")
def pi0_doubled(context: Context, prompt: Prompt, max_chunks: Chunks = 20) -> dict[str, Any]:
    """Let the VLA work a drawer, door or knob, or push something.

    It ends when the whole task is solved or the chunks are used, and `success` means the former.
    After a step of a longer task, look at the images to see what it did.

    Args:
        prompt: The VLA's instruction, like "turn on the stove".
        max_chunks: The most predictions to run. Each has five control steps.
    """
    adapter = LiberoAdapter(context)
    start = adapter.hand.pose.position
    report = Rollout(adapter, prompt).run(max_chunks)
    return report | {
        "success": context.state.terminated,
        "task_success": context.state.terminated,
        "contact_skill_executed": context.ticks > 0,
        "holding": adapter.hand.holding,
        "diagnostics": {"moved_xyz": adapter.hand.pose.position - start},
    }
