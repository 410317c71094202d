"""Loads a checkpoint in the format of transformers. None of its own code is run."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from transformers.utils import cached_file, logging

from rpent.errors import BadInput, unknown

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Checkpoint:
    """A transformers checkpoint in a folder or on the hub, of an expected model type."""

    def __init__(self, source: str, model_types: tuple[str, ...]) -> None:
        """`source` is a hub id, a folder, or a file in that folder, as RPent's sam3.pt is."""
        path = Path(source).expanduser()
        if path.is_file():
            path = path.parent
        if path.is_dir() and not (path / "config.json").is_file():
            raise BadInput(
                f"{path} has no config.json. Give a checkpoint in transformers' format, with "
                "safetensors weights: a folder, or a hub id."
            )
        if not path.exists() and source.startswith(("/", ".", "~")):
            raise BadInput(f"There is no checkpoint at {source}. Give a folder, or a hub id.")
        self.source = str(path) if path.is_dir() else source
        with self._reading():
            config = json.loads(Path(cached_file(self.source, "config.json")).read_bytes())
        self.model_type = config.get("model_type")
        if self.model_type not in model_types:
            raise BadInput(f"{source}: {unknown('model_type', self.model_type, model_types)}")

    def model(self, architecture: Any, dtype: Any) -> Any:
        """Load the model, and refuse missing weights, which transformers would make up."""
        logging.disable_progress_bar()
        with self._reading():
            model, report = architecture.from_pretrained(
                self.source, dtype=dtype, use_safetensors=True, output_loading_info=True
            )
        if missing := sorted(report["missing_keys"]):
            raise BadInput(
                f"{self.source} lacks {len(missing)} weights of {architecture.__name__}, such as "
                f"{missing[0]}. Give a whole checkpoint."
            )
        return model.to(DEVICE).eval()

    def part(self, kind: Any) -> Any:
        """Its tokenizer or processor."""
        with self._reading():
            return kind.from_pretrained(self.source, trust_remote_code=False)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except ImportError:
            raise
        except Exception as error:
            cause = " ".join(str(error).split())
            raise BadInput(f"Cannot load the checkpoint {self.source}: {cause}") from error
