"""Keeps the last few compiled scenes on disk, since compiling one is half of a launch."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock
from xml.etree import ElementTree

import mujoco
import numpy as np

KEPT_SCENES = 3
_BLANK = {"type": "2d", "builtin": "flat", "width": "2", "height": "2"}


def cache_folder() -> Path | None:
    """`RPENT_CACHE_DIR`, or the user's cache. An empty value turns the cache off."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rpent"
    folder = os.environ.get("RPENT_CACHE_DIR", usual)
    return Path(folder) / "scenes" if folder else None


@contextlib.contextmanager
def compiling_through(folder: Path | None, *, drawn: bool = True) -> Iterator[None]:
    """Make robosuite load its models through `compiled` during the block."""
    from robosuite.utils.binding_utils import MjSim

    with mock.patch.object(
        MjSim, "from_xml_string", lambda xml: MjSim(compiled(xml, folder, drawn=drawn))
    ):
        yield


def compiled(xml: str, folder: Path | None, *, drawn: bool = True) -> Any:
    """Compile this XML, or load it from the cache. A damaged entry is compiled again."""
    scene = ElementTree.fromstring(xml)
    for element in () if drawn else scene.iter():
        element.attrib.pop("material", None)
    _blank_unused_textures(scene)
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
    with contextlib.suppress(OSError):
        _store(model, folder, fingerprint)
    return model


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


def _store(model: Any, folder: Path, fingerprint: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    newest_first = sorted(folder.iterdir(), key=lambda each: -each.stat().st_mtime)
    for old in newest_first[KEPT_SCENES - 1 :]:
        old.unlink()
    buffer = np.empty(mujoco.mj_sizeModel(model), np.uint8)
    mujoco.mj_saveModel(model, None, buffer)
    handle, partial = tempfile.mkstemp(".partial", dir=folder)
    with os.fdopen(handle, "wb") as file:
        file.write(buffer.data)
    Path(partial).replace(folder / _name(fingerprint, buffer.data))
