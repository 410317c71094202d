"""Reads an arm's `ArmBody` from its MuJoCo model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from robots._shared.simulation.mujoco_body import geom_outline
from robots._shared.simulation.mujoco_pose import pose_of
from rpent.body import HAND, ArmBody
from rpent.geometry.hull import Hull
from rpent.geometry.pose import Pose, turned
from rpent.geometry.vectors import Array, length, vector


def body_of(model: Any, data: Any, joints: Sequence[int], hand: Pose, rest: Array) -> ArmBody:
    """`data` may be in any posture, and `hand` is the point between the fingertips there.

    Each joint must be at its body's origin. A link with no shape that collides has the ones drawn.
    """
    bodies = model.jnt_bodyid[list(joints)].tolist()
    frames = [pose_of(data.body(body)) for body in bodies]
    offsets, before = [], Pose(np.zeros(3), np.eye(3))
    for joint, frame in zip(joints, frames, strict=True):
        turn = frame.rotation @ model.jnt_axis[joint] * data.qpos[model.jnt_qposadr[joint]]
        offsets.append(before.inverse.carrying(Pose(frame.position, turned(frame.rotation, -turn))))
        before = frame
    offsets.append(before.inverse.carrying(hand))

    def corners(own: Sequence[int]) -> Array:
        geoms = np.isin(model.geom_bodyid, own)
        if (solid := geoms & (model.geom_contype + model.geom_conaffinity > 0)).any():
            geoms = solid
        return np.concatenate(
            [
                pose_of(data.body(model.geom_bodyid[geom])).to_world(geom_outline(model, geom))
                for geom in np.flatnonzero(geoms).tolist()
            ]
        )

    links = {
        f"link{number}": Hull(frame.to_local(corners([body]))).vertices
        for number, (body, frame) in enumerate(zip(bodies, frames, strict=True), 1)
    }
    carried = [body for body in range(bodies[-1] + 1, model.nbody) if _on(model, body, bodies[-1])]
    if palm := [body for body in carried if model.body_weldid[body] == bodies[-1]]:
        links[HAND] = Hull(hand.to_local(corners(palm))).vertices
    else:
        links[HAND] = hand.to_local(corners(bodies[-1:]))
    first = next(body for body in carried if body not in palm)
    finger = hand.to_local(corners([body for body in carried if model.body_weldid[body] == first]))
    finger *= np.sign(finger[:, 1].mean()) * vector([1, 1, 0]) + vector([0, 0, 1])
    finger[:, 1] -= finger[:, 1].min()
    return ArmBody(
        offsets=vector([offset.matrix for offset in offsets]),
        axes=vector(model.jnt_axis[list(joints)]),
        limits=vector(model.jnt_range[list(joints)]),
        rest=vector(rest),
        links=links,
        finger=Hull(finger).vertices,
    )


def strongest(on_hand: Array, on_links: Array) -> tuple[float, str | None]:
    """The greatest of the forces (3,) and (J, 3), and its link unless it is on the hand."""
    sizes, hand = np.linalg.norm(on_links, axis=1), length(on_hand)
    link = int(sizes.argmax())
    return (float(sizes[link]), f"link{link + 1}") if sizes[link] > hand else (hand, None)


def _on(model: Any, body: int, carrier: int) -> bool:
    while body > carrier:
        body = model.body_parentid[body]
    return bool(body == carrier)
