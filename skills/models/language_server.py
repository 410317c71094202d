"""Serves a small chat model as `language.reply`."""

from __future__ import annotations

from rpent.rpc.program import Backend
from skills.models.download import downloaded
from skills.models.vision import LANGUAGE, serve


def _load(checkpoint: str) -> Backend:
    from skills.models.language_model import LanguageModel

    model = LanguageModel(downloaded(checkpoint, "--language-model-path"))

    def reply(messages: list[list[str]], pattern: str) -> str:
        return model.reply(tuple((role, text) for role, text in messages), pattern)

    return LANGUAGE.backend(reply)


if __name__ == "__main__":
    serve(LANGUAGE, _load)
