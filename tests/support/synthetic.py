"""Depth frames of small scenes of boxes and cups on a table at z = 0, by casting rays."""

from dataclasses import dataclass

import numpy as np

from rpent.geometry.camera import Frame, pinhole
from rpent.geometry.depth_noise import like_a_d455
from skills.perception.scene.model import Scene

WORKSPACE = [[-0.5, -0.5, 0], [0.5, 0.5, 0.6]]
FRONT, ABOVE = (0.62, 0.05, 0.55), (0.05, 0.0, 0.6)


@dataclass
class Box:
    foot: tuple
    size: tuple
    yaw: float = 0.0

    def depths(self, origin, rays):
        cos, sin = np.cos(self.yaw), np.sin(self.yaw)
        turn, half = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]), np.divide(self.size, 2)
        start, ways = (origin - self.foot) @ turn - [0, 0, half[2]], rays @ turn + 1e-12
        ends = np.sort([(side * half - start) / ways for side in (-1, 1)], axis=0)
        enter, leave = ends[0].max(axis=-1), ends[1].min(axis=-1)
        return np.where(enter < leave, enter, np.inf)


@dataclass
class Cup:
    """An upright tube with a floor."""

    foot: tuple
    radius: float
    height: float

    def depths(self, origin, rays):
        start, found = origin - self.foot, []
        inner = self.radius - 0.005
        for z, least, most in ((self.height, inner, self.radius), (0.008, 0, inner)):
            depth = (z - start[2]) / rays[..., 2]
            radii = np.linalg.norm(start[:2] + depth[..., None] * rays[..., :2], axis=-1)
            found.append(np.where((radii >= least) & (radii <= most), depth, np.inf))
        a, b = (rays[..., :2] ** 2).sum(axis=-1), rays[..., :2] @ start[:2]
        for radius, side in ((self.radius, -1), (inner, 1)):
            square = b**2 - a * (start[:2] @ start[:2] - radius**2)
            depth = (-b + side * np.sqrt(np.abs(square))) / a
            z = start[2] + depth * rays[..., 2]
            found.append(np.where((square > 0) & (z > 0) & (z < self.height), depth, np.inf))
        return np.min(found, axis=0)


def open_box(foot, size, wall=0.008):
    (x, y, z), (long, wide, high) = foot, size
    walls = [Box((x + side * long / 2, y, z), (wall, wide, high)) for side in (-1, 1)]
    walls += [Box((x, y + side * wide / 2, z), (long + wall, wall, high)) for side in (-1, 1)]
    return [Box(foot, (long, wide, wall)), *walls]


def cabinet(x=-0.1, pulled=0.0):
    """Two drawers that face +x, with bars at heights of 0.06 and 0.16. The upper may be pulled."""
    shapes = [Box((x - 0.12, 0, 0), (0.24, 0.26, 0.22))]
    if pulled:
        shapes += open_box((x + pulled / 2, 0, 0.125), (pulled, 0.22, 0.07))
    for height, front in ((0.06, x), (0.16, x + pulled)):
        shapes.append(Box((front + 0.032, 0, height - 0.007), (0.014, 0.1, 0.014)))
        shapes += [
            Box((front + 0.013, y, height - 0.004), (0.026, 0.008, 0.008)) for y in (-0.04, 0.04)
        ]
    return shapes


def frame_of(shapes, eye=FRONT, noisy=True):
    origin, intrinsics = np.array(eye), pinhole(400, 400, 0.8)
    ahead = -origin / np.linalg.norm(origin)
    right = np.cross(ahead, [-1, 0, 1])
    right /= np.linalg.norm(right)
    cam2world = np.eye(4)
    cam2world[:3] = np.column_stack([right, np.cross(ahead, right), ahead, origin])
    pixels = np.stack([*np.mgrid[:400, :400][::-1], np.ones((400, 400))], axis=-1)
    rays = pixels @ (cam2world[:3, :3] @ np.linalg.inv(intrinsics)).T
    depths = [-origin[2] / rays[..., 2], *(shape.depths(origin, rays) for shape in shapes)]
    rgb = np.full((400, 400, 3), 128, np.uint8)
    frame = Frame(rgb, np.min(depths, axis=0).astype(np.float32), intrinsics, cam2world)
    return like_a_d455(frame) if noisy else frame


def scene_with(shapes, eyes=(FRONT, ABOVE), noisy=True):
    scene = Scene()
    for eye in eyes:
        scene.add(frame_of(shapes, eye, noisy), WORKSPACE)
    return scene
