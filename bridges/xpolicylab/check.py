"""XPolicyLab's pull-request checks and debug loop, run on a copy with a scripted model."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import yaml

from bridges.llm.scripted_model import ScriptedModel, ScriptedReply
from bridges.xpolicylab import source
from bridges.xpolicylab.agent import AgentConfig
from rpent.files.jsonfiles import read_text, write_whole
from rpent.records.run import Run
from rpent.spec import Check

EPISODES = 10
_LOOP_TIMEOUT_S = 1500
_IMAGE_HANDLING = re.compile(r"cv2\.im(de|en)code|np\.frombuffer|Image\.open|BGR|::-1\]")
# These calls use a camera and move an arm. The debug env has neither images nor physics.
_REPLY = ScriptedReply(
    "A scripted reply.",
    [
        ("view_env_state", {}),
        ("set_gripper", {"arm": "right", "gripper": "open"}),
        ("finish", {"status": "failure", "summary": "Only the wiring was checked."}),
    ],
)
# The files that XPolicyLab expects beside its checkout. This fake conda keeps the current Python.
_SURROUNDINGS = {
    "bin/conda": '#!/bin/sh\ndirname "$(dirname "$0")"\n',
    "etc/profile.d/conda.sh": "conda() { :; }\n",
    "env_cfg/arx_x5.yml": "config: {robot: arx_x5, sim: single}\n",
    "env_cfg/robot/_robot_info.json": json.dumps({"arx_x5": {"arm_dim": [6, 6], "ee_dim": [1, 1]}}),
    "env_cfg/sim/single.yml": "scene: {num_envs: 1}\n",
}


def run_checks(config: AgentConfig, folder: Path, checkout: Path) -> Iterator[Check]:
    """Run the static checks and both debug loops. Their logs go to the export's `results/`."""
    with tempfile.TemporaryDirectory(prefix="rpent-check-") as scratch:
        root = Path(scratch)
        copy = _workspace(root, folder, checkout)
        yield from _static_checks(copy)
        for kind in ("plain", "encoded"):
            log = folder / "results" / f"check-{kind}.log"
            yield _debug_loop(config, root, copy, kind, log)


def _workspace(root: Path, folder: Path, checkout: Path) -> Path:
    """Copy the checkout under `root`. A link would fail: XPolicyLab finds `env_cfg` by `..`."""
    bulk = shutil.ignore_patterns(".*", "policy", "assets", "results", "checkpoints")
    shutil.copytree(checkout, root / "XPolicyLab", ignore=bulk)
    copy = root / "XPolicyLab" / "policy" / folder.name
    shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("results", "checkpoints"))
    (copy / "checkpoints").symlink_to(folder / "checkpoints")
    for name, text in _SURROUNDINGS.items():
        write_whole(root / name, text)
    (root / "bin" / "conda").chmod(0o755)
    return copy


def _static_checks(folder: Path) -> Iterator[Check]:
    scripts, modules = sorted(folder.glob("*.sh")), [folder / "model.py", folder / "deploy.py"]
    files = [path for path in sorted(folder.iterdir()) if path.is_file()]
    commands = {
        "git diff --check": [
            ["git", "diff", "--no-index", "--check", os.devnull, f] for f in files
        ],
        "bash -n": [["bash", "-n", script] for script in scripts],
        "py_compile": [[sys.executable, "-m", "py_compile", *modules]],
    }
    for name, runs in commands.items():
        # Each is silent unless it has found something.
        done = [subprocess.run(list(map(str, r)), capture_output=True, text=True) for r in runs]
        said = "".join(each.stdout + each.stderr for each in done).strip()
        yield Check(name, not said, said or "nothing found")
    found = [match[0] for module in modules if (match := _IMAGE_HANDLING.search(read_text(module)))]
    yield Check("image handling", not found, ", ".join(found) or "no decoding or channel swap")


def _debug_loop(config: AgentConfig, root: Path, folder: Path, kind: str, log: Path) -> Check:
    variables = {
        "PATH": os.pathsep.join([str(root / "bin"), str(Path(sys.executable).parent), os.defpath]),
        "HOME": str(root),
        "LANG": "C.UTF-8",
        "EVAL_ENV_TYPE": "debug",
        "DEBUG_OBS_ENCODED": str(int(kind == "encoded")),
        **dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "RPENT_CODEX_API_KEY"], "dummy"),
    }
    if not (folder / "vendor").exists():
        variables["PYTHONPATH"] = str(source.ROOT)
    with ScriptedModel(_REPLY) as model:
        url = model.url if config.planner["planner"] == "claude_code" else f"{model.url}/v1"
        settings = yaml.safe_load(read_text(folder / "deploy.yml"))
        settings |= {"base_url": url, "results_dir": str(root / kind)}
        write_whole(folder / "deploy.yml", yaml.safe_dump(settings))
        arguments = f"RoboDojo check none {config.robot} joint 0 0 0 policy evaluator".split()
        status = _run(["bash", "eval.sh", *arguments], folder, variables, log)
    output = log.read_text(errors="replace")
    finished = status == 0 and "[MAIN] eval finished" in output and "Traceback" not in output
    driven = sum(bool(Run(trace).actions) for trace in (root / kind).glob("check-*/episode_*"))
    episodes = min(output.count("[TestEnv] Episode finished"), driven)
    detail = f"{episodes} of {EPISODES} episodes ran with the agent's actions; see {log}"
    return Check(f"debug loop, {kind} images", finished and episodes == EPISODES, detail)


def _run(command: list[str], folder: Path, variables: dict[str, str], log: Path) -> int:
    """Run `eval.sh`, and wait for its policy server too, which outlives it by a moment."""
    process = subprocess.Popen(
        command,
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        output, _ = process.communicate(timeout=_LOOP_TIMEOUT_S)
    except subprocess.TimeoutExpired as late:
        output = late.output or b""
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    write_whole(log, output)
    return process.wait()
