"""A service that only says where it was placed."""

import os

from rpent.rpc.program import Backend, run_service, service_parser

if __name__ == "__main__":
    flags = service_parser(__doc__).parse_args()
    about = {"gpu": flags.cuda_device, "pid": os.getpid()}
    run_service(flags, lambda: Backend({"about": lambda: about}))
