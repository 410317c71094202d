"""The official conformance suite and inspector against both servers, with their tokens on."""

import json
import os
import re
import subprocess

import pytest

from rpent.api.protocol import AGENT_PATH, OPERATOR_PATH
from tests.support.netns import loopback_only
from tests.support.processes import ROOT, RPENT, started, url_of
from tests.support.token_relay import with_token

TOOLS = ROOT / ".venvs/conformance"
TWIN = ["serve", "--robot", "dual_franka"]
TOKENS = {AGENT_PATH: "the-agent's-token", OPERATOR_PATH: "the-operator's-token"}
VIEWS = {AGENT_PATH: "view_env_state", OPERATOR_PATH: "view_status"}
# The others call the suite's own test tools, prompts and resources, or optional capabilities.
SCENARIOS = [
    "server-initialize",
    "ping",
    "logging-set-level",
    "tools-list",
    "resources-list",
    "prompts-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (TOOLS / "installed").exists(), reason="run `make conformance`"),
]
both_servers = pytest.mark.parametrize("path", TOKENS, ids=["agent", "operator"])
both_eras = pytest.mark.parametrize("era", ["legacy", "modern"])


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """The twin's servers. Until the module ends, this thread has only loopback."""
    if not re.match(r"v(2[2-9]|[3-9]\d)", found := subprocess.getoutput("node --version")):
        pytest.skip(f"The suite needs Node 22 or later, not: {found}")
    folder = tmp_path_factory.mktemp("twin")
    variables = {"RPENT_TOKEN": TOKENS[AGENT_PATH], "RPENT_OPERATOR_TOKEN": TOKENS[OPERATOR_PATH]}
    variables["RPENT_STATE_DIR"] = str(folder)
    flags = ["--output-dir", folder / "run", "--http", 0]
    with loopback_only(), started(*TWIN, *flags, **variables) as server:
        url = url_of(server)
        assert any("ready" in line for line in server.stderr)
        yield url.removesuffix(AGENT_PATH)


@pytest.fixture
def node(address, tmp_path):
    def run(program, *words):
        command = [TOOLS / "node_modules/.bin" / program, *words]
        bare = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=bare)

    return run


def over_http(url, token):
    return [url, "--header", f"Authorization: Bearer {token}", "--stored-auth-only"]


def inspector(node, target, era="legacy"):
    def ask(method, *words, status=0):
        usual = ["--format", "json", "--protocol-era", era, "--connect-timeout", "0"]
        done = node("mcp-inspector", "--cli", *target, *usual, "--method", method, *words)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)["result"] if done.stdout else done.stderr

    return ask


def check_tools(ask, view):
    assert {view, "stop"} <= {tool["name"] for tool in ask("tools/list", "--strict")["tools"]}
    text, *images = ask("tools/call", "--tool-name", view)["content"]
    assert json.loads(text["text"])["step"] == 0
    assert images and {image["mimeType"] for image in images} == {"image/jpeg"}
    refused = ask("tools/call", "--tool-name", view, "--tool-arg", "colour=red", status=5)
    assert refused["isError"] and "colour" in refused["content"][0]["text"]


@both_servers
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario_passes(address, node, tmp_path, path, scenario):
    with with_token(address + path, TOKENS[path]) as url:
        done = node("conformance", "server", "--url", url, "--scenario", scenario, "-o", "out")
    (checks,) = tmp_path.glob("out/*/checks.json")
    statuses = {check["status"] for check in json.loads(checks.read_text())} - {"INFO"}
    assert (done.returncode, statuses) == (0, {"SUCCESS"}), done.stdout


@both_servers
def test_no_capability_is_declared_whose_scenarios_are_left_out(address, node, path):
    declared = inspector(node, over_http(address + path, TOKENS[path]))("initialize")
    assert "completions" not in declared["capabilities"]
    assert not declared["capabilities"]["resources"].get("subscribe")


@both_servers
@both_eras
def test_the_inspector_over_http(address, node, path, era):
    check_tools(inspector(node, over_http(address + path, TOKENS[path]), era), VIEWS[path])


def test_the_agent_s_token_does_not_let_the_inspector_operate(address, node):
    ask = inspector(node, over_http(address + OPERATOR_PATH, TOKENS[AGENT_PATH]))
    assert "RPENT_OPERATOR_TOKEN" in ask("tools/list", status=3)


@both_eras
def test_the_inspector_over_stdio(node, tmp_path, era):
    """From the file that a client would be given. Only the agent's server is on stdio."""
    command, *words = [*RPENT, *TWIN]
    server = {"command": command, "args": words, "env": {"PYTHONPATH": str(ROOT)}}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"rpent": server}}))
    ask = inspector(node, ["--config", "mcp.json", "--server", "rpent"], era)
    check_tools(ask, VIEWS[AGENT_PATH])
    (message,) = ask("prompts/get", "--prompt-name", "task")["messages"]
    assert "view_env_state" in message["content"]["text"]
