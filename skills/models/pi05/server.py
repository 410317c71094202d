"""Serves Pi0.5 over RPC."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from rpent.errors import BadInput, missing_extra
from rpent.rpc.program import Backend, confine_to_device, run_service, service_parser
from skills.models.pi05 import checkpoint
from skills.models.pi05.embodiments import DUAL_FRANKA, embodiment_named
from skills.models.pi05.methods import backend
from skills.models.pi05.statistics import ActionRange


def load(flags: argparse.Namespace) -> Backend:
    embodiment = embodiment_named(flags.embodiment)
    if not flags.model_path:
        raise BadInput("Pi0.5 needs a checkpoint. Give --model-path, or set PI05_CHECKPOINT_PATH.")
    repo_id = flags.repo_id
    if embodiment is DUAL_FRANKA:
        repo_id = repo_id or os.environ.get("DUAL_FRANKA_REPO_ID")

    folder = checkpoint.folder_of(flags.model_path)
    weights = checkpoint.weight_files(folder)
    if flags.norm_stats_path:
        given = Path(flags.norm_stats_path).expanduser()
        statistics = given / checkpoint.STATISTICS if given.is_dir() else given
    else:
        statistics = checkpoint.statistics_file(folder, repo_id, embodiment.repo_id)
    action_range = ActionRange.read(statistics, embodiment.contract)
    tokenizer = checkpoint.tokenizer_file(folder)

    confine_to_device(flags)
    from skills.models.pi05.model import Pi05

    return backend(
        Pi05(embodiment, weights, action_range, tokenizer, flags.denoising_steps, flags.dtype)
    )


def parser() -> argparse.ArgumentParser:
    flags = service_parser("Serve Pi0.5. `rpent model pi05 --help` explains the flags.")
    flags.add_argument("--embodiment", default="libero")
    flags.add_argument("--model-path", default=os.environ.get("PI05_CHECKPOINT_PATH"))
    flags.add_argument("--repo-id")
    flags.add_argument("--norm-stats-path", default=os.environ.get("PI05_NORM_STATS_PATH"))
    flags.add_argument("--denoising-steps", type=int, default=5)
    flags.add_argument("--dtype", choices=["float32", "bfloat16"])
    return flags


def main() -> None:
    flags = parser().parse_args()

    def load_or_name_the_extra() -> Backend:
        try:
            return load(flags)
        except ImportError as error:
            raise missing_extra("models", f"Pi0.5 ({error})") from error

    run_service(flags, load_or_name_the_extra)


if __name__ == "__main__":
    main()
