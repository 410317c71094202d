"""Keeps an episode's scene up to date with its cameras."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from rpent.episode.context import Context
from rpent.geometry.vectors import Array, Mask
from skills.motion.hand import hands_of
from skills.perception.pixels import require_depth
from skills.perception.scene.model import Scene
from skills.perception.scene.thing import Thing
from skills.perception.scene.view import View

# A load's points may be this far outside its measured shape, and in space that was free, this far.
_LOAD_SLACK_M, _SWUNG_M = 0.012, 0.05


class Senses:
    """The scene, and how current it is."""

    def __init__(self) -> None:
        self.scene = Scene()
        self.valid_at = -1
        """The last moment at which the robot is known not to have changed the scene unseen."""
        self.before: list[Thing] | None = None
        """The things as they were when the running call began, once a look has replaced them."""
        self.in_motion = False
        self.lock = threading.RLock()
        """Held by whichever tool is using the scene."""
        self._colour_only: set[str] = set()

    @contextlib.contextmanager
    def moving(self) -> Iterator[None]:
        """The block is one call of a moving tool."""
        with self.lock:
            self.in_motion, self.before = True, None
            try:
                yield
            finally:
                self.in_motion = False

    def look(self, context: Context, cameras: Iterable[str]) -> list[View]:
        """Add what these cameras see now, and return their views."""
        views = []
        for camera in (each for each in cameras if each not in self._colour_only):
            frame = context.look(camera)
            if frame.depth is None:
                self._colour_only.add(camera)
                continue
            if context.moved and self.before is None:
                self.before = self.scene.things
            view = next((each for each in self.scene.space.views if each.source is frame), None)
            if view is None:
                self.scene.add(frame, context.info.workspace, _carried(context))
                self.scene.space.views[-1].moment = context.episode.observations.moment
            views.append(view or self.scene.space.views[-1])
        return views

    def update(self, context: Context, *, thorough: bool) -> None:
        """Look if the scene may have changed. If `thorough`, also use any frame that is at hand."""
        observations = context.episode.observations
        cameras = observations.at_hand() if thorough or context.info.guarded else []
        if self.valid_at != observations.moment:
            cameras = list(dict.fromkeys([*fixed_cameras(context), *cameras]))
        self.look(context, cameras)
        self.valid_at = observations.moment


def senses_of(context: Context) -> Senses:
    scratch = context.episode.scratch
    senses: Senses = scratch.get("senses") or scratch.setdefault("senses", Senses())
    return senses


def scene_of(context: Context, *, every_camera: bool = False) -> Scene:
    """The scene as it is now. Ids are the same in a replay only if `every_camera` has looked."""
    senses = senses_of(context)
    if not context.moved:
        if not senses.scene.space.views:
            require_depth(context.frame())
        if every_camera:
            senses.look(context, context.info.cameras)
        senses.update(context, thorough=True)
    return senses.scene


def look(context: Context, cameras: Iterable[str] | None = None) -> list[View]:
    """Look in mid-motion, by default with the cameras that are not on a hand."""
    return senses_of(context).look(context, fixed_cameras(context) if cameras is None else cameras)


def fixed_cameras(context: Context) -> list[str]:
    """The scene camera, and on a guarded robot, whose frames cost nothing, all the others too."""
    return list(context.info.cameras if context.info.guarded else context.info.cameras[:1])


def _carried(context: Context) -> Callable[[Array], Mask]:
    loads = [(context.state.arms[name].pose, hand.load) for name, hand in hands_of(context).items()]

    def carried(points: Array) -> Mask:
        inside = np.zeros(len(points), bool)
        for pose, load in loads:
            if load is not None:
                gaps = load.hull.distances(pose.to_local(points), _SWUNG_M)
                inside |= gaps < _LOAD_SLACK_M
                near = np.flatnonzero(~inside & (gaps < _SWUNG_M))
                inside[near] = senses_of(context).scene.space.free(points[near])
        return inside

    return carried
