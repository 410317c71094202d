"""Observation contracts: how much of what a robot can sense its agent is shown.

Under `native` it is shown all of it. Under `xpolicylab` it is shown what a policy is shown when
XPolicyLab evaluates it: colour images, joints, its own last gripper command and the instruction.
It gets no depth, force, step limit, task name or outcome, and it has no files and no memory.
"""

from pathlib import Path
from typing import Final, Literal

from rpent.errors import BadInput

ContractName = Literal["xpolicylab", "native"]
XPOLICYLAB: Final = "xpolicylab"
NATIVE: Final = "native"


def native_only(contract: ContractName) -> ContractName:
    """Refuse any `--contract` but native, for a robot that has no other."""
    if contract != NATIVE:
        raise ValueError(
            "this robot cannot run under that contract. Give --contract native, or --robot arx_x5"
        )
    return contract


def check_memory(contract: ContractName, memory_dir: Path | None) -> None:
    if contract != NATIVE and memory_dir is not None:
        raise BadInput(
            f"Under the {contract} contract an agent has no memory, since notes name tasks and "
            "outcomes. Leave out --memory-dir and --explore, or give --contract native."
        )
