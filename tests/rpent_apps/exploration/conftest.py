import pytest

from tests.bridges.llm.conftest import offline, script, simulator, user  # noqa: F401
from tests.support.exploring import Lab


@pytest.fixture
def lab(tmp_path, monkeypatch):
    return Lab(tmp_path, monkeypatch)
