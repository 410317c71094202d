"""The model services of an evaluation. They serve every episode, and end with this process."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bridges.xpolicylab.deployment import ServiceRequirements
from bridges.xpolicylab.placement import DevicePlacement, free_memory_mb, place
from rpent.episode.models import Models, ModelSource
from rpent.errors import BadInput, RpentError

log = logging.getLogger(__name__)


class Services:
    """Places an evaluation's models on GPUs, and loads the resident ones in the background."""

    def __init__(
        self, sources: Sequence[ModelSource], needs: ServiceRequirements, logs: Path
    ) -> None:
        self.places = _places([source.name for source in sources], needs)
        self.models = Models([_at(source, self.places[source.name]) for source in sources], logs)
        self._failure: RpentError | None = None
        self._loading = threading.Thread(target=self._load, daemon=True)
        self._loading.start()

    def wait_loaded(self) -> None:
        self._loading.join()
        if self._failure is not None:
            raise BadInput(f"The agent cannot run without its services. {self._failure}")

    def _load(self) -> None:
        try:
            for name, where in self.places.items():
                if where.resident:
                    self.models.use(name, lambda client: None)
        except RpentError as error:
            self._failure = error


def _places(names: Sequence[str], needs: ServiceRequirements) -> dict[str, DevicePlacement]:
    if not names:
        return {}
    if missing := [name for name in names if name not in needs.memory_mb]:
        raise BadInput(f"deploy.toml: memory_mb lacks {', '.join(missing)}.")
    # So that CUDA numbers the cards as nvidia-smi does.
    os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    free = {gpu: mb - needs.reserve_mb for gpu, mb in free_memory_mb().items()}
    places = place({name: needs.memory_mb[name] for name in names}, free)
    for name, where in places.items():
        device = "the CPU" if where.gpu is None else f"GPU {where.gpu}"
        log.warning(
            "%s runs on %s, %s.", name, device, "resident" if where.resident else "on demand"
        )
    return places


def _at(source: ModelSource, where: DevicePlacement) -> ModelSource:
    if where.gpu is None:
        return source
    flags = [*source.flags, f"--cuda-device={where.gpu}"]
    return replace(
        source, flags=flags, takes_turns_on=None if where.resident else f"GPU {where.gpu}"
    )
