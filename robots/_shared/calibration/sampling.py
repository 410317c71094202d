"""Takes a guarded arm through the calibration's poses, and looks at the board from each."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict

from robots._shared.calibration.board import Board
from robots._shared.calibration.hand_eye import NOT_FOLLOWING, HandEye, View, rms, solve
from robots._shared.calibration.poses import probing_poses, wide_poses
from rpent.errors import Refused
from rpent.geometry.camera import Frame
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import length, vector
from rpent.robot import Setpoint
from rpent.rpc.remote_robot import RemoteRobot
from skills.motion.servo import Servo, StraightMove, permitted

FEWEST_VIEWS = 12

# The hand's pose is measured, so it need not arrive exactly.
_SLOWLY = Servo(tolerance=0.005, turn_tolerance=0.02, lead=0.01, turn_lead=0.05)
# The wait before each image, so that the board stops swaying and the camera's latency passes.
_SETTLE_S = 0.7
_STILL_M, _STILL_RAD = 0.0005, 0.002
# If the first, rough calibration exceeds any of these, it cannot predict where the board will be.
_ROUGH_M, _ROUGH_RAD, _FARTHEST_CARRIED_M = 0.012, 0.05, 0.5


class Sampler:
    """Gathers one camera's views of the board. Every step of the arm passes the guard."""

    def __init__(
        self, robot: RemoteRobot, arm: str, camera: str, board: Board, say: Callable[[str], None]
    ) -> None:
        self._robot, self._arm, self._camera, self._board, self._say = (
            robot,
            arm,
            camera,
            board,
            say,
        )
        self._info, self._setup = robot.info(), robot.rpc.call("franka.setup")
        self._poses, self._refusal = 0, ""

    def frame(self) -> Frame:
        return self._robot.capture([self._camera])[self._camera]

    def gather(self, on_hand: bool) -> list[View]:
        """Visit every pose and return to the start. After an error the arm stays where it is."""
        start = self._hand()
        views = [view for view in [self._look()] if view]
        views += [view for pose in probing_poses(start) if (view := self._visit([pose]))]
        self._require(views, 5)
        rough = solve(views, on_hand)
        if not _is_a_guide(rough, views):
            raise Refused(NOT_FOLLOWING)
        poses = wide_poses(start, rough, self._board, self.frame(), self._setup["table_z"])
        views += [view for choices in poses if (view := self._visit(choices))]
        if self._allowed(start):
            self._move(start)
        self._require(views, FEWEST_VIEWS)
        return views

    def _visit(self, choices: Sequence[Pose]) -> View | None:
        self._poses += 1
        view, said = None, "left out: it is unsafe or out of view"
        if goal := next(filter(self._allowed, choices), None):
            self._move(goal)
            view = self._look()
            said = f"{len(view.seen.corners)} corners" if view else "no steady view of the board"
        self._say(f"  pose {self._poses:2}  {said}")
        return view

    def _allowed(self, goal: Pose) -> bool:
        """Whether a model of the arm gets there with no refusal by the guard."""
        now = self._robot.state().arms[self._arm]
        moves = [(goal, asdict(_SLOWLY))]
        ahead = self._robot.predict(self._arm, vector(now.joints or ()), moves, now.opening)
        self._refusal = ahead.refusal or self._refusal
        return not ahead.refusal and ahead.miss[0] <= _SLOWLY.near_enough

    def _move(self, goal: Pose) -> None:
        info, now = self._info.arms[self._arm], self._robot.state().arms[self._arm]
        move = StraightMove(now.pose, goal, _SLOWLY, info, self._info.tick_s)
        try:
            while not move.ending(now.pose):
                step = permitted(now.pose, move.setpoint(now.pose), info, now.pace)
                state = self._robot.tick({self._arm: Setpoint(step)})
                now = state.arms[self._arm]
                if state.stopped:
                    raise Refused(f"The robot is stopped. {state.stopped}")
                if now.felt > info.max_force:
                    raise Refused(f"The arm met something with {now.felt:.0f} N, and has stopped.")
        finally:
            self._robot.halt()

    def _look(self) -> View | None:
        if not self._setup["simulated"]:
            time.sleep(_SETTLE_S)
        before, frame, after = self._hand(), self.frame(), self._hand()
        distance, angle = before.apart_from(after)
        seen = self._board.detect(frame)
        return View(after, seen) if seen and distance < _STILL_M and angle < _STILL_RAD else None

    def _hand(self) -> Pose:
        return self._robot.state().arms[self._arm].pose

    def _require(self, views: Sequence[View], fewest: int) -> None:
        if len(views) < fewest:
            guard = f" The guard's last refusal: {self._refusal}" if self._refusal else ""
            raise Refused(
                f"The board was seen in {len(views)} poses, and {fewest} are needed.{guard}"
            )


def _is_a_guide(rough: HandEye, views: Sequence[View]) -> bool:
    misses = [rough.board_in_camera(view.hand).apart_from(view.seen.pose) for view in views]
    distance, angle = map(rms, vector(misses).T)
    carried = length((rough.camera if rough.on_hand else rough.board).position)
    return distance < _ROUGH_M and angle < _ROUGH_RAD and carried < _FARTHEST_CARRIED_M
