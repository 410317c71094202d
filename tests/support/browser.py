"""Headless Chromium for the dashboard. Start it only in a loopback-only network namespace.

With DASHBOARD_SHOTS set to a folder, `look` saves each state there, in both languages and widths.
"""

import contextlib
import os
import re
import shutil
import socket
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import PATIENCE_S

LAPTOP, NARROW = {"width": 1366, "height": 800}, {"width": 400, "height": 860}
MARKUP = '<img src=x onerror="window.ran=1" class="planted"></p>"\'><b class="planted">'
"""Makes elements of the class `planted` wherever it is taken for HTML."""


@contextlib.contextmanager
def chromium(home):
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("There is no chromium on the PATH. On Debian, `make browser` installs it.")
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "not in a network namespace"
    expect.set_options(timeout=1000 * PATIENCE_S)
    with sync_playwright() as playwright:
        env = {"PATH": os.defpath, "HOME": str(home)}
        browser = playwright.chromium.launch(executable_path=path, env=env, args=["--disable-gpu"])
        yield browser
        browser.close()


@contextlib.contextmanager
def opened(browser, link):
    """A page that must raise no error, keep to its policy and ask no other address for anything."""
    problems, home = [], link.partition("#")[0]
    with browser.new_context(viewport=LAPTOP) as context:
        context.set_default_timeout(1000 * PATIENCE_S)
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("console", lambda said: "Policy" in said.text and problems.append(said.text))
        own = (home, "data:", "blob:")
        page.on("request", lambda asked: asked.url.startswith(own) or problems.append(asked.url))
        page.goto(link)
        yield page
    assert not problems


def link_from(stream):
    said = ""
    for line in stream:
        if match := re.search(r"Dashboard: (http\S+)", line):
            return match[1]
        said += line
    raise AssertionError(said)


def shows(page, text, within="body"):
    expect(page.locator(within).first).to_contain_text(text, use_inner_text=True)


def stands(page, state):
    expect(page.locator(".pill")).to_have_text(state)


def click(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def pictures(page, within):
    """The width of each image that the browser has decoded and shows."""
    images = page.locator(f"{within} img:visible")
    return images.evaluate_all(
        "all => Promise.all(all.map(i => i.decode().then(() => i.naturalWidth)))"
    )


def assert_only_text(page):
    assert page.locator(".planted").count() == 0
    assert page.evaluate("window.ran") is None


def look(page, name):
    if not (folder := os.environ.get("DASHBOARD_SHOTS")):
        return
    for _ in range(2):
        language = page.locator("html").get_attribute("lang")
        for width, size in (("narrow", NARROW), ("laptop", LAPTOP)):
            page.set_viewport_size(size)
            page.wait_for_timeout(900)
            page.screenshot(path=Path(folder, f"{name}.{language}.{width}.png"))
        page.locator(".language").click()
