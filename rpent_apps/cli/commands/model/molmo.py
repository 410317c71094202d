"""`rpent model molmo`"""

from rpent_apps.cli.service_flags import ServiceFlags, become_service


def command(*, model_path: str | None = None, service: ServiceFlags | None = None) -> None:
    """Serve Molmo2 for --molmo-endpoint.

    Args:
        model_path: A folder or a hub id. Default: MOLMO_CHECKPOINT_PATH, or else
            allenai/Molmo2-8B.
    """
    become_service("skills.models.molmo_server", service, model_path=model_path)
