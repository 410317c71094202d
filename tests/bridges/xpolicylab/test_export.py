import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from bridges.xpolicylab import source
from bridges.xpolicylab.agent import read_agent
from bridges.xpolicylab.export import STANDARD_FILES
from bridges.xpolicylab.policy import AgentPolicy
from rpent.errors import BadInput
from rpent_apps.cli import main
from tests.support.netns import isolated
from tests.support.processes import RPENT, environment

CHECKOUT = os.environ.get("XPOLICYLAB_ROOT")
OWN_FILES = {"model.py", "deploy.yml", "agent.json", "deploy.toml", "install.sh", "README.md"}
OWN_FILES |= {"download_checkpoints.sh", ".gitignore"}
COMMITTED = source.Origin("a" * 40, "https://example.org/lab/rpent-mcp.git", [])


@pytest.fixture
def export(tmp_path, monkeypatch):
    """Exports into a stand-in for a checkout, from code that counts as committed."""
    for name in STANDARD_FILES:
        (tmp_path / "policy/demo_policy").mkdir(parents=True, exist_ok=True)
        (tmp_path / "policy/demo_policy" / name).write_text(f"# the user's {name}\n")
    for name in ("XPOLICYLAB_ROOT", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(source, "origin", lambda: COMMITTED)

    def export(*flags, name="Ours", out=tmp_path, status=0):
        assert main(["export", "xpolicylab", "--name", name, "--out", str(out), *flags]) == status
        return tmp_path / "policy" / name

    return export


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def test_the_default_agent(export, monkeypatch):
    monkeypatch.setenv("SAM3_CHECKPOINT_PATH", "/of/this/machine")
    folder = export()
    assert {path.name for path in folder.iterdir()} == OWN_FILES | set(STANDARD_FILES)
    assert (folder / "eval.sh").read_text() == "# the user's eval.sh\n"
    agent = json.loads((folder / "agent.json").read_text())
    assert (agent["config"]["robot"], agent["config"]["services"]) == ("arx_x5", {})
    assert (agent["lock"]["contract"], agent["lock"]["planner"]["planner"]) == ("xpolicylab", "api")
    assert "pick" in agent["lock"]["tools"] and "view_height_map" not in agent["lock"]["tools"]
    assert f"git+{COMMITTED.url}@{agent['commit']}" in (folder / "install.sh").read_text()
    settings = yaml.safe_load((folder / "deploy.yml").read_text())
    assert (settings["policy_name"], settings["poll_seconds"]) == ("Ours", 90)
    assert json.loads((export(name="Again") / "agent.json").read_text()) == agent
    other = json.loads((export("--max-turns", "7", name="Other") / "agent.json").read_text())
    assert other["identity"] != agent["identity"] and other["fingerprint"] == agent["fingerprint"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--robot", "libero"], "libero cannot run under the xpolicylab contract"),
        (["--contract", "native"], "--contract native is outside"),
        (["--planner", "flash"], "--planner flash is outside the contract"),
        (["--memory-dir", "notes"], "--memory-dir is outside the contract"),
        (["--interactive"], "--interactive is outside the contract"),
        (["--planner", "claude_code"], "Give --model"),
        (["--model", "gpt-5.5"], "openai:gpt-5.5"),
        (["--sam3-endpoint", "127.0.0.1:1"], "--sam3-endpoint cannot run"),
        (["--molmo-model-path", "/weights"], "Give a hub id"),
        (["--vla-model-path", "lab/policy"], "has no VLA"),
        (["--max-episode-steps", "50"], "the evaluator's choice"),
    ],
)
def test_an_agent_that_could_not_be_evaluated_is_refused(export, capsys, flags, said):
    assert not export(*flags, status=2).exists()
    assert said in capsys.readouterr().err


def test_uncommitted_code_needs_a_flag(export, monkeypatch, capsys):
    monkeypatch.setattr(
        source, "origin", lambda: source.Origin("a" * 40, "x", ["skills/motion/arm.py"])
    )
    assert not export(status=2).exists()
    assert "skills/motion/arm.py" in capsys.readouterr().err
    assert json.loads((export("--allow-dirty") / "agent.json").read_text())["dirty"]


