"""Finding and reading plans. None of this starts a robot."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bridges.flash.library import find_plan
from bridges.planners.flags import PlannerFlags
from robots import libero
from rpent_apps.cli import main
from skills.flash.plan import read_plan
from tests.support.flash import PLANS
from tests.support.libero import DEMO_FLAGS

CELL = "object_swap_t3"
COMMIT = "1" * 40


@pytest.fixture
def memory(tmp_path):
    (tmp_path / "flash").mkdir()
    for kind in ("plan", "anchors"):
        shutil.copy(PLANS / f"{CELL}_{kind}.json", tmp_path / "flash")
    return tmp_path


def refusal(capsys, memory, *flags):
    words = ["run", *DEMO_FLAGS, "--planner", "flash", "--output-dir", str(memory / "run")]
    assert main([*words, *map(str, flags)]) == 2
    assert not (memory / "run").exists()
    return capsys.readouterr().err


def test_flags_that_contradict_flash_are_refused(capsys, memory):
    assert "cannot --explore" in refusal(capsys, memory, "--explore")
    both = ("--memory-profile", "hf", "--memory-dir", memory)
    assert "--memory-profile local" in refusal(capsys, memory, *both)
    assert "--memory-dir" in refusal(capsys, memory, "--memory-profile", "local")


def test_a_mistyped_interpreter_leaves_the_run_folder_free(capsys, memory):
    assert "Cannot run /no/python" in refusal(capsys, memory, "--env-python", "/no/python")


def test_a_memory_may_be_named_from_the_home_folder(memory, monkeypatch):
    monkeypatch.setenv("HOME", str(memory))
    plan = find_plan(PlannerFlags(planner="flash", memory_dir="~"), libero.get_env_spec(), CELL)
    assert plan.parent == memory / "flash"


def test_a_missing_file_is_named(capsys, memory):
    (memory / "flash" / f"{CELL}_anchors.json").unlink()
    assert f"{CELL}_anchors.json" in refusal(capsys, memory, "--memory-dir", memory)
    (memory / "flash" / f"{CELL}_plan.json").unlink()
    assert f"no plan {CELL}_plan.json" in refusal(capsys, memory, "--memory-dir", memory)
    assert "Cannot read" in refusal(capsys, memory, "--plan", memory / "none_plan.json")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"action": "pick"', '"action": "pik"', "step 3: Unknown tool 'pik'. Did you mean 'pick'"),
        ('"action": "pick"', '"action": "pi0_doubled"', "--vla-endpoint"),
        ('"anchor": "basket"', '"anchor": "box"', "has no anchor 'box'"),
        ('"holding": true', '"holding": "very"', "plan #3 expect.holding"),
        ('"format_version": 1', '"format_version": 2', "Upgrade"),
        ('"plan": [', '"plan": [[', "not valid JSON"),
    ],
)
def test_a_damaged_plan_is_refused_before_the_robot_starts(capsys, memory, old, new, message):
    path = memory / "flash" / f"{CELL}_plan.json"
    path.write_text(path.read_text().replace(old, new))
    assert message in refusal(capsys, memory, "--plan", path)


def test_a_plan_saved_by_another_editor_reads_the_same(memory):
    path = memory / "flash" / f"{CELL}_plan.json"
    clean = read_plan(path)
    text = "// my plan\n" + path.read_text()
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_plan(path) == clean


def hub(files):
    """A stand-in for the routes of a Hugging Face hub that a download uses."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            route = self.path.partition("?")[0]
            if "/resolve/" in route:
                body = files[route.partition(f"/resolve/{COMMIT}/")[2]]
            elif "/tree/" in route:
                entries = [
                    {"type": "file", "path": name, "size": len(data), "oid": digest(data)}
                    for name, data in files.items()
                ]
                body = json.dumps(entries).encode()
            else:
                siblings = [{"rfilename": name} for name in files]
                body = json.dumps({"id": "lab/plans", "sha": COMMIT, "siblings": siblings}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", f'"{digest(body)}"')
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


def digest(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def test_the_hf_profile_downloads_one_tasks_plan_and_runs_it(libero_env, tmp_path):
    names = [f"{CELL}_plan.json", f"{CELL}_anchors.json", "object_swap_t4_plan.json"]
    server = hub({f"libero/some_model/flash/{n}": (PLANS / n).read_bytes() for n in names})
    threading.Thread(target=server.serve_forever, daemon=True).start()
    variables = {
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "HF_HOME": str(tmp_path / "hf"),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "NO_PROXY": "127.0.0.1",
        "RPENT_MEMORY_HF_REPO": "lab/plans",
    }
    command = [
        sys.executable,
        "-m",
        "rpent_apps.cli",
        "run",
        *libero_env.load(),
        "--planner",
        "flash",
    ]
    try:
        done = subprocess.run(
            [*command, "--memory-profile", "hf", "--output-dir", tmp_path / "run"],
            env={k: v for k, v in os.environ.items() if not k.startswith("HF_")} | variables,
            capture_output=True,
            text=True,
        )
    finally:
        server.shutdown()
    assert done.returncode == 0, done.stderr
    fetched = {path.name for path in (tmp_path / "hf").rglob("snapshots/**/object_*.json")}
    assert fetched == set(names[:2])
