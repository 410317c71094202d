"""`agent.json`: what was exported, and the identity by which the evaluator's machine knows it."""

from __future__ import annotations

import hashlib
import json
import logging
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from bridges.llm.flags import LlmFlags
from bridges.planners.flags import PlannerFlags
from bridges.xpolicylab import FORMAT_VERSION
from bridges.xpolicylab.source import fingerprint
from prompts import standing_prompt
from rpent.contracts import XPOLICYLAB
from rpent.errors import BadInput
from rpent.files.jsonfiles import check_version, plain, read_json
from rpent.files.validation import validated
from rpent.registry import load_robot
from rpent.spec import RobotOptions
from rpent.version import __version__

CHECKPOINT_SUFFIX = "_model_path"
# The planner's flags that shape what it does, and so are locked even at their defaults.
_LOCKED_FLAGS = ("planner", "model", "max_turns", "max_tokens", "reasoning_effort", "no_images")

log = logging.getLogger(__name__)


class AgentConfig(BaseModel):
    """The exported agent's robot, planner and models. Nothing in it depends on the machine."""

    model_config = ConfigDict(extra="forbid")

    robot: str
    contract: str = XPOLICYLAB
    options: dict[str, Any] = {}
    planner: dict[str, Any]
    services: dict[str, str] = {}
    """The hub id of each model."""

    def robot_options(self, checkpoints: Path | None = None) -> RobotOptions:
        """The robot's options. With `checkpoints`, each model loads from its folder there."""
        kind = load_robot(self.robot).get_env_spec().options
        # Set to None, they ignore this machine's *_CHECKPOINT_PATH variables.
        paths = dict.fromkeys(f for f in kind.model_fields if f.endswith(CHECKPOINT_SUFFIX))
        for name, hub_id in self.services.items():
            if checkpoints is not None and not (checkpoints / name).is_dir():
                raise BadInput(f"{checkpoints / name} is missing. Run download_checkpoints.sh.")
            paths[name + CHECKPOINT_SUFFIX] = str(checkpoints / name) if checkpoints else hub_id
        # No connection is made to this address: each episode is handed its env.
        fixed = {"contract": self.contract, "evaluated": True, "env_endpoint": "evaluator:0"}
        options = validated(kind, self.options | paths | fixed, "The agent's options")
        options.check()
        return options

    def planner_flags(
        self, base_url: str | None = None, timeout_s: float | None = None
    ) -> PlannerFlags:
        given = {"planner_timeout_s": timeout_s} | self.planner | {"base_url": base_url}
        flags = validated(PlannerFlags, given, "The agent's planner")
        check_planner(flags)
        return flags

    def lock(self) -> dict[str, Any]:
        """Everything that the model is shown or given, computed with the installed code."""
        robot, options = load_robot(self.robot), self.robot_options()
        toolkit = robot.get_toolkit().for_run(options, self.services)
        known = options.prompt_fields() | {"tag": options.tag(), "contract": self.contract}
        return {
            "robot": self.robot,
            "contract": self.contract,
            "planner": self.planner_flags().model_dump(include=set(_LOCKED_FLAGS)),
            "prompt": digest(standing_prompt(robot.get_env_spec(), known, choosing=False)),
            "tools": {
                t.name: digest([t.description, toolkit.listed_schema(t)]) for t in toolkit.listed()
            },
            "services": self.services,
        }


class AgentFile(BaseModel):
    """The contents of `agent.json`: the agent's config, its lock and the code's version."""

    format_version: int = FORMAT_VERSION
    config: AgentConfig
    lock: dict[str, Any]
    identity: str
    """The digest of the config and the lock."""
    fingerprint: str
    """The digest of the code."""
    commit: str | None
    dirty: bool = False
    rpent: str = __version__

    @classmethod
    def of(cls, config: AgentConfig, commit: str | None, *, dirty: bool = False) -> AgentFile:
        lock = config.lock()
        identity = digest([config.model_dump(), lock])
        digests = {"identity": identity, "fingerprint": fingerprint()}
        return cls(config=config, lock=lock, commit=commit, dirty=dirty, **digests)


def read_agent(path: Path) -> AgentConfig:
    """Read an exported agent, and raise if the installed code would give a different one."""
    content = read_json(path)
    check_version(content, path, FORMAT_VERSION)
    stored = validated(AgentFile, content, path)
    here = AgentFile.of(stored.config, None)
    exported = f"rpent-mcp {stored.rpent}, commit {stored.commit}"
    if here.identity != stored.identity:
        parts = [part for part, value in here.lock.items() if stored.lock.get(part) != value]
        raise BadInput(
            f"The agent's identity here is {here.identity[:12]}, not {stored.identity[:12]} as in "
            f"{path}: it differs in its {' and '.join(parts) or 'config'}. Install what it was "
            f"exported with ({exported}), or export it again."
        )
    if here.fingerprint != stored.fingerprint:
        log.warning("The code's fingerprint differs from that of the export (%s).", exported)
    return stored.config


def check_planner(flags: PlannerFlags) -> None:
    if flags.planner not in ("api", "claude_code", "codex"):
        raise BadInput(
            f"--planner {flags.planner} is outside the contract, which allows no plan prepared for "
            "a task. Give api, claude_code or codex."
        )
    allowed = {*LlmFlags.model_fields, "planner"} - {"interactive"}
    for name in sorted(flags.model_dump(exclude_defaults=True).keys() - allowed):
        raise BadInput(
            f"--{name.replace('_', '-')} is outside the contract: each episode gets a fresh "
            "agent, with no memory, plan or person to help it."
        )


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(plain(value), sort_keys=True).encode()).hexdigest()
