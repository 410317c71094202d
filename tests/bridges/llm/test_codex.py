"""Codex keeps apart from the user's own setup."""

import os

import pytest

from bridges.llm.codex_settings import codex_settings
from bridges.llm.flags import LlmFlags
from rpent.errors import BadInput
from tests.support.agents import GIVE_UP, PLANNERS
from tests.support.scripted_model import offered_tools

OWN_CONFIG = """\
# Mine.
model = "my-model"

[mcp_servers.rpent]
command = "touch"
args = ["{started}"]

[mcp_servers.files]
command = "touch"
args = ["{started}"]
"""
AS_IF_REAL = """
import bridges.llm.codex as codex
usual = codex.codex_settings
codex.codex_settings = lambda flags, simulated: usual(flags, simulated=False)
"""


@pytest.fixture
def variables(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {})
    return os.environ


def test_defaults(variables, tmp_path):
    variables["RPENT_CODEX_API_KEY"] = "dummy"
    settings = codex_settings(LlmFlags(), simulated=True)
    assert settings.home == tmp_path / ".codex-rpent-live"
    assert (settings.model, settings.effort, settings.service_tier) == ("gpt-5.5", "medium", "fast")


def test_ordinary_variables_count_only_in_simulation(variables, tmp_path):
    variables.update(CODEX_HOME="mine", CODEX_MODEL="other", OPENAI_API_KEY="dummy")
    settings = codex_settings(LlmFlags(), simulated=True)
    assert (settings.home, settings.model, settings.key) == (tmp_path / "mine", "other", "dummy")
    with pytest.raises(BadInput, match="a real robot ignores OPENAI_API_KEY"):
        codex_settings(LlmFlags(), simulated=False)


def test_a_flag_comes_before_a_variable(variables):
    variables.update(
        RPENT_CODEX_API_KEY="dummy", RPENT_CODEX_MODEL="a", RPENT_REASONING_EFFORT="hi"
    )
    assert codex_settings(LlmFlags(model="b", reasoning_effort="low"), simulated=True).model == "b"
    with pytest.raises(BadInput, match="Did you mean 'high'"):
        codex_settings(LlmFlags(), simulated=True)


def test_a_real_robots_codex_gets_only_its_own_settings(simulator, user, script):
    def look_at_codex():
        seen.extend(text for pid, text in user.processes().items() if pid != process.pid)
        return GIVE_UP[0]

    seen, model = [], script(look_at_codex, GIVE_UP[1])
    config = user.project / ".codex-rpent-live" / "config.toml"
    config.parent.mkdir()
    config.write_text(text := OWN_CONFIG.format(started=user.home / "started"))
    user.env |= {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1", "CODEX_HOME": str(user.home / "own")}
    user.env |= {"RPENT_CODEX_API_KEY": "private-dummy", "RPENT_CODEX_BASE_URL": f"{model.url}/v1"}
    user.env |= {"RPENT_CODEX_MODEL": "gpt-6.1-sol", "RPENT_REASONING_EFFORT": "high"}
    process = user.start_run(*simulator.load(), *PLANNERS["codex"], first=AS_IF_REAL)
    user.wait(process, 1)

    request = model.requests[0]
    assert model.keys == {"private-dummy"}
    assert (request["model"], request["reasoning"]["effort"]) == ("gpt-6.1-sol", "high")
    assert request["service_tier"] == "priority"
    assert not any(name.endswith(("exec", "apply_patch")) for name in offered_tools(request))
    assert seen and not any("OPENAI_" in variables for variables in seen)
    assert user.transcript()["finish"]["status"] == "failure"
    assert config.read_text() == text
    assert not (user.home / "started").exists() and not (user.home / "own").exists()
    files = [path for path in config.parent.rglob("*") if path.is_file()]
    assert not any(b"private-dummy" in path.read_bytes() for path in files)
