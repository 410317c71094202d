"""The dual Franka as its policy sees and drives it, in RLinf's layout."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from robots._shared.cell.names import ARMS
from robots._shared.guarded import actions
from robots._shared.tools.posture import recover_joint_posture
from robots._shared.tools.setup import cell_setup
from rpent.episode.context import Context
from rpent.errors import BadInput, ModelFault, Refused
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import Array, length
from rpent.robot import Setpoint
from skills.models.contract import DUAL_FRANKA, Observation
from skills.policy.adapter import PolicyAdapter

_VIEWS = ("left_wrist", "base", "right_wrist")
_IMAGE_SIZE = (224, 224)
# A target farther than this from the one before it counts as a jump.
_MAX_JUMP_M, _MAX_JUMP_RAD = 0.10, 0.6
# Demonstrations press on the table, so a target up to this far outside the box is clamped to it.
_BOX_SLACK_M = 0.02
# The most control steps that one action may take, when it is farther than one step may go.
_MAX_TICKS = 5


class FrankaAdapter(PolicyAdapter):
    """Builds the dual Franka policy's observations, and runs its actions through the guard."""

    contract = DUAL_FRANKA
    usual_steps = 20

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        if missing := [camera for camera in _VIEWS if camera not in context.info.cameras]:
            raise Refused(f"The VLA needs the {missing[0]} camera, which the robot file lacks.")
        bases = cell_setup(context)["base_poses"]
        self._bases = {arm: Pose.from_xyz_quat(bases[arm]) for arm in ARMS}

    def observe(self, instruction: str) -> Observation:
        episode = self.context.episode
        frames = episode.robot.capture(_VIEWS)
        episode.state = episode.robot.state()
        main, *extra = (_square(frames[camera].rgb) for camera in _VIEWS)
        gaps = [self.hands[arm].state.opening for arm in ARMS]
        places = [actions.to_place(self.hands[arm].pose, self._bases[arm]) for arm in ARMS]
        return {
            "main_images": main,
            "extra_view_images": np.stack(extra),
            "states": np.concatenate([gaps, *places]).astype(np.float32),
            "task_descriptions": instruction,
        }

    def admit(self, chunk: Array) -> Array:
        before = {arm: hand.pose for arm, hand in self.hands.items()}
        for number, action in enumerate(chunk):
            try:
                for arm, setpoint in self._setpoints(action).items():
                    self._check(arm, setpoint.pose, before[arm])
                    before[arm] = setpoint.pose
            except BadInput as error:
                raise ModelFault(f"Action {number} of the policy's chunk: {error}") from None
        return chunk

    def act(self, action: Array) -> None:
        """An action beyond the speed limits is slowed down, and its grip waits for the hand."""
        wanted = self._setpoints(action)
        for _ in range(_MAX_TICKS - 1):
            if all(self._within_a_step(arm, each.pose) for arm, each in wanted.items()):
                break
            self._tick({arm: Setpoint(each.pose) for arm, each in wanted.items()})
            if self.overloaded:
                return
        self._tick(wanted)

    def go_home(self, starts: Mapping[str, Pose]) -> str:
        report = recover_joint_posture.run(self.context, {"return_to_start": False}).data
        return str(report["stop_reason"])

    def _setpoints(self, action: Array) -> dict[str, Setpoint]:
        setpoints = {}
        for arm, own in zip(ARMS, action.reshape(2, actions.PER_ARM), strict=True):
            opening = actions.opening_of(own[-1], self.hands[arm].info.max_opening)
            setpoints[arm] = Setpoint(actions.to_pose(own[:-1], self._bases[arm]), opening)
        return setpoints

    def _check(self, arm: str, pose: Pose, before: Pose) -> None:
        distance, angle = before.apart_from(pose)
        if distance > _MAX_JUMP_M or angle > _MAX_JUMP_RAD:
            raise BadInput(
                f"the {arm} hand would jump {distance:.2f} m and {angle:.2f} rad; the most is "
                f"{_MAX_JUMP_M:g} m and {_MAX_JUMP_RAD:g} rad. Actions must be absolute poses, "
                "each arm in its own base frame."
            )
        info = self.hands[arm].info
        outside = length(pose.position - np.clip(pose.position, info.low, info.high))
        if outside > _BOX_SLACK_M:
            raise BadInput(f"the {arm} hand would be {outside:.3f} m outside its workspace box.")

    def _within_a_step(self, arm: str, pose: Pose) -> bool:
        hand = self.hands[arm]
        distance, angle = hand.pose.apart_from(pose)
        return max(distance / hand.info.max_lead, angle / hand.info.max_turn) <= hand.state.pace

    def _tick(self, wanted: Mapping[str, Setpoint]) -> None:
        hands, before = self.hands, self.context.ticks
        steps = {
            arm: Setpoint(hands[arm].permitted(s.pose), s.opening) for arm, s in wanted.items()
        }
        try:
            self.context.tick(steps)
        finally:
            for arm in steps if self.context.ticks > before else ():
                hands[arm].note_grip(steps[arm].opening)


def _square(rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The middle square of an image, at the policy's size."""
    return np.asarray(ImageOps.fit(Image.fromarray(rgb), _IMAGE_SIZE, Image.Resampling.BILINEAR))
