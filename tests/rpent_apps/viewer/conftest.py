import pytest

from tests.bridges.llm.conftest import offline, script, user  # noqa: F401
from tests.support.browser import chromium


@pytest.fixture(scope="module")
def browser(offline, tmp_path_factory):  # noqa: F811
    with chromium(tmp_path_factory.mktemp("browser")) as started:
        yield started
