"""Fetches a checkpoint from the hub once. Later runs do not ask the hub again."""

from __future__ import annotations

import contextlib
from pathlib import Path

from rpent.errors import BadInput, describe

_FILES = ["*.json", "*.safetensors", "*.model", "*.txt", "*.jinja"]


def downloaded(source: str, flag: str) -> str:
    """The folder of a checkpoint that is given as a folder or a hub id. It shows its progress."""
    if source.startswith(("/", ".", "~")) or Path(source).exists():
        return source
    from huggingface_hub import snapshot_download

    with contextlib.suppress(OSError):
        folder = snapshot_download(source, allow_patterns=_FILES, local_files_only=True)
        if any(Path(folder).glob("*.safetensors")):
            return str(folder)
    try:
        folder = snapshot_download(source, allow_patterns=_FILES)
        if not any(Path(folder).glob("*.safetensors")):
            raise FileNotFoundError("its safetensors weights are missing")
    except Exception as error:
        raise BadInput(
            f"The model {source} is not on this machine, and cannot be downloaded: "
            f"{' '.join(describe(error).split()):.160} Go online for one run, or give {flag} a "
            "folder that holds it."
        ) from error
    return str(folder)
