"""Draws LIBERO's scenes pixel for pixel as robosuite does, and loads them sooner.

robosuite gives each scene a GL context of its own, and fills it with every mesh and texture. Here
a process has one, in which scenes share what they have in common. Textures go to it straight from
their files, while MuJoCo compiles a model that has blanks in their place.
"""

from __future__ import annotations

import atexit
import functools
import weakref
from collections import deque
from collections.abc import Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest import mock

import cv2
import mujoco
import numpy as np
from numpy.typing import NDArray
from OpenGL.raw.GL.VERSION import GL_1_1, GL_1_2, GL_1_3, GL_2_1, GL_3_0
from PIL import Image
from robosuite.utils import binding_utils

from robots.libero.model_cache import TextureFile
from rpent.errors import Fault

# What this many of the latest scenes drew stays uploaded, at up to 300 MB a scene.
_RECENT_SCENES = 3


class Upload:
    """A GL texture, or a mesh's two display lists. It is deleted when no scene holds it."""

    def __init__(self, name: int, *, is_texture: bool) -> None:
        self.name = name
        weakref.finalize(self, _unused.append, (name, is_texture))


_uploads: weakref.WeakValueDictionary[Hashable, Upload] = weakref.WeakValueDictionary()
_recent: deque[list[Upload]] = deque(maxlen=_RECENT_SCENES)
# The collector may run while another GL context is current, so deleting waits for the next scene.
_unused: list[tuple[int, bool]] = []


def upload_textures(files: Mapping[str, TextureFile]) -> dict[str, Upload]:
    """The GL texture for each name. Only those that no recent scene used are read."""
    _gl_context().make_current()
    _delete_unused()
    held = {file: _uploads.get(file) for file in files.values()}
    new = [file for file, upload in held.items() if upload is None]
    with ThreadPoolExecutor(1) as decoder:
        for file, bgr in zip(new, decoder.map(_decode, new), strict=True):
            held[file] = _uploads[file] = _upload_texture(file, bgr)
    return {name: _uploads[file] for name, file in files.items()}


class RenderContext(binding_utils.MjRenderContextOffscreen):  # type: ignore[misc]
    """Becomes the offscreen renderer of a `sim` whose model has blanks for these `textures`."""

    con: Any

    def __init__(self, sim: Any, textures: Mapping[str, Upload]) -> None:
        model = sim.model._model
        with mock.patch.object(binding_utils, "GLContext", return_value=_gl_context()):
            super().__init__(sim, device_id=-1)
        self.vopt.geomgroup[0] = 0  # The collision shapes.
        self._blanks = self.con.texture.copy()
        for name, upload in textures.items():
            self.con.texture[model.texture(name).id] = upload.name
        drawn = (model.geom_type == mujoco.mjtGeom.mjGEOM_MESH) & (model.geom_group != 0)
        meshes = [self._link_mesh(model, mesh) for mesh in set(model.geom_dataid[drawn].tolist())]
        self._held = [*textures.values(), *meshes]
        _recent.append(self._held)

    def render(self, *args: Any, **kwargs: Any) -> None:
        self.gl_ctx.make_current()
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self.con)
        super().render(*args, **kwargs)

    def update_offscreen_size(self, width: int, height: int) -> None:
        self.gl_ctx.make_current()
        mujoco.mjr_resizeOffscreen(width, height, self.con)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self.con)

    def __del__(self) -> None:
        """Give MuJoCo back its blanks, which it is about to delete, and keep the GL context."""
        if hasattr(self, "_blanks"):
            self.con.texture = self._blanks

    def _set_mujoco_context_and_buffers(self) -> None:
        """Make MuJoCo's context with empty meshes, and with no shadow map unless one is used."""
        model = self.model._model
        if not model.light_castshadow.any():
            model.vis.quality.shadowsize = 0
        faces, hulls = model.mesh_facenum.copy(), model.mesh_graphadr.copy()
        model.mesh_facenum, model.mesh_graphadr = 0, -1
        super()._set_mujoco_context_and_buffers()
        model.mesh_facenum, model.mesh_graphadr = faces, hulls

    def _link_mesh(self, model: Any, mesh: int) -> Upload:
        """MuJoCo draws mesh i with display list `baseMesh + 2 i`. Make that call the shared one."""
        start, count = model.mesh_vertadr[mesh], model.mesh_vertnum[mesh]
        file = model.paths[model.mesh_pathadr[mesh] :].partition(b"\0")[0]
        key, base = (file, hash(model.mesh_vert[start:][:count].tobytes())), self.con.baseMesh
        if (upload := _uploads.get(key)) is None:
            upload = _uploads[key] = Upload(GL_1_1.glGenLists(2), is_texture=False)
            self.con.baseMesh = upload.name - 2 * mesh
            mujoco.mjr_uploadMesh(model, self.con, mesh)
            self.con.baseMesh = base
        GL_1_1.glNewList(base + 2 * mesh, GL_1_1.GL_COMPILE)
        GL_1_1.glCallList(upload.name)
        GL_1_1.glEndList()
        return upload


@functools.cache
def _gl_context() -> Any:
    context = binding_utils.GLContext(max_width=640, max_height=480, device_id=-1)
    atexit.register(context.free)
    return context


def _decode(file: TextureFile) -> NDArray[np.uint8]:
    """(H, W, 3), in the order blue, green, red."""
    bgr = cv2.imread(str(file.path), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    if bgr is None:
        raise Fault(f"The texture {file.path} is missing or damaged. Install LIBERO again.")
    return np.asarray(bgr)


def _upload_texture(file: TextureFile, bgr: NDArray[np.uint8]) -> Upload:
    """With MuJoCo's settings. A cube has the one image on every face, and is never sRGB."""
    kind, stored, wrap = GL_1_1.GL_TEXTURE_2D, GL_1_1.GL_RGB, GL_1_1.GL_REPEAT
    faces = [kind]
    with Image.open(file.path) as header:
        if file.cube:
            kind, wrap = GL_1_3.GL_TEXTURE_CUBE_MAP, GL_1_2.GL_CLAMP_TO_EDGE
            faces = [GL_1_3.GL_TEXTURE_CUBE_MAP_POSITIVE_X + face for face in range(6)]
        elif "srgb" in header.info:
            stored = GL_2_1.GL_SRGB8
    names = np.zeros(1, np.uint32)
    GL_1_1.glGenTextures(1, names)
    GL_1_1.glBindTexture(kind, int(names[0]))
    for axis in (GL_1_1.GL_TEXTURE_WRAP_S, GL_1_1.GL_TEXTURE_WRAP_T, GL_1_2.GL_TEXTURE_WRAP_R):
        GL_1_1.glTexParameteri(kind, axis, wrap)
    GL_1_1.glTexParameteri(kind, GL_1_1.GL_TEXTURE_MIN_FILTER, GL_1_1.GL_LINEAR_MIPMAP_LINEAR)
    GL_1_1.glPixelStorei(GL_1_1.GL_UNPACK_ALIGNMENT, 1)
    height, width, _ = bgr.shape
    for face in faces:
        GL_1_1.glTexImage2D(
            face, 0, stored, width, height, 0, GL_1_2.GL_BGR, GL_1_1.GL_UNSIGNED_BYTE, bgr
        )
    GL_3_0.glGenerateMipmap(kind)
    return Upload(int(names[0]), is_texture=True)


def _delete_unused() -> None:
    while _unused:
        name, is_texture = _unused.pop()
        if is_texture:
            GL_1_1.glDeleteTextures(1, np.array([name], np.uint32))
        else:
            GL_1_1.glDeleteLists(name, 2)
