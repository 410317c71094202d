"""`rpent model pi05`"""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from rpent_apps.cli.service_flags import ServiceFlags, become_service


def command(
    *,
    embodiment: str = "libero",
    model_path: str | None = None,
    repo_id: str | None = None,
    norm_stats_path: Path | None = None,
    denoising_steps: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=100))] = 5,
    dtype: Literal["float32", "bfloat16"] | None = None,
    service: ServiceFlags | None = None,
) -> None:
    """Serve Pi0.5, for --vla-endpoint.

    Args:
        embodiment: libero or dual_franka, also known as pi05_libero and pi05_dualfranka_tcp_rot6d.
        model_path: An openpi or RLinf checkpoint: a folder or a hub id. Default:
            PI05_CHECKPOINT_PATH.
        repo_id: The folder in the checkpoint that holds norm_stats.json, if it has several. For
            the dual Franka, the default is DUAL_FRANKA_REPO_ID.
        norm_stats_path: A norm_stats.json outside the checkpoint. Default: PI05_NORM_STATS_PATH.
        denoising_steps: RPent takes 5, and openpi 10.
        dtype: That of the vision and language model. Default: bfloat16 on a GPU, else float32.
    """
    become_service(
        "skills.models.pi05.server",
        service,
        embodiment=embodiment,
        model_path=model_path,
        repo_id=repo_id,
        norm_stats_path=norm_stats_path,
        denoising_steps=denoising_steps,
        dtype=dtype,
    )
