"""`rpent model rldx`"""

from rpent_apps.cli.service_flags import ServiceFlags, become_service


def command(*, model_path: str, service: ServiceFlags | None = None) -> None:
    """Serve RLDX-1, the policy of RoboCasa. It needs a GPU, and its own environment as --python.

    Args:
        model_path: A RoboCasa365 checkpoint: a folder, or a hub id like RLWRLD/RLDX-1-FT-RC365.
    """
    become_service("skills.models.rldx.server", service, model_path=model_path)
