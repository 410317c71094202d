"""Tells what a hand has closed on, and how that really hangs."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from rpent.geometry.pose import Pose, turned
from rpent.geometry.vectors import Array, vector
from skills.motion.arm import Arm
from skills.motion.load import Load, Shape
from skills.perception.scene.cloud import one_per_cell
from skills.perception.scene.model import Scene
from skills.perception.scene.registration import misfit, register
from skills.perception.scene.senses import fixed_cameras, senses_of
from skills.perception.scene.thing import LARGEST_LOAD_M, Thing
from skills.perception.scene.view import View

_REACH_M = 0.03
# Less than this is within the error of a measurement.
_SAG_RAD = 0.2


def shape_of(thing: Thing) -> tuple[Shape, Pose]:
    """A thing's shape, and where that stands."""
    foot = vector([*thing.centre, thing.bottom])
    points = thing.solid[one_per_cell(thing.solid, 0.005)] - foot
    under = points[points[:, 2] < points[:, 2].min() + 0.008] * [1, 1, 0]
    return Shape(np.concatenate([points, under]), thing.rim is not None, thing.id), Pose(
        foot, np.eye(3)
    )


def take(arm: Arm, scene: Scene, thing: Thing, shift: float = 0.0) -> None:
    """The fingers have closed on a thing, and have pushed it by `shift` along their axis."""
    shape, stood = shape_of(thing)
    arm.hand.load = Load.of(shape, arm.pose.inverse.carrying(stood).moved([0, shift, 0]))
    scene.take(thing)


def take_nearest(arm: Arm, scene: Scene) -> None:
    """The fingers have closed on something. If it is a loose thing of the scene, it is the load."""
    thing = scene.thing_at(arm.pose.position, max(arm.state.opening / 2, 0.01) + 0.012)
    if thing is not None and thing.footprint[1][0] < LARGEST_LOAD_M:
        fixed = any(part.kind in ("drawer", "door", "knob") for part in scene.parts(thing))
        if not fixed and thing.footprint[1][1] < 0.22:
            take(arm, scene, thing)


def left_behind(arm: Arm, thing: Thing) -> bool:
    """Whether fingers that are nearly shut have missed: the thing's foot shows where it stood."""
    if arm.state.opening > 1.5 * arm.info.gripper.held_gap or arm.hand.load is None:
        return False
    risen = arm.pose.to_world(arm.hand.load.foot)[2] - thing.bottom
    heights = thing.cloud.xyz[:, 2] - thing.bottom
    foot = thing.cloud[(heights > 0.008) & (heights < risen - 0.01)]
    through, shown = View(arm.context.look(arm.context.info.cameras[0])).compare(
        foot.xyz, foot.errors
    )
    return bool(shown.sum() > max(20, 2 * through.sum()))


def measure_load(arm: Arm) -> None:
    """Look at a load that has been lifted, and fit its shape to what is there."""
    context, load = arm.context, arm.hand.load
    if load is None or load.shape is None:
        return
    guess, model = arm.pose.carrying(load.place), KDTree(load.shape.points)
    reach = float(np.linalg.norm(load.hull.vertices, axis=1).max()) + 0.01
    frames = (context.look(camera) for camera in fixed_cameras(context))
    views = [View(frame) for frame in frames if frame.depth is not None]
    seen = np.concatenate([np.zeros((0, 3)), *(_new_near(arm, view, reach) for view in views)])
    if len(seen) < 40:
        return
    noise = 0.0035 + views[0].error_at_1m
    guesses = [guess]
    if misfit(model, seen, guess, _REACH_M) > 2 * noise:
        pivot, hand = arm.pose.position, arm.pose.rotation
        turns = [
            turned(np.eye(3), axis * angle)
            for axis in hand.T[:2]
            for angle in np.linspace(-1.4, 1.4, 8)
        ]
        swung = [
            Pose(pivot + turn @ (guess.position - pivot), turn @ guess.rotation) for turn in turns
        ]
        guesses += sorted(swung, key=lambda each: misfit(model, seen, each, _REACH_M))[:2]
    found, miss = min(
        (register(model, seen, each, _REACH_M) for each in guesses), key=lambda fit: fit[1]
    )
    if miss < min(2.5 * noise, misfit(model, seen, guess, _REACH_M) - 0.0008):
        sag = load.place if guess.rotation[:, 2] @ found.rotation[:, 2] < np.cos(_SAG_RAD) else None
        arm.hand.load = Load.of(load.shape, arm.pose.inverse.carrying(found), sag)


def _new_near(arm: Arm, view: View, reach: float) -> Array:
    """The points near the fingertips that are of neither the robot nor the scene."""
    space, tips = senses_of(arm.context).scene.space, arm.pose.position
    frame = view.frame
    points = frame.points[::2, ::2][frame.valid[::2, ::2]]
    points = points[np.abs(points - tips).max(axis=1) < reach]
    points = points[
        (np.linalg.norm(points - tips, axis=1) < reach)
        & (points[:, 2] > space.table_z(points) + 0.012)
    ]
    body = frame.body.copy()
    body[:, 3:6] += 3 * view.error_at_1m
    points = points[~replace(frame, body=body).on_robot(points)]
    points = points[one_per_cell(points, 0.004)]
    # What has come into space that was seen to be free is the load.
    known = space.cloud.xyz[np.abs(space.cloud.xyz - tips).max(axis=1) < reach + 0.02]
    apart = np.isinf(KDTree(known).query(points, distance_upper_bound=0.012)[0])
    return vector(points[apart & (space.free(points) | (points[:, 2] > tips[2] - 0.05))])
