"""Which GPU each model service gets, and whether it may stay loaded."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass

from rpent.errors import BadInput, Fault


@dataclass(frozen=True)
class DevicePlacement:
    """The device of one model service, and whether it stays loaded there."""

    gpu: int | None
    """None is the CPU."""
    resident: bool
    """If False, it is loaded on demand, and unloaded for the GPU's other such services."""


def place(needs_mb: Mapping[str, int], free_mb: Mapping[int, int]) -> dict[str, DevicePlacement]:
    """Place the services from the largest down, each on the GPU with the most free memory."""
    if not free_mb:
        return {name: DevicePlacement(None, resident=True) for name in needs_mb}
    places: dict[str, DevicePlacement] = {}

    def room(gpu: int) -> int:
        here = [name for name, each in places.items() if each.gpu == gpu]
        staying = sum(needs_mb[name] for name in here if places[name].resident)
        turns = max((needs_mb[name] for name in here if not places[name].resident), default=0)
        return free_mb[gpu] - staying - turns

    for name, need in sorted(needs_mb.items(), key=lambda item: -item[1]):
        gpu = max(free_mb, key=room)
        if need <= room(gpu):
            places[name] = DevicePlacement(gpu, resident=True)
            continue
        gpu = max(free_mb, key=free_mb.__getitem__)
        if need > free_mb[gpu]:
            raise BadInput(
                f"The {name} service needs {need} MB, and the emptiest visible GPU has "
                f"{max(free_mb[gpu], 0)} MB to spare. Free some, show the policy another GPU, or "
                "correct memory_mb in deploy.toml."
            )
        # The first one placed here is the largest, so its share of the memory holds this one too.
        largest = next(other for other, each in places.items() if each.gpu == gpu)
        places[largest] = places[name] = DevicePlacement(gpu, resident=False)
    return places


def free_memory_mb() -> dict[int, int]:
    """The free memory of each GPU in `CUDA_VISIBLE_DEVICES`, by the driver's index."""
    if (program := shutil.which("nvidia-smi")) is None:
        return {}
    query = [program, "--query-gpu=index,uuid,memory.free", "--format=csv,noheader,nounits"]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    named = None if visible is None else [w for word in visible.split(",") if (w := word.strip())]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=60, check=True)
        rows = [[cell.strip() for cell in line.split(",")] for line in listing.stdout.splitlines()]
        return {
            int(index): int(free)
            for index, uuid, free in rows
            if named is None or index in named or uuid.startswith(tuple(named))
        }
    except (subprocess.SubprocessError, ValueError) as error:
        raise Fault(f"nvidia-smi did not give the GPUs' free memory: {error}") from error
