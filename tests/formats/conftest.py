"""The samples are never written anew: a new version of a format adds one beside them.

`training` is from the commit that added `rpent train`, and the rest from the first release,
b3510e5. Their agents and operators were scripted. Service logs, pages, most frames, checkpoints and
the prediction's .npz were removed, and the folder that they were made in was renamed /lab.
"""

import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def originals():
    return Path(__file__).with_name("samples")


@pytest.fixture
def samples(originals, tmp_path):
    """A copy, which a test may change."""
    return Path(shutil.copytree(originals, tmp_path / "lab"))
