"""A program written against the release keeps working.

`released.txt` and `released_python.txt` list what it may use.
"""

import math
import re
import subprocess
import sys

import pytest

from tests.support.processes import ROOT, environment
from tests.support.python_names import narrows
from tests.support.surface import dumps, loads, surface


def breaks(released, now):
    for owner, before in released.items():
        if owner not in now:
            yield f"{owner} is gone"
            continue
        for name, entry in (before | now[owner]).items():
            if name not in now[owner]:
                yield f"{owner}: {name} is gone"
            elif name in before and not still_holds(before[name], entry):
                yield f"{owner}: {name} was {before[name]}, and is {entry}"
            elif name not in before and entry and " = " not in entry:
                yield f"{owner}: {name} is new and required"


def still_holds(old, new):
    """The default is the same, and every value that was accepted still is."""
    (old_kinds, _, old_default), (new_kinds, _, new_default) = (
        entry.partition(" = ") for entry in (old, new)
    )
    return old_default in ("", new_default) and all(
        any(covers(wider, kind) for wider in new_kinds.split("|")) for kind in old_kinds.split("|")
    )


def covers(wider, kind):
    (name, low, high), (other, least, most) = bounded(kind), bounded(wider)
    alike = name == other or (name, other) == ("int", "float") or (name[:1], wider) == ("'", "str")
    return alike and least <= low and high <= most


def bounded(kind):
    name, low, high = re.fullmatch(r"(.*?)(?:\(([^()]*)\.\.([^()]*)\))?", kind).groups()
    return name, float(low or -math.inf), float(high or math.inf)


def test_nothing_released_is_gone_or_narrower():
    released, now = loads((ROOT / "tests/released.txt").read_text(encoding="utf-8")), surface()
    assert list(breaks(released, now)) == []
    assert {"rpent run", "libero pick", "operator stop", "libero services"} <= released.keys()
    assert loads(dumps(now)) == now


@pytest.mark.parametrize(
    ("now", "broken"),
    [
        ("libero lift:\n  side 'up'|'down'; dz float(0..1) = 0.1;", False),
        ("libero lift:\n  side str = null; dz float(-1..) = 0.1; fast bool = false;", False),
        ("libero raise:\n  side 'up'|'down'; dz float(0..1) = 0.1;", True),
        ("libero lift:\n  side 'up'|'down'; height float(0..1) = 0.1;", True),
        ("libero lift:\n  side 'up'; dz float(0..1) = 0.1;", True),
        ("libero lift:\n  side 'up'|'down'; dz float(0..0.5) = 0.1;", True),
        ("libero lift:\n  side 'up'|'down'; dz int(0..1) = 0.1;", True),
        ("libero lift:\n  side 'up'|'down'; dz float(0..1) = 0.2;", True),
        ("libero lift:\n  side 'up'|'down'; dz float(0..1);", True),
        ("libero lift:\n  side 'up'|'down'; dz float(0..1) = 0.1; arm str;", True),
    ],
)
def test_what_counts_as_a_break(now, broken):
    released = loads("libero lift:\n  side 'up'|'down'; dz float(0..1) = 0.1;\n")
    assert len(list(breaks(released, loads(now + "\n")))) == broken


def python_breaks(listing):
    command = [sys.executable, "-m", "tests.support.python_names", listing]
    done = subprocess.run(command, capture_output=True, text=True, env=environment())
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_no_released_python_name_is_gone_or_narrower():
    assert python_breaks(ROOT / "tests/released_python.txt") == []


def test_a_lost_python_name_is_noticed(tmp_path):
    listing = tmp_path / "names.txt"
    listing.write_text("rpent.gone:\nrpent.errors:\n  -m Fault Lost Fault.code describe(why)\n")
    assert python_breaks(listing) == [
        "rpent.gone is gone",
        "python -m rpent.errors runs nothing",
        "rpent.errors: Lost is gone",
        "rpent.errors: Fault.code is gone",
        "rpent.errors: describe(why) is now (error)",
    ]


@pytest.mark.parametrize(
    ("now", "broken"),
    [
        ("a,b=,*,c=", False),
        ("a=,b=,d=,c=", False),
        ("b,a=,*,c=", True),
        ("a,b,*,c=", True),
        ("a,*,b=,c=", True),
        ("a,b=", True),
        ("a,b=,*,c=,d", True),
    ],
)
def test_what_narrows_a_function(now, broken):
    assert narrows("a,b=,*,c=", now) == broken


@pytest.mark.parametrize("module", ["bridges.cli", "robots.dual_franka.hardware.controller"])
def test_a_released_module_still_runs(module):
    command = [sys.executable, "-m", module, "--help"]
    assert "usage" in subprocess.check_output(command, text=True, env=environment()).lower()


def test_an_old_path_gives_the_same_module():
    import bridges.sweep.folder

    import rpent_apps.evaluation.sweep.folder

    assert bridges.sweep.folder is rpent_apps.evaluation.sweep.folder
