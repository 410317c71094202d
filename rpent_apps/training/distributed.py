"""Finds this process's rank among those that `torchrun` starts. The library connects them."""

from __future__ import annotations

import os
from dataclasses import dataclass

import torch

from rpent.errors import BadInput
from rpent_apps.training import Library


@dataclass(frozen=True)
class ProcessGroup:
    """This process's device and rank in a distributed training, and the number of processes."""

    device: str
    rank: int = 0
    size: int = 1

    def any(self, flag: bool) -> bool:
        """Whether `flag` is true in any process. All of them must call this at the same point."""
        if self.size == 1:
            return flag
        votes = torch.tensor([int(flag)], device=self.device)
        torch.distributed.all_reduce(votes)
        return bool(votes.item())

    def leave(self) -> None:
        if self.size > 1 and torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()


def find_process_group(library: Library, device: str, distributed: bool) -> ProcessGroup:
    size, kind = int(os.environ.get("WORLD_SIZE", "1")), _kind_of(device)
    if not distributed:
        if size > 1:
            raise BadInput(f"WORLD_SIZE is {size}, as under torchrun. Add --distributed.")
        return ProcessGroup(device)
    if library == "sb3":
        raise BadInput("Stable-Baselines3 has no distributed training. RSL-RL has, on CPUs too.")
    if kind != "cuda" and library != "rsl_rl":
        raise BadInput(
            f"{library} distributes only across NVIDIA GPUs. "
            "Add --device cuda, or on CPUs use --rl_library rsl_rl."
        )
    if size < 2:
        raise BadInput(
            "--distributed needs several processes. Start them with: "
            "torchrun --nproc_per_node 2 --no-python rpent train ..."
        )
    own = f"cuda:{os.environ.get('LOCAL_RANK', '0')}" if kind == "cuda" else kind
    return ProcessGroup(own, int(os.environ.get("RANK", "0")), size)


def _kind_of(device: str) -> str:
    try:
        return str(torch.empty(0, device=device).device.type)
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise BadInput(f"--device {device} cannot be used: {reason:.100}. Try cpu.") from error
