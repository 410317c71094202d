"""The RLinf backend: both arms under RLinf's `RealWorldEnv`, on a Ray cluster of two nodes.

`rig` runs in our env process, below the safety layer. The rest runs in RLinf's Python: the
`worker` with its `env` on node 0, and a `controller` on each arm's node.
"""

from rpent.errors import BadInput
from rpent.installation import how_to_build

NODE_OF = {"left": 0, "right": 1}
"""The `RLINF_NODE_RANK` of the computer that each arm is wired to."""
PYTHON_VARIABLE = "RPENT_RLINF_PYTHON"


def missing_environment() -> BadInput:
    advice = how_to_build("rlinf", PYTHON_VARIABLE)
    return BadInput(f"The RLinf backend needs an environment of its own. {advice}")
