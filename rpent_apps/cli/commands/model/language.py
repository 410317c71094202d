"""`rpent model language`"""

from rpent_apps.cli.service_flags import ServiceFlags, become_service


def command(*, model_path: str | None = None, service: ServiceFlags | None = None) -> None:
    """Serve the chat model that reads the local planner's sentences, for --language-endpoint.

    Args:
        model_path: A folder or a hub id. Default: LANGUAGE_CHECKPOINT_PATH, or else
            HuggingFaceTB/SmolLM2-1.7B-Instruct.
    """
    become_service("skills.models.language_server", service, model_path=model_path)
