"""Arms under franky as a `Rig`. They follow the joints that the safety layer has checked."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from typing import TypeVar

from robots._shared.cameras.camera_set import CameraSet
from robots._shared.cell.cell_file import CellFile
from robots._shared.drivers.link import ArmLink
from robots._shared.drivers.report import ArmReport
from robots._shared.drivers.rig import Reading, Target
from robots._shared.safety.guard import apart
from rpent.errors import Fault
from rpent.geometry.camera import Frame
from rpent.geometry.vectors import vector

T = TypeVar("T")

_POLL_S = 0.01
# Well within the time that the server allows a control step.
_LONGEST_STEP_S = 3.0
# A target this near the resting arm's measured state means "stay where you are".
_SAME_POSE, _SAME_JOINTS_RAD, _SAME_GAP_M = vector([0.0002, 0.001]), 0.001, 0.001


class FrankyRig:
    """A cell of real arms and cameras, each arm reached through its controller process."""

    simulated = False
    tick_s = 0.1

    def __init__(
        self, file: CellFile, link_to: Callable[[str], ArmLink], cameras: CameraSet
    ) -> None:
        """The rig takes over the links and the cameras, and closes them."""
        self.cameras = cameras
        self._bases, self._max_age_s = file.bases(), file.safety.max_state_age_s
        # Spare threads, so that a stop can run while a step waits for a silent controller.
        self._threads = ThreadPoolExecutor(4 * len(self._bases))
        self.links: dict[str, ArmLink] = {}
        self._aimed: dict[str, Target] = {}
        self._holds = 0
        with contextlib.ExitStack() as undo:
            undo.callback(self.close)
            self._for_each(lambda arm: self.links.update({arm: link_to(arm)}))
            undo.pop_all()
        reports = self._reports()
        self._grips = {arm: report.opening for arm, report in reports.items()}
        self.max_opening = min(report.max_opening for report in reports.values())
        self.models = {arm: link.model for arm, link in self.links.items() if link.model}
        franky = {"franky-control": next(iter(self.links.values())).version}
        self.versions: Mapping[str, str] = franky | cameras.versions

    def read(self) -> dict[str, Reading]:
        return {arm: self._reading(arm, report) for arm, report in self._reports().items()}

    def drive(self, targets: Mapping[str, Target]) -> None:
        """Run one step: `tick_s` on the arms' own clocks, or until the fingers have arrived."""
        holds, deadline = self._holds, time.monotonic() + _LONGEST_STEP_S
        start = reports = self._send(targets)
        while self._holds == holds:
            self._check(reports)
            passed = min(reports[arm].clock_s - start[arm].clock_s for arm in self._bases)
            gripping = any(report.gripping for report in reports.values())
            if (passed >= self.tick_s and not gripping) or time.monotonic() > deadline:
                return
            time.sleep(max(_POLL_S, (self.tick_s - passed) / 2))
            reports = self._reports()

    def hold(self) -> None:
        self._holds, self._aimed = self._holds + 1, {}
        linked = [link for link in self.links.values() if not link.lost]
        self._for_each(lambda arm: self.links[arm].stop())
        if unconfirmed := [link.lost for link in linked if link.lost]:
            raise Fault(f"The stop is not confirmed. {unconfirmed[0]}")

    def recover(self) -> None:
        self._grips = {}
        self._check(self._for_each(lambda arm: self.links[arm].recover()))
        self.cameras.recover()

    def camera_ages(self) -> Mapping[str, float]:
        return self.cameras.ages()

    def capture(self, cameras: Sequence[str]) -> Mapping[str, Frame]:
        return self.cameras.capture(cameras, self.read())

    def close(self) -> None:
        wait([self._threads.submit(link.close) for link in self.links.values()])
        self.cameras.close()

    def _send(self, targets: Mapping[str, Target]) -> dict[str, ArmReport]:
        return self._for_each(lambda arm: self.links[arm].aim(*self._order(arm, targets[arm])))

    def _order(self, arm: str, target: Target) -> tuple[list[float] | None, float | None]:
        """The joints and the gap to send. None is for what is to stay as it is."""
        now, joints = self._reading(arm, self.links[arm].read()), None
        if not self._stays(arm, target, now):
            joints, self._aimed[arm] = target.joints.tolist(), target
        # Fingers that are told to keep the gap they have must not loosen their grip.
        gaps = (self._grips.get(arm, now.opening), now.opening)
        regrip = all(abs(target.opening - gap) > _SAME_GAP_M for gap in gaps)
        self._grips[arm] = target.opening
        return joints, target.opening if regrip else None

    def _stays(self, arm: str, target: Target, now: Reading) -> bool:
        """Whether the target means "stay". Resending a sagged pose would make the arm sink."""
        if last := self._aimed.get(arm):
            return bool((target.joints == last.joints).all())
        if target.by_joints:
            return bool(abs(target.joints - now.joints).max() < _SAME_JOINTS_RAD)
        return bool((apart(now.pose, target.pose) < _SAME_POSE).all())

    def _check(self, reports: Mapping[str, ArmReport]) -> None:
        for arm, report in reports.items():
            if problem := self._problem(arm, report):
                raise Fault(problem)

    def _problem(self, arm: str, report: ArmReport) -> str | None:
        if report.fault or report.age_s <= self._max_age_s:
            return report.fault
        return (
            f"The {arm} arm's link has been silent for {report.age_s:.2f} s; max_state_age_s is "
            f"{self._max_age_s:g}. Check the cable."
        )

    def _reading(self, arm: str, report: ArmReport) -> Reading:
        fault = self._problem(arm, report)
        moving = report.moving and report.age_s <= self._max_age_s
        return replace(report.reading(self._bases[arm]), fault=fault, moving=moving)

    def _reports(self) -> dict[str, ArmReport]:
        return self._for_each(lambda arm: self.links[arm].read())

    def _for_each(self, action: Callable[[str], T]) -> dict[str, T]:
        """Run `action` for all arms in parallel, so that a silent one does not delay the rest."""
        jobs = {arm: self._threads.submit(action, arm) for arm in self._bases}
        wait(jobs.values())
        return {arm: job.result() for arm, job in jobs.items()}
