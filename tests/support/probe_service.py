"""A small service that tells about its own process."""

import os
import sys
import time

from rpent.errors import BadInput
from rpent.rpc.program import Backend, run_service, service_parser


def load(start):
    print("A simulator's chatter.")
    if start == "refuse":
        raise BadInput("There is no such task.")
    if start == "crash":
        raise RuntimeError("no device")
    if start == "hang":
        time.sleep(600)
    return Backend({"environment": lambda: dict(os.environ), "prefix": lambda: sys.prefix})


if __name__ == "__main__":
    parser = service_parser(__doc__)
    parser.add_argument("--start")
    flags = parser.parse_args()
    run_service(flags, lambda: load(flags.start))
