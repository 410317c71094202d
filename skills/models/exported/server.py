"""Serves an exported policy over RPC, with the same methods as a VLA."""

from pathlib import Path

from rpent.rpc.program import Backend, run_service, service_parser
from skills.models.exported.model import ExportedPolicy


def backend(path: Path) -> Backend:
    policy = ExportedPolicy(path)
    return Backend(
        methods={"vla.predict": policy.predict, "vla.reset": policy.reset},
        declares=policy.declaration(),
    )


def main() -> None:
    parser = service_parser("Serve a policy that `rpent train` exported.")
    parser.add_argument("--model-path", type=Path, required=True)
    flags = parser.parse_args()
    run_service(flags, lambda: backend(flags.model_path.expanduser()))


if __name__ == "__main__":
    main()
