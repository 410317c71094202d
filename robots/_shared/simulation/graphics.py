"""Chooses how MuJoCo renders with no screen. Call it before anything imports MuJoCo."""

from __future__ import annotations

import ctypes
import importlib
import os
import sys

from rpent.errors import Fault


def select_backend(cuda_device: int | None = None) -> str:
    """Set `MUJOCO_GL` to a backend that works, and return it."""
    backend = working_backend()
    os.environ["MUJOCO_GL"] = backend
    if backend in ("egl", "osmesa"):
        os.environ["PYOPENGL_PLATFORM"] = backend
    if cuda_device is not None:
        # EGL numbers the cards by itself, and robosuite insists that the two variables agree.
        os.environ["MUJOCO_EGL_DEVICE_ID"] = os.environ["CUDA_VISIBLE_DEVICES"] = str(cuda_device)
    return backend


def select_any_backend() -> None:
    """Set any backend, for a process that never draws. robosuite needs one regardless."""
    try:
        select_backend()
    except Fault:
        os.environ["MUJOCO_GL"] = "glx"


def import_mujoco_without_graphics() -> None:
    """Import MuJoCo for kinematics alone, loading no graphics library whatever `MUJOCO_GL` says."""
    before = os.environ.pop("MUJOCO_GL", None)
    os.environ["MUJOCO_GL"] = "disable"
    try:
        importlib.import_module("mujoco")
    finally:
        del os.environ["MUJOCO_GL"]
        os.environ.update({} if before is None else {"MUJOCO_GL": before})


def working_backend() -> str:
    """EGL if it has a device, else OSMesa. `MUJOCO_GL=osmesa` or `glx` is taken first."""
    if sys.platform == "darwin":
        return "cgl"
    wanted = os.environ.get("MUJOCO_GL", "").strip().lower()
    if wanted == "glx" or (wanted == "osmesa" and _has_osmesa()):
        return wanted
    if _egl_device_count():
        return "egl"
    if _has_osmesa():
        return "osmesa"
    raise Fault(
        "Rendering needs EGL or OSMesa, and neither works here. On Debian or Ubuntu run: "
        "sudo apt-get install libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri (or libosmesa6)."
    )


def _egl_device_count() -> int:
    try:
        lookup = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
    except OSError:
        return 0
    lookup.restype = ctypes.c_void_p
    address = lookup(b"eglQueryDevicesEXT")
    if not address:
        return 0
    count = ctypes.c_int(0)
    signature = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    return count.value if signature(address)(0, None, ctypes.byref(count)) else 0


def _has_osmesa() -> bool:
    for name in ("libOSMesa.so.8", "libOSMesa.so.6", "libOSMesa.so"):
        try:
            ctypes.CDLL(name)
        except OSError:
            continue
        return True
    return False
