"""Finds the parts of an openpi or RLinf checkpoint. It needs no torch, so mistakes show at once."""

from __future__ import annotations

import os
from pathlib import Path

from rpent.errors import BadInput, unknown

STATISTICS = "norm_stats.json"
TOKENIZER = "paligemma_tokenizer.model"
_TOKENIZER_SOURCE = f"https://storage.googleapis.com/big_vision/{TOKENIZER}"
_RLINF_WEIGHTS = ("model_state_dict/full_weights.pt", "actor/model_state_dict/full_weights.pt")


def folder_of(source: str) -> Path:
    """A checkpoint's folder. A hub id is downloaded, without its optimiser state."""
    path = Path(source).expanduser()
    if path.is_dir():
        return path
    if path.exists():
        raise BadInput(
            f"{source} is a file. Give the checkpoint's folder, which also holds its {STATISTICS}."
        )
    if source.count("/") != 1 or source.startswith(("/", ".", "~")):
        raise BadInput(f"There is no checkpoint at {source}. Give a folder, or a hub id.")
    from huggingface_hub import snapshot_download

    wanted = ["*.safetensors", *_RLINF_WEIGHTS, f"*{STATISTICS}", "*tokenizer.model"]
    try:
        return Path(snapshot_download(source, allow_patterns=wanted))
    except Exception as error:
        cause = " ".join(str(error).split())
        raise BadInput(f"{source} is no folder, and the hub did not give it: {cause}") from error


def weight_files(folder: Path) -> list[Path]:
    """The weights to load. As in RLinf, a training run's win over safetensors beside them."""
    for name in _RLINF_WEIGHTS:
        if (folder / name).is_file():
            return [folder / name]
    if shards := sorted(folder.glob("[!.]*.safetensors")):
        return shards
    if (folder / "params").is_dir():
        raise BadInput(
            f"{folder} is a JAX checkpoint. Convert it with openpi's "
            "examples/convert_jax_model_to_pytorch.py, or serve it with openpi and give "
            "--vla-endpoint ws://HOST:PORT."
        )
    raise BadInput(
        f"{folder} has no weights. Give a folder with *.safetensors or "
        f"{' or '.join(_RLINF_WEIGHTS)}."
    )


def statistics_file(folder: Path, repo_id: str | None, usual_id: str | None) -> Path:
    """The statistics of `repo_id`. Without one, the only ones there, or those of `usual_id`."""
    found = {
        path.parent.relative_to(folder).as_posix().removeprefix("assets/"): path
        for path in sorted(folder.rglob(STATISTICS))
    }
    if not repo_id and len(found) == 1:
        return next(iter(found.values()))
    wanted = (repo_id or usual_id or "").strip("/").removeprefix("assets/")
    if wanted in found:
        return found[wanted]
    # `rglob` does not enter linked folders.
    for path in (folder / wanted / STATISTICS, folder / "assets" / wanted / STATISTICS):
        if wanted and path.is_file():
            return path
    if not found:
        raise BadInput(
            f"{folder} has no {STATISTICS}. Copy the one that it was trained with to "
            f"{folder / (wanted or 'REPO_ID')}, or give --norm-stats-path."
        )
    if repo_id:
        raise unknown("repo id", repo_id, found)
    raise BadInput(
        f"{folder} has statistics for {', '.join(found)}. Choose one with --repo-id "
        "(for a robot, --vla-repo-id)."
    )


def tokenizer_file(folder: Path) -> Path:
    """PaliGemma's tokenizer: the checkpoint's own, or the one in openpi's cache."""
    cache = Path(os.environ.get("OPENPI_DATA_HOME") or "~/.cache/openpi").expanduser()
    cached = cache / "big_vision" / TOKENIZER
    for path in (folder / TOKENIZER, folder / "tokenizer.model", cached):
        if path.is_file():
            return path
    raise BadInput(
        f"Pi0.5 needs {TOKENIZER}, which is not in {folder} or in openpi's cache. Run: "
        f"curl --fail --create-dirs -o {cached} {_TOKENIZER_SOURCE}"
    )
