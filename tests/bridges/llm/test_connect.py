"""`rpent connect`, and the real clients started from the files that it writes."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import tomli

from bridges.llm.client_files import claude_files
from rpent.files import jsonc
from rpent.records.run import Run
from rpent_apps.cli import main
from tests.support.agents import RPENT, SOLUTION
from tests.support.libero import DEMO, DEMO_FLAGS
from tests.support.processes import ROOT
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
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("HOME", str(tmp_path))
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


@pytest.mark.slow
def test_gemini_solves_a_task_through_the_file(user, script):
    gemini = ROOT / ".venvs/gemini/node_modules/@google/gemini-cli/bundle/gemini.js"
    if not gemini.exists():
        pytest.skip("`make gemini` installs Gemini CLI")
    model = script(START, calls("set_gripper", gripper="open"), *SOLUTION)
    user.env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": model.url}
    # What a person answers when Gemini CLI first starts in a folder.
    user.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    own = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    own |= {"privacy": {"usageStatisticsEnabled": False}}
    (user.project / ".gemini").mkdir()
    (user.project / ".gemini/settings.json").write_text(f"// Mine.\n{json.dumps(own)}")
    user.wait(user.start(*RPENT, "connect", "gemini"), 0)
    command = [shutil.which("node"), gemini, "-m", "gemini-3-pro-preview", "-p", "Solve a task."]
    assert "Done." in user.wait(user.start(*command), 0)
    assert "mcp_rpent_start_task" in offered_tools(model.requests[0])
    assert "# Your job" in text_in(model.requests[0])
    assert len(images_in(model.requests[1])) == 2
    (folder,) = (user.project / "logs").iterdir()
    assert Run(folder).last("outcome")["success"] and Run(folder).claim["status"] == "success"
    assert Run(folder).steps[1]["command"]["gripper"] == -1


@pytest.mark.parametrize(
    ("client", "name", "key", "more"),
    [
        ("gemini", ".gemini/settings.json", "mcpServers", {"timeout": 3_600_000, "trust": True}),
        ("cursor", ".cursor/mcp.json", "mcpServers", {"type": "stdio"}),
        ("vscode", ".vscode/mcp.json", "servers", {"type": "stdio"}),
        ("claude-desktop", "*/**/Claude/claude_desktop_config.json", "mcpServers", {}),
    ],
)
def test_each_client_gets_its_own_form(client, name, key, more, project, capsys):
    assert main(["connect", client, "--toolset", "essential", "--print"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert not [path for path in project.rglob("*") if path.is_file()]
    assert main(["connect", client, "--toolset", "essential"]) == 0
    (path,) = project.glob(name)
    arguments = [*RPENT[1:], "serve", "--robot=libero", "--toolset=essential"]
    entry = {"command": sys.executable, "args": arguments, **more}
    assert json.loads(path.read_text()) == printed == {key: {"rpent": entry}}


def test_any_other_client_gets_the_usual_form(project, capsys):
    assert main(["connect", "--print"]) == 0
    assert json.loads(capsys.readouterr().out)["mcpServers"]["rpent"].keys() == {"command", "args"}
    assert main(["connect", "codex", "--print"]) == 0
    assert tomli.loads(capsys.readouterr().out)["mcp_servers"]["rpent"]["required"]
    assert main(["connect"]) == 2 and "claude-desktop" in capsys.readouterr().err


NOTES = '"notes": {"command": "a // b", "args": ["/* c */", ",]"]}'


@pytest.mark.parametrize(
    "text",
    [
        f'{{\n  // 实验室 }}\n  "servers": {{{NOTES},}}\n}}',
        f'/* 实验室 */ {{"inputs": [], "servers": {{ // 实验室\n\t{NOTES} // 实验室\n}},}}',
        f'{{"servers": {{{NOTES}, "rpent": {{"type": "http", /* 实验室 */ "url": "x"}}}}}}',
        f'{{"servers": {{"rpent": {{"url": "x" /* 实验室 */, "headers": {{}},}}, {NOTES}}}}}',
        f'{{"servers": {{"rpent": {{\n"env": {{"A": "1"}}, // 实验室\n"args": []}}, {NOTES}}}}}',
        '{"servers": null} // 实验室',
        '{"servers": {"rpent": null /* 实验室 */}}',
        "{ // 实验室\n}",
        "// 实验室",
    ],
)
def test_comments_and_settings_stay(text, project):
    (path := project / "mcp.json").write_text(text)
    assert main(["connect", "vscode", "--config", str(path)]) == 0
    once = path.read_text()
    assert main(["connect", "vscode", "--config", str(path)]) == 0
    assert path.read_text() == once and once.count("实验室") == text.count("实验室")
    assert (NOTES in once, '"A": "1"' in once) == (NOTES in text, '"A": "1"' in text)
    entry = json.loads(jsonc.strict(once))["servers"]["rpent"]
    assert entry.keys() - {"env"} == {"type", "command", "args"}
    assert (entry["type"], entry["args"][-1]) == ("stdio", "--robot=libero")


@pytest.mark.parametrize(
    ("client", "name", "text"),
    [
        ("codex", "codex/config.toml", '[mcp_servers.rpent]\ncommand = "old"\nenabled = false\n'),
        ("claude", ".claude/settings.local.json", '{"disabledMcpjsonServers": ["rpent"]}'),
        ("gemini", ".gemini/settings.json", '{"mcp": {"allowed": ["notes"]}}'),
        ("gemini", ".gemini/settings.json", '{"mcp": {"excluded": ["rpent"]}}'),
        ("cursor", ".cursor/mcp.json", '{"mcpServers": {"rpent": {"disabled": true}}}'),
    ],
)
def test_a_server_that_the_user_turned_off_stays_off(client, name, text, project, capsys):
    (project / name).parent.mkdir(exist_ok=True)
    (project / name).write_text(text)
    assert main(["connect", client]) == 0
    said = capsys.readouterr().out
    assert "stays disabled" in said and "will now start" not in said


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
    servers = tomli.loads(once)["mcp_servers"]
    assert servers["notes"] == {"command": "notes"}
    assert servers["rpent"]["env"] == {"MUJOCO_GL": "osmesa"} and "url" not in servers["rpent"]
    assert servers["rpent"]["required"] and servers["rpent"]["tool_timeout_sec"] > 300


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { notes = { command = "notes" } }\nmodel = "m"\n',
        'mcp_servers.notes.command = "notes"\nmodel = "m"\n',
        'model = "m"\n[mcp_servers]\nnotes = {\n  command = "notes", # mine\n}\n',
        'model = "m"\nmcp_servers = {\n  notes = { command = "notes" },\n}\n',
        'mcp_servers.rpent.command = "old"\nmodel = "m"\nmcp_servers.notes.command = "notes"\n',
        'model = "m"\n[mcp_servers]\nnotes.command = "notes"\nrpent = { command = "old" }',
        'model = "m"\n[mcp_servers.notes]\ncommand = "notes"\n[tui]\n[mcp_servers.rpent.env]',
    ],
)
def test_each_way_to_write_toml_is_merged(text, project):
    config = project / "codex" / "config.toml"
    config.write_text(text)
    assert main(["connect", "codex"]) == 0
    merged = tomli.loads(config.read_text())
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
        ("vscode", ".vscode/mcp.json", '// mine\n{"servers": {,}}', "line 2: not valid JSON"),
        ("vscode", ".vscode/mcp.json", '{"servers": {}} /* open', "not valid JSON"),
        ("cursor", ".cursor/mcp.json", '{"mcpServers": {"rpent": 1}}', "rpent should be a table"),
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
