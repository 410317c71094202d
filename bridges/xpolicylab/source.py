"""The code that is running: its files, its commit, and how another machine can get it."""

from __future__ import annotations

import hashlib
import importlib.metadata
import re
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from rpent import installation
from rpent.version import PACKAGES

DISTRIBUTION = installation.DISTRIBUTION
ROOT = installation.ROOT


@dataclass(frozen=True)
class Origin:
    """Where the running code came from: its commit, repository and uncommitted files."""

    commit: str | None
    url: str | None
    """The git repository that has the commit, in the form that pip takes after `git+`."""
    uncommitted: list[str]


def source_files() -> Iterator[Path]:
    """The source files, relative to `ROOT`, without Flash plans, which the contract forbids."""
    for package in PACKAGES:
        for path in sorted((ROOT / package).rglob("*")):
            parts = path.relative_to(ROOT).parts
            if path.is_file() and not {"__pycache__", "plans"} & set(parts):
                yield Path(*parts)


def fingerprint() -> str:
    whole = hashlib.sha256()
    for path in source_files():
        whole.update(f"{path.as_posix()}\0".encode() + (ROOT / path).read_bytes() + b"\0")
    return whole.hexdigest()


def origin() -> Origin:
    if not (ROOT / ".git").exists():
        installed = installation.installed_from()
        commit = installed.get("vcs_info", {}).get("commit_id")
        return Origin(commit, commit and installed["url"], [])
    changes = _git("status", "--porcelain", "--", *PACKAGES, "pyproject.toml").splitlines()
    url = _public(_git("remote", "get-url", "origin") or str(ROOT))
    return Origin(_git("rev-parse", "HEAD") or None, url, [line.split()[-1] for line in changes])


def requirements(extras: Iterable[str]) -> list[str]:
    """What pip would install for these extras, less this project itself."""
    wanted: dict[str, None] = {}
    for line in importlib.metadata.requires(DISTRIBUTION) or []:
        need = Requirement(line)
        if not need.marker or any(need.marker.evaluate({"extra": extra}) for extra in extras):
            need.marker = None
            wanted[str(need)] = None
    return list(wanted)


def _git(*words: str) -> str:
    command = ["git", "-C", str(ROOT), *words]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def _public(remote: str) -> str:
    """A remote as a URL with no password or token in it, since an export gets published."""
    if "://" in remote:
        return re.sub(r"^(https?://)[^/]*@", r"\1", remote)
    if short := re.fullmatch(r"([^/]+@[^/:]+):(.*)", remote):
        return f"ssh://{short[1]}/{short[2]}"
    return (ROOT / remote).resolve().as_uri()
