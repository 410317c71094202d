"""Draws LIBERO's scenes pixel for pixel as robosuite does, and loads them sooner.

robosuite gives each scene a GL context of its own, and fills it with every mesh and texture. Here
a process has one, in which scenes share what they have in common. Images are decoded on another
thread while MuJoCo compiles the meshes.
"""

from __future__ import annotations

import atexit
import functools
import weakref
from collections import deque
from collections.abc import Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import mujoco
import numpy as np
from OpenGL.raw.GL.VERSION import GL_1_1, GL_1_3, GL_2_1, GL_3_0
from PIL import Image
from robosuite.utils import binding_utils

# What this many of the latest scenes drew stays uploaded, at up to 300 MB a scene.
_RECENT_SCENES = 3


@dataclass(frozen=True)
class _Pixels:
    """A decoded image, at four bytes a pixel."""

    width: int
    height: int
    srgb: bool
    data: bytes


class _Upload:
    """A GL texture, or a mesh's two display lists, which are deleted when no scene holds this."""

    def __init__(self, name: int, *, is_texture: bool) -> None:
        self.name = name
        weakref.finalize(self, _unused.append, (name, is_texture))


_uploads: weakref.WeakValueDictionary[Hashable, _Upload] = weakref.WeakValueDictionary()
_recent: deque[list[_Upload]] = deque(maxlen=_RECENT_SCENES)
# The collector may run while another GL context is current, so deleting waits for the next scene.
_unused: list[tuple[int, bool]] = []
_decoder = ThreadPoolExecutor(1)


class Textures:
    """A scene's image files by texture name, each decoded in the background unless uploaded."""

    def __init__(self) -> None:
        self.files: dict[str, Path] = {}
        self._decoded: dict[Path, Future[_Pixels]] = {}

    def add(self, name: str, file: Path) -> None:
        self.files[name] = file = file.resolve()
        keys = {(file, cube) for cube in (False, True)}
        if file not in self._decoded and keys.isdisjoint(_uploads):
            self._decoded[file] = _decoder.submit(_decode, file)

    def pixels(self, file: Path) -> _Pixels:
        return self._decoded.pop(file).result() if file in self._decoded else _decode(file)


class RenderContext(binding_utils.MjRenderContextOffscreen):  # type: ignore[misc]
    """Becomes the offscreen renderer of a `sim` whose model has blanks for these `textures`."""

    con: Any

    def __init__(self, sim: Any, textures: Textures) -> None:
        self._textures = textures
        self._held: list[_Upload] = []
        with mock.patch.object(binding_utils, "GLContext", return_value=_gl_context()):
            super().__init__(sim, device_id=-1)
        self.vopt.geomgroup[0] = 0  # The collision shapes.

    def render(self, *args: Any, **kwargs: Any) -> None:
        self.gl_ctx.make_current()
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self.con)
        super().render(*args, **kwargs)

    def update_offscreen_size(self, width: int, height: int) -> None:
        mujoco.mjr_resizeOffscreen(width, height, self.con)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self.con)

    def __del__(self) -> None:
        """Give MuJoCo back its blanks, which it is about to delete, and keep the GL context."""
        if hasattr(self, "_blanks"):
            self.con.texture = self._blanks

    def _set_mujoco_context_and_buffers(self) -> None:
        model = self.model._model
        _delete_unused()
        if not model.light_castshadow.any():
            model.vis.quality.shadowsize = 0
        faces, hulls = model.mesh_facenum.copy(), model.mesh_graphadr.copy()
        model.mesh_facenum, model.mesh_graphadr = 0, -1
        try:
            super()._set_mujoco_context_and_buffers()
        finally:
            model.mesh_facenum, model.mesh_graphadr = faces, hulls
        self._blanks = self.con.texture.copy()
        drawn = (model.geom_type == mujoco.mjtGeom.mjGEOM_MESH) & (model.geom_group != 0)
        for mesh in np.unique(model.geom_dataid[drawn]).tolist():
            self._share_mesh(model, mesh)
        for name, file in self._textures.files.items():
            self._share_texture(model, model.texture(name).id, file)
        _recent.append(self._held)

    def _share_mesh(self, model: Any, mesh: int) -> None:
        """MuJoCo draws mesh i with display list `baseMesh + 2 i`. Make that call the shared one."""
        start, count = model.mesh_vertadr[mesh], model.mesh_vertnum[mesh]
        file = model.paths[model.mesh_pathadr[mesh] :].partition(b"\0")[0]
        key, base = (file, hash(model.mesh_vert[start:][:count].tobytes())), self.con.baseMesh
        if (upload := _uploads.get(key)) is None:
            upload = _uploads[key] = _Upload(GL_1_1.glGenLists(2), is_texture=False)
            self.con.baseMesh = upload.name - 2 * mesh
            mujoco.mjr_uploadMesh(model, self.con, mesh)
            self.con.baseMesh = base
        GL_1_1.glNewList(base + 2 * mesh, GL_1_1.GL_COMPILE)
        GL_1_1.glCallList(upload.name)
        GL_1_1.glEndList()
        self._held.append(upload)

    def _share_texture(self, model: Any, texture: int, file: Path) -> None:
        cube = bool(model.tex_type[texture] != mujoco.mjtTexture.mjTEXTURE_2D)
        if (upload := _uploads.get((file, cube))) is None:
            pixels, names = self._textures.pixels(file), np.zeros(1, np.uint32)
            GL_1_1.glGenTextures(1, names)
            upload = _uploads[file, cube] = _Upload(int(names[0]), is_texture=True)
            self.con.texture[texture] = upload.name
            # This binds the texture and sets its filters. The image then replaces the blank.
            mujoco.mjr_uploadTexture(model, self.con, texture)
            _fill_bound_texture(pixels, cube=cube)
        self.con.texture[texture] = upload.name
        self._held.append(upload)


@functools.cache
def _gl_context() -> Any:
    context = binding_utils.GLContext(max_width=640, max_height=480, device_id=-1)
    atexit.register(context.free)
    return context


def _decode(file: Path) -> _Pixels:
    with Image.open(file) as image:
        rgb = image if image.mode == "RGB" else image.convert("RGB")
        return _Pixels(*image.size, "srgb" in image.info, rgb.tobytes("raw", "RGBX"))


def _fill_bound_texture(pixels: _Pixels, *, cube: bool) -> None:
    """As in MuJoCo, a cube has the one image on every face, and is never sRGB."""
    faces = [GL_1_3.GL_TEXTURE_CUBE_MAP_POSITIVE_X + face for face in range(6)]
    stored = GL_2_1.GL_SRGB8 if pixels.srgb and not cube else GL_1_1.GL_RGB
    layout = pixels.width, pixels.height, 0, GL_1_1.GL_RGBA, GL_1_1.GL_UNSIGNED_BYTE
    for target in faces if cube else [GL_1_1.GL_TEXTURE_2D]:
        GL_1_1.glTexImage2D(target, 0, stored, *layout, pixels.data)
    GL_3_0.glGenerateMipmap(GL_1_3.GL_TEXTURE_CUBE_MAP if cube else GL_1_1.GL_TEXTURE_2D)


def _delete_unused() -> None:
    while _unused:
        name, is_texture = _unused.pop()
        if is_texture:
            GL_1_1.glDeleteTextures(1, np.array([name], np.uint32))
        else:
            GL_1_1.glDeleteLists(name, 2)
