"""Writes a policy folder for XPolicyLab."""

from __future__ import annotations

import keyword
import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import jinja2

from bridges.planners import EXTRAS
from bridges.xpolicylab import source
from bridges.xpolicylab.agent import AgentConfig, AgentFile
from bridges.xpolicylab.deployment import ServiceRequirements, Settings, read_needs
from rpent.errors import BadInput
from rpent.files.jsonfiles import write_json, write_whole

STANDARD_FILES = (
    "__init__.py",
    "deploy.py",
    "eval.sh",
    "setup_eval_policy_server.sh",
    "setup_eval_env_client.sh",
)
"""XPolicyLab's own scripts, which work unchanged under any folder name."""
# The size of the published weights and room to run them. Neither has been measured.
_ESTIMATED_MB = {"sam3": 6_000, "molmo": 22_000}
_TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class Destination:
    """The policy folder to write, and the XPolicyLab checkout that goes with it."""

    folder: Path
    checkout: Path | None
    """The user's XPolicyLab, if one was found."""

    @classmethod
    def find(cls, name: str, out: Path) -> Destination:
        """`out` is an XPolicyLab checkout, a folder of policies, or the policy's own folder."""
        if not (name.isascii() and name.isidentifier()) or keyword.iskeyword(name):
            raise BadInput(
                f"--name {name!r} must be a Python name, like RPent_MCP: it is imported."
            )
        out = out.expanduser().absolute()
        if _is_checkout(out):
            out /= "policy"
        folder = out if out.name == name else out / name
        named = os.environ.get("XPOLICYLAB_ROOT")
        if named and not _is_checkout(Path(named)):
            raise BadInput(f"XPOLICYLAB_ROOT={named} has no policy/demo_policy/eval.sh.")
        around = folder.parent.parent
        return cls(folder, around if _is_checkout(around) else Path(named) if named else None)


def export(
    config: AgentConfig, to: Destination, base_url: str | None, *, vendor: bool, allow_dirty: bool
) -> list[str]:
    """Write the folder, and return notes for the user. Earlier results and checkpoints stay."""
    folder, origin = to.folder, source.origin()
    if origin.uncommitted and not allow_dirty:
        raise BadInput(
            f"The code has uncommitted changes ({', '.join(origin.uncommitted[:3])}), so no commit "
            "describes this agent. Commit them, or give --allow-dirty."
        )
    if folder.exists() and not (folder / "agent.json").exists() and _is_used(folder):
        raise BadInput(f"{folder} exists and is not an earlier export. Give another --name.")
    vendor = vendor or origin.commit is None
    agent = AgentFile.of(config, origin.commit, dirty=bool(origin.uncommitted))
    extras = ["xpolicylab", EXTRAS[config.planner["planner"]], *["models"] * bool(config.services)]
    values = {"name": folder.name, "agent": agent, "settings": Settings(base_url=base_url)}
    values |= {"needs": _needs(config, folder), "vendor": vendor, "extras": extras}
    files = _rendered(values | {"url": origin.url})

    write_json(folder / "agent.json", agent.model_dump())
    for name, text in files.items():
        write_whole(folder / name, text)
    shutil.rmtree(folder / "vendor", ignore_errors=True)
    if vendor:
        for path in source.source_files():
            write_whole(folder / "vendor" / path, (source.ROOT / path).read_bytes())
        lines = source.requirements(extras)
        write_whole(folder / "vendor" / "requirements.txt", "\n".join(lines) + "\n")
    for name in STANDARD_FILES if to.checkout else ():
        shutil.copyfile(Path(str(to.checkout), "policy", "demo_policy", name), folder / name)
    for script in folder.glob("*.sh"):
        script.chmod(0o755)
    return _notes(to, origin, vendor=vendor)


def _is_checkout(folder: Path) -> bool:
    return (folder / "policy" / "demo_policy" / "eval.sh").is_file()


def _is_used(folder: Path) -> bool:
    return not folder.is_dir() or any(folder.iterdir())


def _needs(config: AgentConfig, folder: Path) -> ServiceRequirements:
    """Each service's GPU memory: the user's figure from an earlier export, or our estimate."""
    earlier = folder / "deploy.toml"
    needs = read_needs(earlier) if earlier.exists() else ServiceRequirements()
    known = _ESTIMATED_MB | needs.memory_mb
    return needs.model_copy(update={"memory_mb": {name: known[name] for name in config.services}})


def _rendered(values: dict[str, object]) -> dict[str, str]:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    templates.filters["quoted"] = shlex.quote
    names = templates.list_templates(["jinja"])
    return {n.removesuffix(".jinja"): templates.get_template(n).render(values) for n in names}


def _notes(to: Destination, origin: source.Origin, *, vendor: bool) -> list[str]:
    notes = []
    if to.checkout is None:
        notes.append(
            f"No XPolicyLab was found, so {', '.join(STANDARD_FILES)} are missing. Export into a "
            "checkout, set XPOLICYLAB_ROOT, or copy them from its policy/demo_policy."
        )
    if not vendor and str(origin.url).startswith("file:"):
        notes.append(f"install.sh installs from {origin.url}, which others lack. See --vendor.")
    if not vendor and origin.uncommitted:
        notes.append("install.sh installs the commit, without your changes. See --vendor.")
    return notes
