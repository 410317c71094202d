"""What really happens on the dual Franka's twin, read from the simulator's own contacts."""

from __future__ import annotations

import copy
from collections import defaultdict
from typing import Any

import mujoco
import numpy as np

from robots._shared.arms.fr3 import FINGERS
from robots._shared.franka_twin.rig import Twin
from robots._shared.franka_twin.tableware import BASKET, BASKET_HALVES, PIECES
from robots._shared.simulation.mujoco_twin import advance
from rpent.geometry.vectors import Array, length
from rpent.rpc.server import Methods

_SETTLING_S = 2.0
_NOT_DRAWN = 3


class TrueTwin(Twin):
    """A twin that notes every contact of an arm, at every physics step."""

    def reset(self, seed: int) -> None:
        model = self.model
        self._bodies = [model.body(body).name for body in model.geom_bodyid]
        self._parts = [_part(body) for body in self._bodies]
        self._of_arm = np.array(["/" in body for body in self._bodies])
        self._peaks: dict[tuple[str, str], float] = {}
        self.hide_basket(False)
        super().reset(seed)

    def methods(self) -> Methods:
        calls = (self.pieces, self.look, self.hide_basket)
        return {f"truth.{call.__name__}": call for call in calls}

    def hide_basket(self, hidden: bool = True) -> None:
        """The cameras then see through it, as they would through glass."""
        own = self.model.geom_bodyid == self.model.body(BASKET).id
        self.model.geom_group[own], self._frames = _NOT_DRAWN * hidden, {}

    def look(self) -> dict[str, Any]:
        """The things and grips as they are, and the peak of each contact since the last look."""
        peaks, self._peaks = self._peaks, {}
        bodies = {name: self.data.body(name) for name in (*PIECES, BASKET)}
        return {
            "contacts": [[*pair, force] for pair, force in peaks.items()],
            "centres": {name: body.xipos.copy() for name, body in bodies.items()},
            "ups": {name: body.xmat[2::3].copy() for name, body in bodies.items()},
            "held": {arm: self.held_by(arm) for arm in self._bases},
        }

    def held_by(self, arm: str) -> list[str]:
        """What both of an arm's fingers touch."""
        touching = self._touching(self.data)
        one, other = (touching[f"{arm}/{finger}"] for finger in FINGERS)
        return sorted(one & other & {*PIECES, BASKET})

    def pieces(self) -> dict[str, dict[str, Any]]:
        """Each piece's centre of mass, and whether it lies in the basket, free of both hands.

        The twin stands still between calls, so a copy of it first gets time to settle.
        """
        data = copy.copy(self.data)
        mujoco.mj_step(self.model, data, round(_SETTLING_S / self.model.opt.timestep))
        basket, touching, found = data.body(BASKET), self._touching(data), {}
        for name in PIECES:
            centre = data.body(name).xipos
            local = (centre - basket.xpos) @ basket.xmat.reshape(3, 3)
            within = abs(local[0]) < BASKET_HALVES[0] and abs(local[1]) < BASKET_HALVES[1]
            resting = bool(touching[name]) and touching[name] <= {BASKET, *PIECES}
            found[name] = {"centre": centre.tolist(), "in_basket": bool(within and resting)}
        return found

    def _touching(self, data: Any) -> dict[str, set[str]]:
        touching = defaultdict(set)
        for pair in data.contact.geom.tolist():
            one, other = (self._bodies[geom] for geom in pair)
            touching[one].add(other)
            touching[other].add(one)
        return touching

    def _advance(self) -> Array:
        step_s, steps = self.model.opt.timestep, []
        for _ in range(round(self.tick_s / step_s)):
            steps.append(advance(self.model, self.data, step_s))
            self._note_contacts()
        return np.concatenate(steps)

    def _note_contacts(self) -> None:
        """The forces between two parts add up, so that a grip's squeeze cancels."""
        contacts, wrench = self.data.contact, np.zeros(6)
        totals: dict[tuple[str, str], Array] = defaultdict(lambda: np.zeros(3))
        for index in np.flatnonzero(self._of_arm[contacts.geom].any(axis=1)).tolist():
            mujoco.mj_contactForce(self.model, self.data, index, wrench)
            force = wrench[:3] @ contacts.frame[index].reshape(3, 3)
            one, other = (self._parts[geom] for geom in contacts.geom[index])
            totals[other, one] += force
            totals[one, other] -= force
        for (part, other), force in totals.items():
            if "/" in part and part != other:
                self._peaks[part, other] = max(length(force), self._peaks.get((part, other), 0.0))


def _part(body: str) -> str:
    """Like `left/link6`, `left/hand`, `left/fingers`, `table` or `cup`."""
    arm, _, name = body.rpartition("/")
    if name in FINGERS:
        return f"{arm}/fingers"
    return "table" if body == "world" else body.replace("fr3_", "")
