"""`rpent model sam`"""

from rpent_apps.cli.service_flags import ServiceFlags, become_service


def command(*, model_path: str | None = None, service: ServiceFlags | None = None) -> None:
    """Serve SAM 3, or SAM 2.1, for --sam3-endpoint.

    Args:
        model_path: A folder or a hub id. Default: SAM3_CHECKPOINT_PATH, or else facebook/sam3.
            facebook/sam2.1-hiera-tiny runs on a CPU, and takes points but no text.
    """
    become_service("skills.models.sam_server", service, model_path=model_path)
