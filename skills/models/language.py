"""The client of a language server."""

from __future__ import annotations

from collections.abc import Sequence

from rpent.rpc.client import RpcClient
from skills.models.vision import LANGUAGE, VisionClient


class LanguageClient(VisionClient):
    """Asks a small chat model for a reply that matches a regular expression."""

    def __init__(self, rpc: RpcClient) -> None:
        super().__init__(LANGUAGE, rpc)

    def reply(self, messages: Sequence[tuple[str, str]], pattern: str) -> str:
        """Each message is a role and its text."""
        return str(self._ask(messages=[list(each) for each in messages], pattern=pattern))
