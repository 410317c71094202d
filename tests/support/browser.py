"""Headless Chromium for the dashboard. Start it only in a loopback-only network namespace.

With DASHBOARD_SHOTS set to a folder, `look` also saves each state there, in both languages and
widths.
"""

import contextlib
import os
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import PATIENCE_S, started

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
def opened(browser, link, viewport=LAPTOP):
    """A page that must raise no error, keep to its policy and ask no other address for anything."""
    problems, home = [], "file:" if link.startswith("file:") else link.partition("#")[0]
    with browser.new_context(viewport=viewport) as context:
        context.set_default_timeout(1000 * PATIENCE_S)
        context.on("weberror", lambda met: problems.append(met.error.stack or met.error))
        context.on("console", lambda said: "Policy" in said.text and problems.append(said.text))
        own = (home, "data:", "blob:")
        context.on("request", lambda asked: asked.url.startswith(own) or problems.append(asked.url))
        page = context.new_page()
        page.goto(link)
        try:
            yield page
        finally:
            assert not problems, problems


def report_in(browser, folder, anchor="", **options):
    return opened(browser, (folder / "report.html").as_uri() + anchor, **options)


@contextlib.contextmanager
def watching(folder, *flags, **variables):
    """`rpent dashboard` on a folder, which also holds the list in which it finds its servers.

    On a loaded machine, a page that is well may be silent for longer than the product allows.
    """
    module = "rpent_apps.viewer.dashboard.page_connection"
    first = f"import {module} as page; page.PATIENCE_S = 120"
    variables["RPENT_STATE_DIR"] = str(folder / ".state")
    with started("dashboard", folder, *flags, first=first, **variables) as process:
        process.link, process.folder = link_from(process.stdout), folder
        yield process


@contextlib.contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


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


_FAINT_TEXTS = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const light = (...colours) => {
    for (const colour of colours) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((value) => value / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const hasText = (node) => node.placeholder
    || [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim());
  return [...document.body.querySelectorAll("*")]
    .filter((node) => hasText(node) && node.checkVisibility() && !node.closest(":disabled"))
    .flatMap((node) => {
      // A label that lies over an image must do against a white one.
      const grounds = [];
      for (let each = node; each; each = each.parentElement) {
        if (each.matches(".cameras figure:not(.empty)")) break;
        grounds.unshift(getComputedStyle(each).backgroundColor);
      }
      const ink = getComputedStyle(node, node.placeholder ? "::placeholder" : null).color;
      const pair = [light("#fff", ...grounds), light("#fff", ...grounds, ink)];
      const ratio = Math.max(...pair) / Math.min(...pair);
      return ratio < 4.5 ? [`${node.outerHTML.slice(0, 80)}: ${ratio.toFixed(2)}`] : [];
    });
}"""


def assert_legible(page):
    """Every text has a contrast of 4.5:1 by WCAG's formula, in the light and the dark scheme."""
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(_FAINT_TEXTS) == [], scheme


def look(page, name):
    assert_legible(page)
    size_before = page.viewport_size
    if not (folder := os.environ.get("DASHBOARD_SHOTS")):
        return
    for _ in range(2):
        language = page.locator("html").get_attribute("lang")
        for width, size in (("narrow", NARROW), ("laptop", LAPTOP)):
            page.set_viewport_size(size)
            page.wait_for_timeout(900)
            page.screenshot(path=Path(folder, f"{name}.{language}.{width}.png"))
        page.locator(".language").click()
    page.set_viewport_size(size_before)
