"""A robot package that cannot load says why."""

import sys

import pytest

from rpent import registry
from rpent.errors import BadInput

SPEC = "def get_env_spec(): ...\n"


@pytest.mark.parametrize(
    ("source", "for_rpent"),
    [
        ("from rpent.envs.env_spec import EnvSpec", True),
        ("from rpent.robots.robot_spec import RobotSpec", True),
        ("from rpent.tools.toolkit import Toolkit", True),
        ("def get_robot_spec(): ...", True),
        (SPEC + "def get_toolkit(*, primitives_kwargs): ...", True),
        ("import a_missing_driver", False),
        ("from rpent.spek import EnvSpec", False),
        (SPEC, False),
    ],
)
def test_a_package_for_rpent_is_pointed_to_the_porting_page(
    source, for_rpent, tmp_path, monkeypatch
):
    (tmp_path / "my_arm.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_modules", lambda: {"mine": "my_arm"})
    with pytest.raises(BadInput, match="Robot 'mine'") as raised:
        registry.load_robot("mine")
    sys.modules.pop("my_arm", None)
    assert ("from-rpent.md#porting-a-robot" in str(raised.value)) == for_rpent
