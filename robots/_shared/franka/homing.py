"""Homes a cell's grippers, for `rpent ROBOT home-grippers`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from rpent.errors import Fault

if TYPE_CHECKING:
    from robots._shared.drivers.link import ArmLink


def home(arms: Iterable[str], link_to: Callable[[str], ArmLink]) -> None:
    for arm in arms:
        with contextlib.closing(link_to(arm)) as link:
            report = link.home()
        if report.gripper_fault:
            raise Fault(report.gripper_fault)
        print(f"The {arm} gripper is homed, and opens to {report.max_opening:.3f} m.")
