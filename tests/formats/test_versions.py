"""docs/formats.md, the samples and the code agree, and a newer file is refused."""

import ast
import re

import pytest

from bridges.xpolicylab.agent import read_agent
from bridges.xpolicylab.deployment import read_needs
from robots._shared.calibration.formats import read_calibrations
from robots._shared.cell.robot_file import RobotFile
from rpent.errors import BadInput
from rpent.files import input_limits
from rpent.memory.folder import SolvedRun
from rpent.memory.index import build_index
from rpent.memory.merge import merge
from rpent.memory.note import read_note
from rpent.records.exploration import Exploration
from rpent.records.frames import load_frame
from rpent.records.recipe import read_recipe
from rpent.records.run import Run
from rpent.version import PACKAGES
from rpent_apps.evaluation.sweep.folder import Sweep
from rpent_apps.evaluation.verification import verify_totals
from rpent_apps.training.runs import TrainingRun
from skills.flash.generate import generate
from skills.flash.plan import read_plan
from skills.models.exported.model import ExportedPolicy
from tests.support.processes import ROOT

PAGE = (ROOT / "docs" / "formats.md").read_text()
ROWS = re.findall(r"^\| .*?\| (.*?) \|.*\| (\d+) \| `([\w.]+)` \|$", PAGE, re.MULTILINE)
LISTED = [name for files, _, _ in ROWS for name in re.findall("`(.+?)`", files)]
TAG = "object_swap_t3_s10"


@pytest.fixture(scope="module")
def sources():
    """The text of each module that speaks of a format's version."""
    paths = [path for package in PACKAGES for path in (ROOT / package).rglob("*.py")]
    texts = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path.read_text() for path in paths
    }
    return {
        name.removesuffix(".__init__"): text
        for name, text in texts.items()
        if "format_version" in text.lower()
    }


def test_the_page_has_each_format_at_its_version(sources):
    in_code = {
        (module, version)
        for module, text in sources.items()
        for version in re.findall(r"^\w*FORMAT_VERSION = (\d+)", text, re.MULTILINE)
    }
    assert in_code == {(module, version) for _, version, module in ROWS}
    unnamed = {
        m for m, text in sources.items() if re.search(r"format_version(\":|: int =|=) ?\d", text)
    }
    assert unnamed == {"rpent.rpc.directory"}, "A stored format needs a FORMAT_VERSION."


def test_the_page_has_each_file_that_a_format_names(sources):
    for module, text in sources.items():
        assigned = [each for each in ast.parse(text).body if isinstance(each, ast.Assign)]
        for name in re.findall(r"'(\w[\w/]*\.jsonl?)'", " ".join(map(ast.unparse, assigned))):
            assert name in LISTED or name.startswith(("_", "example")), f"{module} has {name}"


def test_each_file_on_the_page_has_a_sample(originals):
    assert len(LISTED) > 30
    assert [name for name in LISTED if not any(originals.rglob(name))] == []


def test_the_page_states_each_limit():
    for name, limit in vars(input_limits).items():
        if name.startswith("MAX_"):
            sized = name.endswith(("_BYTES", "_CHARS"))
            assert (f"| {limit // input_limits.MIB} MiB" if sized else f"| {limit:,} ") in PAGE, (
                name
            )


def recipe_of(audit):
    return audit.with_name(f"{TAG}_recipe.jsonl")


READERS = {
    "libero_run/run.json": lambda path: Run(path.parent),
    "libero_run/steps.jsonl": lambda path: Run(path.parent).steps,
    "libero_run/events.jsonl": lambda path: Run(path.parent).events,
    "libero_run/actions.jsonl": lambda path: Run(path.parent).actions,
    "libero_run/frames/0000_agentview.json": lambda p: load_frame(p.parents[1], 0, "agentview"),
    f"libero_run/{TAG}.json": lambda path: generate(path, recipe_of(path), path.parent),
    f"libero_run/{TAG}_recipe.jsonl": read_recipe,
    "exploration/exploration.json": lambda path: Exploration(path.parent),
    "sweep/sweep.json": lambda path: Sweep(path.parent),
    "sweep/results.jsonl": lambda path: Sweep(path.parent),
    "sweep/summary.json": lambda path: verify_totals(Sweep(path.parent)),
    "plans/flash/object_swap_t3_plan.json": read_plan,
    "plans/flash/object_swap_t3_anchors.json": lambda p: read_plan(next(p.parent.glob("*plan*"))),
    "memory/global/rim.md": read_note,
    f"memory/task_only/{TAG}.json": lambda p: merge(p.parents[1], TAG, SolvedRun(p, recipe_of(p))),
    "interrupted_memory/_internal/journal.json": lambda path: build_index(path.parents[1]),
    "dual_franka/cell.yaml": RobotFile.read,
    "dual_franka/calibration.json": read_calibrations,
    "export/agent.json": read_agent,
    "export/deploy.toml": read_needs,
    "training/training.json": lambda path: TrainingRun(path.parent),
    "training/policy.onnx": ExportedPolicy,
}


@pytest.mark.parametrize("name", READERS)
def test_a_newer_file_is_refused_and_left_as_it_is(samples, name):
    path = samples / name
    newer, found = re.subn(rb"(format_version\W+)1", rb"\g<1>9", path.read_bytes(), count=1)
    if not found:
        braced = newer.replace(b"{", b'{"format_version": 9,', 1)
        newer = braced if newer.startswith(b"{") else b"format_version: 9\n" + newer
    path.write_bytes(newer)
    with pytest.raises(BadInput, match=rf"{path.name} has format_version '?9.*Upgrade rpent-mcp"):
        READERS[name](path)
    assert path.read_bytes() == newer
