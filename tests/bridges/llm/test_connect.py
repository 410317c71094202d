"""`rpent connect`, and the real clients started from the files that it writes."""

import json
import tomllib
from pathlib import Path

import pytest

from bridges.llm.client_files import claude_files
from rpent.records.run import Run
from rpent_apps.cli import main
from tests.support.agents import RPENT, SOLUTION
from tests.support.libero import DEMO, DEMO_FLAGS
from tests.support.scripted_model import calls, images_in, offered_tools, text_in

START = calls("start_task", suite=DEMO.suite, task=DEMO.task, seed=DEMO.seed)
OWN_TOML = """\
# 我的设置
model = "gpt-5.5"  # the usual one

[mcp_servers.rpent]
url = "http://127.0.0.1:9/mcp"
env = { MUJOCO_GL = "osmesa" }

[mcp_servers.notes]
command = "notes"
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    (tmp_path / "codex").mkdir()
    return tmp_path


def assert_solved(user, model):
    assert "mcp__rpent__start_task" in offered_tools(model.requests[0])
    assert "Drive the libero robot" in text_in(model.requests[0])
    assert len(images_in(model.requests[1])) == 2
    assert '"robot0_eef_pos": [' in text_in(model.requests[1])
    (folder,) = (user.project / "logs").iterdir()
    assert Run(folder).last("outcome")["success"]
    assert Run(folder).claim["status"] == "success"


def test_claude_code_solves_a_task_through_the_files(user, script):
    import claude_agent_sdk

    model = script(START, *SOLUTION)
    (user.project / "robots").mkdir()
    (user.project / "robots" / "__init__.py").write_text("raise SystemExit('not ours')")
    user.wait(user.start(*RPENT, "connect", "claude"), 0)
    # The answer that a person gives when Claude Code first opens a folder.
    trust = {"projects": {str(user.project): {"hasTrustDialogAccepted": True}}}
    (user.home / ".claude.json").write_text(json.dumps(trust))
    claude = Path(claude_agent_sdk.__file__).with_name("_bundled") / "claude"
    user.wait(user.start(claude, "-p", "Solve a task.", "--model", "claude-sonnet-4-5"), 0)
    assert_solved(user, model)


def test_codex_solves_a_task_through_the_files(user, script):
    from codex_cli_bin import bundled_codex_path

    model = script(START, *SOLUTION)
    (user.home / ".codex").mkdir()
    (user.home / ".codex" / "config.toml").write_text(
        'model_provider = "scripted"\nfeatures = { plugins = false, apps = false }\n'
        "analytics.enabled = false\n"
        f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{model.url}/v1"\n'
        'env_key = "OPENAI_API_KEY"\n'
    )
    user.wait(user.start(*RPENT, "connect", "codex"), 0)
    user.wait(user.start(bundled_codex_path(), "exec", "--skip-git-repo-check", "Solve a task."), 0)
    assert_solved(user, model)


def test_claudes_files_keep_the_rest(project):
    own = {"mcpServers": {"笔记": {"command": "notes"}, "rpent": {"env": {"A": "1"}}}, "x": [1]}
    (project / ".mcp.json").write_text(json.dumps(own), encoding="utf-8-sig")
    settings = project / ".claude" / "settings.local.json"
    settings.parent.mkdir()
    settings.write_text('{"env": {"MCP_TIMEOUT": "7"}, "permissions": {"allow": ["Read"]}}')
    for _ in range(2):
        assert main(["connect", "claude", *DEMO_FLAGS, "--stock-stepping"]) == 0
    merged = json.loads((project / ".mcp.json").read_text())
    assert merged["x"] == [1] and merged["mcpServers"]["笔记"] == {"command": "notes"}
    entry = merged["mcpServers"]["rpent"]
    assert entry["env"] == {"A": "1"} and entry["alwaysLoad"]
    assert entry["args"][-3:] == ["--task=3", "--seed=10", "--stock-stepping"]
    kept = json.loads(settings.read_text())
    assert kept["env"]["MCP_TIMEOUT"] == "7"
    assert kept["permissions"]["allow"] == ["Read", "mcp__rpent"]
    skill = (project / ".claude/skills/rpent/SKILL.md").read_text()
    assert DEMO.tag() in skill and "start_task" not in skill and "{{" not in skill


def test_half_an_emoji_is_written_back(project):
    (project / ".mcp.json").write_text(r'{"cut": "\ud83d"}')
    assert main(["connect", "claude"]) == 0
    assert json.loads((project / ".mcp.json").read_text())["cut"] == "\ud83d"


def test_a_real_robot_is_not_approved_in_advance(project):
    assert main(["connect", "claude"]) == 0
    files = claude_files(project / ".mcp.json", ["rpent"], "", approve=False)
    settings = json.loads(files[project / ".claude" / "settings.local.json"])
    assert settings["permissions"]["allow"] == []


def test_codexs_config_keeps_its_comments_link_and_permissions(project):
    real = project / "dotfiles.toml"
    real.write_text(OWN_TOML)
    real.chmod(0o600)
    (project / "codex" / "config.toml").symlink_to(real)
    assert main(["connect", "codex"]) == 0
    once = real.read_text()
    assert main(["connect", "codex"]) == 0
    assert real.read_text() == once
    assert once.startswith('# 我的设置\nmodel = "gpt-5.5"  # the usual one\n')
    assert real.stat().st_mode & 0o777 == 0o600
    servers = tomllib.loads(once)["mcp_servers"]
    assert servers["notes"] == {"command": "notes"}
    assert servers["rpent"]["env"] == {"MUJOCO_GL": "osmesa"} and "url" not in servers["rpent"]
    assert servers["rpent"]["required"] and servers["rpent"]["tool_timeout_sec"] > 300


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { notes = { command = "notes" } }\nmodel = "m"\n',
        'mcp_servers.notes.command = "notes"\nmodel = "m"\n',
        'mcp_servers.rpent.command = "old"\nmodel = "m"\nmcp_servers.notes.command = "notes"\n',
        'model = "m"\n[mcp_servers]\nnotes.command = "notes"\nrpent = { command = "old" }',
        'model = "m"\n[mcp_servers.notes]\ncommand = "notes"\n[tui]\n[mcp_servers.rpent.env]',
    ],
)
def test_each_way_to_write_toml_is_merged(text, project):
    config = project / "codex" / "config.toml"
    config.write_text(text)
    assert main(["connect", "codex"]) == 0
    merged = tomllib.loads(config.read_text())
    assert merged["model"] == "m" and merged["mcp_servers"]["notes"] == {"command": "notes"}
    assert merged["mcp_servers"]["rpent"]["args"][-1] == "--robot=libero"


@pytest.mark.parametrize(
    ("client", "name", "text", "message"),
    [
        ("claude", ".mcp.json", '{\n// mine\n"mcpServers": {}}', "line 2: not valid JSON"),
        ("claude", ".mcp.json", '{"mcpServers": []}', "mcpServers should be a table"),
        ("claude", ".mcp.json", '{"mcpServers": {"a": {}}, "mcpServers": {}}', "given twice"),
        ("claude", ".mcp.json", '{"timeout": 1e999}', "too large a number"),
        ("claude", ".claude/settings.local.json", "[]", "should hold a JSON object"),
        ("codex", "codex/config.toml", "model = gpt\n", "not valid TOML"),
    ],
)
def test_a_broken_file_changes_nothing(client, name, text, message, project, capsys):
    (project / name).parent.mkdir(exist_ok=True)
    (project / name).write_text(text)
    assert main(["connect", client]) == 2
    assert message in capsys.readouterr().err
    assert [path.read_text() for path in project.rglob("*") if path.is_file()] == [text]


def test_an_edited_skill_is_kept(project, capsys):
    skill = project / "codex/skills/rpent/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("Mine.")
    assert main(["connect", "codex"]) == 0
    assert skill.read_text() == "Mine."
    assert "left as it is" in capsys.readouterr().out
