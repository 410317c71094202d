"""`rpent model siglip`"""

from rpent_apps.cli.service_flags import ServiceFlags, become_service


def command(*, model_path: str | None = None, service: ServiceFlags | None = None) -> None:
    """Serve SigLIP 2, which finds things by their names, for --siglip-endpoint.

    Args:
        model_path: A folder or a hub id. Default: SIGLIP_CHECKPOINT_PATH, or else
            google/siglip2-base-patch16-224.
    """
    become_service("skills.models.siglip_server", service, model_path=model_path)
