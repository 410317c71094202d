import subprocess
import sys
from pathlib import Path

import pytest

from robots.libero.suites import installed_suites
from robots.libero.tasks import task_files
from rpent.errors import BadInput
from tests.support.processes import environment

# The package ships these with an empty list of states.
EMPTY = {("libero_10_with_milk", 3), ("libero_10_with_milk", 4), ("libero_object_temp_y0.5", 1)}


def test_every_installed_task_has_its_files_or_says_what_it_lacks():
    suites = installed_suites()
    for family in ("spatial", "object", "goal", "10"):
        for regime in ("", "_task", "_swap", "_lan", "_object"):
            assert suites[f"libero_{family}{regime}"] == 10
    for suite, count in suites.items():
        for task in range(count):
            if (suite, task) in EMPTY:
                with pytest.raises(BadInput, match="no initial state"):
                    task_files(suite, task)
            else:
                files = task_files(suite, task)
                assert Path(files.bddl).is_file() and files.initial_state(10).ndim == 1


def test_a_missing_task_names_its_own_suite():
    with pytest.raises(BadInput, match=r"libero_object_temp_x0\.1 has no task 10"):
        task_files("libero_object_temp_x0.1", 10)


def test_the_env_side_needs_none_of_the_servers_packages():
    script = "import sys, robots.libero.env_server; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], env=environment(), text=True)
    assert not {"pydantic", "fastmcp", "filelock", "platformdirs", "PIL"} & set(loaded.split())
