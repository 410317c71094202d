"""What really happens on the Franka twins, read from the simulator's own contacts."""

from __future__ import annotations

import copy
from collections import defaultdict
from typing import Any

import mujoco
import numpy as np

from robots._shared.arms.fr3 import FINGERS, UNSEEN
from robots._shared.cell.cell_file import CellFile
from robots._shared.franka_twin.chest import CHEST, DRAWER, HANDLE, INSIDE
from robots._shared.franka_twin.rig import Twin
from robots._shared.franka_twin.tabletop import THINGS, Tabletop
from robots._shared.franka_twin.tableware import BASKET, BASKET_HALVES, PIECES
from robots._shared.simulation.mujoco_pose import pose_of
from robots._shared.simulation.mujoco_twin import advance
from rpent.geometry.vectors import Array
from rpent.rpc.server import Methods

_SETTLING_S = 2.0
_UPRIGHT = 0.9


class ContactTwin(Twin):
    """A twin that notes every contact of an arm, at every physics step."""

    names: tuple[str, ...]
    """The bodies of the things on the table."""

    def reset(self, seed: int) -> None:
        model = self.model
        self._bodies = [model.body(body).name for body in model.geom_bodyid]
        parts, self._part_of = np.unique([_part(b) for b in self._bodies], return_inverse=True)
        self._parts: list[str] = parts.tolist()
        self._of_arm = np.array(["/" in body for body in self._bodies])
        self._peaks = np.zeros((len(parts), len(parts)))
        super().reset(seed)

    def look(self) -> dict[str, Any]:
        """The things and grips as they are, and the peak of each contact since the last look."""
        peaks, self._peaks = self._peaks, np.zeros_like(self._peaks)
        bodies = {name: self.data.body(name) for name in self.names}
        return {
            "contacts": [
                [self._parts[part], self._parts[other], float(peaks[part, other])]
                for part, other in np.argwhere(peaks)
                if "/" in self._parts[part]
            ],
            "centres": {name: body.xipos.copy() for name, body in bodies.items()},
            "ups": {name: body.xmat[2::3].copy() for name, body in bodies.items()},
            "held": {arm: self.held_by(arm) for arm in self._bases},
        }

    def held_by(self, arm: str) -> list[str]:
        """What both of an arm's fingers touch."""
        touching = self._touching(self.data)
        one, other = (touching[f"{arm}/{finger}"] for finger in FINGERS)
        return sorted(one & other & set(self.names))

    def _settled(self) -> Any:
        """The twin stands still between calls, so a copy of it gets time to settle."""
        data = copy.copy(self.data)
        mujoco.mj_step(self.model, data, round(_SETTLING_S / self.model.opt.timestep))
        return data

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
        contacts = self.data.contact
        own = self._of_arm[contacts.geom].any(axis=1) & (contacts.efc_address >= 0)
        if not own.any():
            return
        # With elliptic cones, a contact's first three constraints are its force in its own frame.
        local = self.data.efc_force[contacts.efc_address[own, None] + np.arange(3)]
        forces = (local[:, None] @ contacts.frame[own].reshape(-1, 3, 3))[:, 0]
        totals = np.zeros((*self._peaks.shape, 3))
        np.add.at(totals, tuple(self._part_of[contacts.geom[own]].T), forces)
        sizes = np.linalg.norm(totals - totals.transpose(1, 0, 2), axis=2)
        np.maximum(self._peaks, sizes, out=self._peaks)


class TrueTwin(ContactTwin):
    """The twin of two arms, which also tells what lies in the basket."""

    names = (*PIECES, BASKET)

    def reset(self, seed: int) -> None:
        self.hide_basket(False)
        super().reset(seed)

    def methods(self) -> Methods:
        calls = (self.pieces, self.look, self.hide_basket)
        return {f"truth.{call.__name__}": call for call in calls}

    def hide_basket(self, hidden: bool = True) -> None:
        """The cameras then see through it, as they would through glass."""
        own = self.model.geom_bodyid == self.model.body(BASKET).id
        self.model.geom_group[own], self._frames = UNSEEN * hidden, {}

    def pieces(self) -> dict[str, dict[str, Any]]:
        """Each piece's centre of mass, and whether it lies in the basket, free of both hands."""
        data = self._settled()
        basket, touching, found = data.body(BASKET), self._touching(data), {}
        for name in PIECES:
            centre = data.body(name).xipos
            local = (centre - basket.xpos) @ basket.xmat.reshape(3, 3)
            within = abs(local[0]) < BASKET_HALVES[0] and abs(local[1]) < BASKET_HALVES[1]
            resting = bool(touching[name]) and touching[name] <= {BASKET, *PIECES}
            found[name] = {"centre": centre.tolist(), "in_basket": bool(within and resting)}
        return found


class TrueTabletop(ContactTwin):
    """The twin of one arm, which also tells where each thing lies and how open the drawer is."""

    names = (*THINGS, CHEST, DRAWER)

    def __init__(self, file: CellFile) -> None:
        super().__init__(file, Tabletop())

    def methods(self) -> Methods:
        return {f"truth.{call.__name__}": call for call in (self.things, self.drawer, self.look)}

    def drawer(self) -> dict[str, Any]:
        """How far it is drawn out, in metres, and where the middle of its handle is."""
        data = self._settled()
        bar = data.geom(HANDLE).xpos
        return {"opened_m": float(data.joint(DRAWER).qpos[0]), "handle": bar.tolist()}

    def things(self) -> dict[str, dict[str, Any]]:
        """Each loose thing's centre of mass, what it touches, and whether it is in the drawer."""
        data = self._settled()
        drawer, touching, found = pose_of(data.body(DRAWER)), self._touching(data), {}
        for name in THINGS:
            body = data.body(name)
            local = drawer.to_local(body.xipos)
            within = (local > INSIDE[0]).all() and (local < INSIDE[1]).all()
            touches = {_part(other) for other in touching[name]}
            found[name] = {
                "centre": body.xipos.tolist(),
                "upright": bool(body.xmat[8] > _UPRIGHT),
                "touches": sorted(touches),
                "in_drawer": bool(within and touches and touches <= set(self.names)),
            }
        return found


def _part(body: str) -> str:
    """Like `left/link6`, `left/hand`, `left/fingers`, `table` or `cup`."""
    arm, _, name = body.rpartition("/")
    if name in FINGERS:
        return f"{arm}/fingers"
    return "table" if body == "world" else body.replace("fr3_", "")
