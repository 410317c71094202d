"""Judges the results of the twin's moving tools by the simulator's truth."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rpent.geometry.vectors import length
from rpent.rpc.client import RpcClient

UNREPORTED_N = 20.0
"""No contact above this may go unreported."""

# A thing is disturbed if it has moved more than _MOVED_M or tipped past _TIPPED_COS, and
# undisturbed if it has moved less than _STILL_M. In between, either answer is right.
_MOVED_M, _TIPPED_COS, _STILL_M = 0.02, 0.7, 0.005
_PLACED_WITHIN_M = 0.04
_GRIPPING = ("pick", "grasp", "close_gripper")
_VERDICTS = ("right", "false alarm", "miss", "unknown")


@dataclass
class Call:
    """One call of a moving tool, and what it truly did."""

    tool: str
    arguments: Mapping[str, Any]
    result: Mapping[str, Any]
    """Empty if it was refused before it moved."""
    before: Mapping[str, Any]
    after: Mapping[str, Any]
    """Both as `truth.look` gives them."""

    @property
    def contacts(self) -> list[tuple[str, str, float]]:
        """A part of an arm, what it touched, and the peak force."""
        return [tuple(each) for each in self.after["contacts"]]

    @property
    def peak_force(self) -> float:
        return max((force for *_, force in self.contacts), default=0.0)

    @property
    def forbidden(self) -> list[tuple[str, str, float]]:
        """The contacts with the other arm, and those with the table by any part but the fingers."""
        return [
            (part, other, force)
            for part, other, force in self.contacts
            if (other == "table" and "fingers" not in part)
            or ("/" in other and other.partition("/")[0] != part.partition("/")[0])
        ]

    @property
    def unreported(self) -> bool:
        return self.peak_force > UNREPORTED_N and not self.result.get("contact")


@dataclass
class Judge:
    """Counts how often each claim was right. A false alarm claims what was not so."""

    counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def judge(self, call: Call, env: RpcClient) -> list[str]:
        """Returns the wrong claims."""
        verdicts = dict(_verdicts(call, env))
        for claim, verdict in verdicts.items():
            self.counts[claim][verdict] += 1
        return [f"{claim}: {verdict}" for claim, verdict in verdicts.items() if verdict != "right"]

    def table(self) -> str:
        rows = [["claim", "of", *_VERDICTS]]
        for claim, counts in sorted(self.counts.items()):
            rows.append([claim, str(counts.total()), *(str(counts[each]) for each in _VERDICTS)])
        return "\n".join("".join(cell.ljust(13) for cell in row) for row in rows)


def verdict_of(claimed: bool | None, true: bool) -> str:
    if claimed is None:
        return "unknown"
    return "right" if claimed == true else "false alarm" if claimed else "miss"


def _verdicts(call: Call, env: RpcClient) -> Iterator[tuple[str, str]]:
    result = call.result
    arm = result.get("to_arm") or call.arguments.get("arm")
    carried = {name for names in call.before["held"].values() for name in names}
    # An open, empty hand is not counted: that is never in doubt.
    if "holding" in result and (call.tool in _GRIPPING or carried):
        yield "holding", verdict_of(result["holding"], bool(call.after["held"][arm]))
    if result.get("released") and len(loads := call.before["held"][arm]) == 1:
        piece, spot = env.call("truth.pieces")[loads[0]], call.arguments.get("xyz")
        there = piece["in_basket"]
        if spot is not None:
            there = length(np.subtract(piece["centre"], spot)[:2]) < _PLACED_WITHIN_M
        yield "placed", verdict_of(result["placed"], there)
    if "disturbed" in result and result["steps_used"]:
        meant = carried | {name for names in call.after["held"].values() for name in names}
        if "object_xyz" in result:
            meant.add(_nearest(call, result["object_xyz"]))
        yield "disturbed", _disturbed(call, meant)


def _disturbed(call: Call, meant: set[str]) -> str:
    if (reports := call.result["disturbed"]) is None:
        return "unknown"
    before, after = call.before, call.after
    moves = {n: length(after["centres"][n] - at) for n, at in before["centres"].items()}
    tipped = {n for n, up in before["ups"].items() if up @ after["ups"][n] < _TIPPED_COS}
    moved = ({name for name, far in moves.items() if far > _MOVED_M} | tipped) - meant
    named = {_nearest(call, each["xyz"]): each["moved_m"] for each in reports}
    if moved - named.keys():
        return "miss"
    still = [far for name, far in named.items() if moves[name] < _STILL_M and name not in tipped]
    return "false alarm" if any(still) else "unknown" if still else "right"


def _nearest(call: Call, xyz: Any) -> str:
    """The thing that was or is at a place, as seen from above."""
    places = [each for look in (call.before, call.after) for each in look["centres"].items()]
    return str(min(places, key=lambda each: length((each[1] - xyz)[:2]))[0])
