"""Serves an exported `model.py`, as XPolicyLab's policy server does but over our RPC."""

import json
import runpy
from pathlib import Path

from rpent.rpc.program import Backend, run_service, service_parser

METHODS = ("reset", "update_obs", "get_action", "update_obs_batch", "get_action_batch")


def load(folder, settings):
    model = runpy.run_path(str(folder / "model.py"))["Model"](settings)
    return Backend({name: getattr(model, name) for name in METHODS})


if __name__ == "__main__":
    parser = service_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("settings", type=json.loads)
    flags = parser.parse_args()
    run_service(flags, lambda: load(flags.folder, flags.settings))
