"""What users install: the wheel, its extras, its generated reference, and a robot of their own."""

import importlib.metadata
import io
import json
import re
import shlex
import zipfile

import httpx2
import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PIL import Image

from rpent.records.run import Run
from rpent.registry import robot_names
from rpent.version import PACKAGES
from rpent_apps.reference import tool_reference
from tests.support.installing import PINNED, Installation, built_wheel
from tests.support.processes import PATIENCE_S, ROOT, rpent
from tests.support.surface import command_paths

NEED_NO_EXTRA = re.compile(r"(rpent|prompts|mcp_servers|rpent_apps\.(cli|viewer))\b")
TASK = ["--robot", "libero", "--suite", "libero_object_swap", "--task", "3", "--seed", "17"]
FLASH = ["run", *TASK, "--planner", "flash", "--output-dir", "flash"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return built_wheel(ROOT, tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="module")
def gantry(tmp_path_factory):
    return built_wheel(ROOT / "examples/gantry", tmp_path_factory.mktemp("gantry"))


@pytest.fixture(scope="module")
def user(wheel, gantry, tmp_path_factory):
    """The base install and a plug-in. The last test that takes it adds the libero extra."""
    with Installation(tmp_path_factory.mktemp("home"), wheel, gantry, *PINNED) as installation:
        yield installation


def files_in(root):
    paths = [path for package in PACKAGES for path in (root / package).rglob("*")]
    return {p.relative_to(root) for p in paths if p.is_file() and "__pycache__" not in p.parts}


def follow_the_hint(user, *words):
    """Run a command that lacks an extra, and then the install command that it gives."""
    done = user.run("rpent", *words)
    (line,) = done.stderr.splitlines()
    *command, requirement, _, python = shlex.split(line.partition(" extra. Run: ")[2])
    assert (done.returncode, command) == (2, ["uv", "pip", "install"]), line
    assert python == str(user.bin / "python")
    user.install(requirement, *PINNED)


def solves_with_flash(user, *flags):
    done = user.run("rpent", *FLASH, *flags)
    assert done.returncode == 0, done.stderr
    return Run(user.home / "flash").success


def test_the_wheel_holds_every_file_of_every_package(user):
    assert files_in(user.site) == files_in(ROOT)


def test_the_base_install_brings_no_package_of_an_extra(user):
    found = importlib.metadata.distributions(path=[str(user.site)])
    installed = {canonicalize_name(each.name): each for each in found}
    needs = list(map(Requirement, installed["rpent-mcp"].requires))
    base = {canonicalize_name(need.name) for need in needs if not need.marker}
    optional = {canonicalize_name(need.name) for need in needs} - base
    assert {"torch", "mujoco", "ray", "onnxruntime"} <= optional
    assert not optional & installed.keys()


def test_the_base_install_has_the_core_the_servers_and_every_command_s_help(user):
    commands = [[], *command_paths(), *(["run", "--robot", name] for name in robot_names())]
    script = ROOT / "tests/support/import_all.py"
    done = user.run("python", "-P", script, json.dumps(PACKAGES), json.dumps(commands))
    assert done.returncode == 0, done.stderr
    lacking = json.loads(done.stdout)
    assert lacking["robots.libero.fast_step"] == "mujoco"
    assert {name: lacking[name] for name in filter(NEED_NO_EXTRA.match, lacking)} == {}


def test_the_base_install_lists_tools_and_says_what_each_robot_lacks(user, wheel):
    assert "\npick " in user.run("rpent", "tools", "--robot", "libero").stdout
    said = user.run("rpent", "doctor").stdout
    for extra in ("libero", "franka", "arx", "robocasa"):
        assert f"pip install 'rpent-mcp[{extra}] @ {wheel.as_uri()}'" in said
    assert "make " not in said and "clone" not in said


def test_the_base_install_names_the_extra_for_training(user):
    done = user.run("rpent", "train", "--rl_library", "rsl_rl", "--task", "reach")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and "'rpent-mcp[rl] @ " in line


def test_the_base_install_serves_the_dashboard(user):
    with user.started("rpent", "dashboard") as dashboard, httpx2.Client(trust_env=False) as web:
        url = re.search(r"http://[^/]+", dashboard.stdout.readline())[0]
        for path in ("/", "/page/dashboard.js", "/page/words/zh-cn.json"):
            assert web.get(url + path, timeout=PATIENCE_S).is_success, path


async def test_a_plug_in_is_found_served_solved_and_replayed(user):
    assert "gantry" not in robot_names()
    async with user.serving("--robot", "gantry", "--seed", "4", "--output-dir", "served") as robot:
        assert "The gantry moves a probe" in robot.mcp.instructions
        (image,) = (await robot.call("view_env_state")).images
        red, green, _ = np.asarray(Image.open(io.BytesIO(image))).transpose(2, 0, 1)
        row, col = np.argwhere((red > 180) & (green < 80)).mean(axis=0)
        x, y, _ = (await robot.call("back_project", {"row": row, "col": col})).data["world_xyz"]
        await robot.call("move_to", {"xyz": [x, y, 0.05], "tol": 0.001})
        assert (await robot.call("press", {"depth": 0.048})).data["terminated"]
    assert Run(user.home / "served").success

    replay = ["rpent", "run", "--robot", "gantry", "--planner", "replay"]
    replay += ["--recipe", "served/gantry_s4_recipe.jsonl"]
    done = user.run(*replay, "--seed", "4", "--output-dir", "again", "--report")
    assert done.returncode == 0, done.stderr
    assert "press the red button" in (user.home / "again/report.html").read_text()
    assert (user.home / "again/episode.mp4").exists()
    assert user.run(*replay, "--seed", "5").returncode == 1


async def test_with_its_extra_the_wheel_runs_flash_and_the_readme_and_serves_libero(user):
    follow_the_hint(user, *FLASH)
    # Compiling robosuite's kernels would take longer than the rest. The slow tests do it.
    user.variables["NUMBA_DISABLE_JIT"] = "1"
    assert solves_with_flash(user)
    lines = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[1]
    done = user.run("python", "-c", lines)
    assert done.stdout.split() == ["True"], done.stderr
    async with user.serving("--robot", "libero") as robot:
        listed = await robot.call("list_tasks", {"suite": "libero_object_swap"})
    assert "bbq sauce" in listed.data["tasks"][3]["instruction"]


@pytest.mark.slow
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git repository")
async def test_an_install_from_a_git_url_runs_flash_and_serves_libero(tmp_path):
    with Installation(tmp_path, f"git+{ROOT.as_uri()}", *PINNED) as user:
        follow_the_hint(user, *FLASH)
        assert solves_with_flash(user)
        async with user.serving(*TASK) as robot:
            view = await robot.call("view_env_state")
    assert "bbq sauce" in view.data["task_language"] and len(view.images) == 2


@pytest.mark.slow
def test_the_oldest_versions_that_are_allowed_work(wheel, tmp_path):
    oldest = ["--resolution", "lowest-direct", "-r", ROOT / "pyproject.toml", "--extra", "libero"]
    with Installation(tmp_path, wheel, *oldest) as user:
        assert solves_with_flash(user, "--report")


def test_a_broken_plug_in_is_named(gantry, tmp_path):
    with zipfile.ZipFile(gantry) as files:
        files.extractall(tmp_path)
    (tmp_path / "rpent_gantry/__init__.py").write_text("import its_missing_driver")
    done = rpent("doctor", "--robot", "gantry", PYTHONPATH=f"{ROOT}:{tmp_path}")
    assert done.returncode == 2 and "its_missing_driver" in done.stderr


@pytest.mark.parametrize("robot", robot_names())
def test_the_tool_reference_is_current(robot):
    page = ROOT / "docs/reference" / f"{robot}.md"
    assert page.read_text(encoding="utf-8") == tool_reference(robot), "run `make docs`"
