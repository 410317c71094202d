"""Compiles no more of a scene than is needed, and keeps the last few compiled scenes on disk."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock
from xml.etree import ElementTree

import mujoco
import numpy as np

KEPT_SCENES = 3
_BLANK = {"type": "2d", "builtin": "flat", "width": "2", "height": "2"}


@dataclass(frozen=True)
class TextureFile:
    """The image of a flat texture, or of each face of a cube."""

    path: Path
    cube: bool


TextureLoader = Callable[[dict[str, TextureFile]], object]
"""Takes a scene's texture files by name."""


def cache_folder() -> Path | None:
    """`RPENT_CACHE_DIR`, or the user's cache. An empty value turns the cache off."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rpent"
    folder = os.environ.get("RPENT_CACHE_DIR", usual)
    return Path(folder) / "scenes" if folder else None


@contextlib.contextmanager
def compiling_through(folder: Path | None, loader: TextureLoader | None = None) -> Iterator[None]:
    """Make robosuite load its models through `compiled` during the block."""
    from robosuite.utils.binding_utils import MjSim

    with mock.patch.object(
        MjSim, "from_xml_string", lambda xml: MjSim(compiled(xml, folder, loader))
    ):
        yield


def compiled(xml: str, folder: Path | None, loader: TextureLoader | None = None) -> Any:
    """Compile this XML, or load it from the cache. A damaged entry is compiled again.

    With a `loader`, the model has a blank for each texture that is a plain image. The loader is
    called on this thread while another compiles, and the cache is written in the background.
    """
    scene = ElementTree.fromstring(xml)
    _drop_unused_meshes(scene)
    _blank_unused_textures(scene)
    if loader is None:
        return _model(scene, folder, wait=True)
    files = _take_textures(scene)
    with ThreadPoolExecutor(1) as compiler:
        model = compiler.submit(_model, scene, folder, wait=False)
        loader(files)
    return model.result()


def _model(scene: ElementTree.Element, folder: Path | None, *, wait: bool) -> Any:
    xml = ElementTree.tostring(scene, "unicode")
    if folder is None:
        return mujoco.MjModel.from_xml_string(xml)
    fingerprint = _fingerprint(xml, scene)
    with contextlib.suppress(OSError, ValueError):
        for path in folder.glob(f"{fingerprint}*.mjb"):
            if path.name == _name(fingerprint, np.memmap(path, mode="r").data):
                os.utime(path)
                return mujoco.MjModel.from_binary_path(str(path))
            path.unlink()
    model = mujoco.MjModel.from_xml_string(xml)
    content = np.empty(mujoco.mj_sizeModel(model), np.uint8)
    mujoco.mj_saveModel(model, None, content)
    writer = threading.Thread(target=_store, args=(content.data, folder, fingerprint))
    writer.start()
    if wait:
        writer.join()
    return model


def _drop_unused_meshes(scene: ElementTree.Element) -> None:
    used = {element.get("mesh") for element in scene.iter()}
    for assets in scene.iter("asset"):
        assets[:] = [each for each in assets if each.tag != "mesh" or each.get("name") in used]


def _take_textures(scene: ElementTree.Element) -> dict[str, TextureFile]:
    files = {}
    for texture in scene.iterfind(".//texture[@name][@file]"):
        if texture.attrib.keys() <= {"name", "type", "file"}:
            name, kind = texture.attrib["name"], texture.get("type", "cube")
            files[name] = TextureFile(Path(texture.attrib["file"]).resolve(), kind != "2d")
            texture.attrib = {**_BLANK, "name": name, "type": kind}
    return files


def _blank_unused_textures(scene: ElementTree.Element) -> None:
    """Blank the textures that no material uses, which saves decoding and uploading them."""
    materials = {element.get("material") for element in scene.iter()}
    used = {each.get("texture") for each in scene.iter("material") if each.get("name") in materials}
    for texture in scene.iter("texture"):
        if texture.get("type") != "skybox" and texture.get("name") not in used:
            texture.attrib = {"name": texture.attrib["name"], **_BLANK}


def _fingerprint(xml: str, scene: ElementTree.Element) -> str:
    files = [Path(each.attrib["file"]).stat() for each in scene.iterfind(".//*[@file]")]
    stamps = [(file.st_size, file.st_mtime_ns) for file in files]
    return hashlib.sha256(f"{mujoco.__version__} {stamps} {xml}".encode()).hexdigest()


def _name(fingerprint: str, content: memoryview) -> str:
    """With a checksum, since MuJoCo loads a file whose middle is damaged."""
    return f"{fingerprint}-{zlib.crc32(content):08x}.mjb"


def _store(content: memoryview, folder: Path, fingerprint: str) -> None:
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        newest_first = sorted(folder.iterdir(), key=lambda each: -each.stat().st_mtime)
        for old in newest_first[KEPT_SCENES - 1 :]:
            old.unlink()
        handle, partial = tempfile.mkstemp(".partial", dir=folder)
        with os.fdopen(handle, "wb") as file:
            file.write(content)
        Path(partial).replace(folder / _name(fingerprint, content))
