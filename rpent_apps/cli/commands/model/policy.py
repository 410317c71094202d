"""`rpent model policy`"""

from pathlib import Path

from rpent_apps.cli.service_flags import ServiceFlags, become_service


def command(file: Path, /, *, service: ServiceFlags | None = None) -> None:
    """Serve a trained policy on the CPU, for --skill NAME=http://HOST:PORT or any VLA client.

    Args:
        file: The policy.onnx that `rpent train` wrote.
    """
    become_service("skills.models.exported.server", service, model_path=file)