def test_the_origin_is_read_from_git_and_loses_its_token(tmp_path, monkeypatch):
    def git(*words):
        user = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        subprocess.run(["git", "-C", tmp_path, *user, *words], check=True, capture_output=True)

    monkeypatch.setattr(source, "ROOT", tmp_path)
    git("init")
    git("commit", "--allow-empty", "-m", "Begin")
    git("remote", "add", "origin", "https://me:secret@example.org/lab/r.git")
    (tmp_path / "notes.txt").touch()
    clean = source.origin()
    assert (clean.url, clean.uncommitted) == ("https://example.org/lab/r.git", [])
    (tmp_path / "pyproject.toml").touch()
    git("remote", "set-url", "origin", "git@example.org:lab/r.git")
    assert source.origin() == source.Origin(
        clean.commit, "ssh://git@example.org/lab/r.git", ["pyproject.toml"]
    )


def test_only_an_earlier_export_is_replaced_and_its_results_stay(export, tmp_path):
    export(name="demo_policy", status=2)
    export(name="not-a-name", status=2)
    folder = export("--sam3-model-path", "facebook/sam3")
    assert "hf download facebook/sam3" in (folder / "download_checkpoints.sh").read_text()
    (folder / "results").mkdir()
    (folder / "deploy.toml").write_text("[memory_mb]\nsam3 = 123\n")
    export("--sam3-model-path", "facebook/sam3", out=folder)
    assert (folder / "results").is_dir() and "sam3 = 123" in (folder / "deploy.toml").read_text()
    with pytest.raises(BadInput, match=r"Run download_checkpoints\.sh"):
        AgentPolicy({}, folder)


def test_with_no_checkout_it_says_what_is_missing(export, tmp_path, capsys):
    out = tmp_path / "far" / "away"
    export("--check", out=out, status=2)
    export(out=out)
    assert {path.name for path in (out / "Ours").iterdir()} == OWN_FILES
    assert "eval.sh" in capsys.readouterr().err


def test_the_evaluator_refuses_another_identity_and_warns_of_other_code(export, caplog):
    path = export() / "agent.json"
    read_agent(path)
    assert not caplog.text
    edit(path, lambda agent: agent.update(fingerprint="0"))
    read_agent(path)
    assert "fingerprint differs" in caplog.text
    edit(path, lambda agent: agent["config"]["planner"].update(model="openai:another"))
    with pytest.raises(BadInput, match="differs in its planner"):
        read_agent(path)


def test_a_changed_prompt_is_another_agent(export, tmp_path, monkeypatch):
    path = export() / "agent.json"
    (tmp_path / "50_hint.md").write_text("# Hint\nThe bowls are on the left.")
    monkeypatch.setattr("prompts.SECTIONS", tmp_path)
    with pytest.raises(BadInput, match="differs in its prompt"):
        read_agent(path)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({}, "Set OPENAI_API_KEY"),
        ({"poll_seconds": 120}, "poll_seconds: should be less than 120"),
        ({"action_type": "ee"}, "needs the action_type joint"),
        ({"env_cfg_type": "aloha"}, "needs the env_cfg_type arx_x5"),
    ],
)
def test_a_policy_that_cannot_run_stops_at_once(export, settings, said):
    folder = export()
    with pytest.raises(BadInput, match=said):
        AgentPolicy(settings, folder)
    assert not (folder / "results").exists()


def test_a_vendored_policy_runs_on_its_own_copy(export):
    folder = export("--vendor")
    assert "fastmcp" in (folder / "vendor/requirements.txt").read_text()
    assert not list(folder.rglob("*_plan.json"))
    code = "import sys, model; model.Model({'base_url': 'http://127.0.0.1:1'})"
    code += "; print(sys.modules['rpent'].__file__)"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env={}, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert Path(done.stdout.strip()).is_relative_to(folder / "vendor")


@pytest.mark.skipif(not CHECKOUT, reason="XPOLICYLAB_ROOT does not name a checkout of XPolicyLab")
@pytest.mark.timeout(3000)
def test_check_passes_in_a_real_checkout(tmp_path):
    def files():
        return {path: path.lstat().st_mtime_ns for path in Path(CHECKOUT).rglob("*")}

    before = files()
    flags = ["--name", "Ours", "--out", tmp_path, "--allow-dirty", "--check"]
    command = isolated([*RPENT, "export", "xpolicylab", *flags])
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("10 of 10 episodes") == 2
    assert files() == before
