"""Tells from an arm's external joint torques whether a link, and not the hand, is touching."""

from __future__ import annotations

import numpy as np

from rpent.body import ArmBody
from rpent.geometry.vectors import Array, length, vector

# A Franka's estimate of an external torque is off by about this much.
_NOISE_NM = 0.5
# Less than this over all joints may be a bias of that estimate.
_LEAST_NM = 3.0
# Keeps a point beside a joint's axis from explaining the torques with a huge force.
_USUAL_FORCE_N = 40.0
# A link must explain the torques this much better than the hand, in squared standard deviations.
_EVIDENCE = 4.0
# A load may press anywhere within this box, in the hand's frame.
_LOAD = vector([(x, y, z) for x in (-0.1, 0, 0.1) for y in (-0.1, 0, 0.1) for z in (0, 0.1)])


def link_contact(body: ArmBody, joints: Array, torques: Array) -> tuple[float, str] | None:
    """The force in newtons and the link, if one force on a link fits the torques (J,) best.

    Near the base few joints feel a contact, so there the force is a lower bound.
    """
    if length(torques) < _LEAST_NM:
        return None
    frames, count = body.frames(joints[None])[0], len(joints)
    axes = np.einsum("jab,jb->ja", frames[:-1, :3, :3], body.axes)
    fits = []
    for index, (name, corners) in enumerate(body.links.items()):
        local = np.concatenate([corners, _LOAD]) if index == count else corners
        points = local @ frames[index, :3, :3].T + frames[index, :3, 3]
        levers = np.cross(axes, points[:, None] - frames[:-1, :3, 3])
        levers[:, index + 1 :] = 0
        across = levers.transpose(0, 2, 1)
        ridge = (_NOISE_NM / _USUAL_FORCE_N) ** 2 * np.eye(3)
        forces = np.linalg.solve(across @ levers + ridge, across @ torques[:, None])
        costs = (((levers @ forces)[..., 0] - torques) ** 2).sum(axis=1) / _NOISE_NM**2
        costs += (forces[..., 0] ** 2).sum(axis=1) / _USUAL_FORCE_N**2
        fits.append((float(costs.min()), length(forces[costs.argmin(), :, 0]), name))
    cost, force, link = min(fits[:-1])
    return (force, link) if cost + _EVIDENCE < fits[-1][0] else None
