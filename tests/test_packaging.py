"""What users install: the wheel, its generated reference, and a robot of their own."""

import io
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from PIL import Image

from bridges.reference import tool_reference
from rpent.records.run import Run
from rpent.registry import robot_names
from tests.support.careless import over_stdio
from tests.support.processes import ROOT, environment, rpent

PACKAGES = ("rpent", "prompts", "skills", "robots", "mcp_servers", "bridges")


def installed(project, folder):
    """Build a project's wheel and unpack it, which installs a pure wheel, outside this venv."""
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder / "dist"]
    subprocess.run(build, cwd=project, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("dist/*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    return installed(ROOT, tmp_path_factory.mktemp("product"))


@pytest.fixture(scope="module")
def gantry(tmp_path_factory):
    return installed(ROOT / "examples/gantry", tmp_path_factory.mktemp("gantry"))


def files_in(root):
    paths = [path for package in PACKAGES for path in (root / package).rglob("*")]
    return {p.relative_to(root) for p in paths if p.is_file() and "__pycache__" not in p.parts}


def test_the_wheel_holds_every_file_of_every_package(product):
    assert files_in(product) == files_in(ROOT)
    assert "rpent = bridges.cli:main" in next(product.glob("*/entry_points.txt")).read_text()


async def test_a_plug_in_is_found_served_solved_and_replayed(
    product, gantry, tmp_path, monkeypatch
):
    """Away from the checkout, so both run from their wheels alone."""
    monkeypatch.chdir(tmp_path)
    path = {"PYTHONPATH": f"{product}:{gantry}"}
    where = [sys.executable, "-c", "import bridges; print(bridges.__file__)"]
    assert subprocess.check_output(where, env=environment(**path), text=True).startswith(
        str(product)
    )
    assert "gantry" not in robot_names()

    flags = ["--robot", "gantry", "--seed", "4"]
    async with over_stdio(tmp_path / "served", flags, **path) as robot:
        assert "The gantry moves a probe" in robot.mcp.instructions
        (image,) = (await robot.call("view_env_state")).images
        red, green, _ = np.asarray(Image.open(io.BytesIO(image))).transpose(2, 0, 1)
        row, col = np.argwhere((red > 180) & (green < 80)).mean(axis=0)
        x, y, _ = (await robot.call("back_project", {"row": row, "col": col})).data["world_xyz"]
        await robot.call("move_to", {"xyz": [x, y, 0.05], "tol": 0.001})
        assert (await robot.call("press", {"depth": 0.048})).data["terminated"]
    assert Run(tmp_path / "served").success

    replay = ["run", "--robot", "gantry", "--planner", "replay"]
    replay += ["--recipe", "served/gantry_s4_recipe.jsonl"]
    done = rpent(*replay, "--seed", "4", "--output-dir", "again", "--report", **path)
    assert done.returncode == 0, done.stderr
    assert "press the red button" in (tmp_path / "again/report.html").read_text()
    assert (tmp_path / "again/episode.mp4").exists()
    assert rpent(*replay, "--seed", "5", **path).returncode == 1


def test_a_broken_plug_in_is_named(gantry, tmp_path):
    site = shutil.copytree(gantry, tmp_path / "site")
    (site / "rpent_gantry/__init__.py").write_text("import its_missing_driver")
    done = rpent("doctor", "--robot", "gantry", PYTHONPATH=f"{ROOT}:{site}")
    assert done.returncode == 2 and "its_missing_driver" in done.stderr


@pytest.mark.parametrize("robot", robot_names())
def test_the_tool_reference_is_current(robot):
    page = ROOT / "docs/reference" / f"{robot}.md"
    assert page.read_text(encoding="utf-8") == tool_reference(robot), "run `make docs`"
