"""The manual's links lead somewhere, and its command lines parse."""

import re
import shlex
from string import Template
from urllib.parse import unquote, urlsplit

import pytest
from cyclopts import CycloptsError
from markdown_it import MarkdownIt

from rpent.errors import RpentError
from rpent_apps.cli import _app
from tests.support.processes import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MARKDOWN = MarkdownIt().enable("table")
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def tokens(page):
    return MARKDOWN.parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    found = tokens(page)
    titles = [found[i + 1].content for i, each in enumerate(found) if each.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    inline = [child for token in tokens(page) for child in token.children or []]
    links = [each.attrs.get("href") or each.attrs.get("src") for each in inline]
    for link in filter(None, links):
        url = urlsplit(unquote(link))
        target = page.parent / url.path if url.path else page
        if url.scheme:
            continue
        if not target.exists() or (url.fragment and url.fragment not in anchors(target)):
            yield link


def shell_lines(page):
    for block in tokens(page):
        lines = block.content.replace("\\\n", " ").splitlines() if block.type == "fence" else []
        if block.info in ("sh", "bash", "shell"):
            yield from lines
        else:
            yield from (line.removeprefix("$ ") for line in lines if line.startswith("$ "))


def rpent_commands(page):
    """The words after each `rpent`, with the variables that the page has set by then."""
    variables = {}
    for line in shell_lines(page):
        if setting := re.match(r'\s*(?:export )?(\w+)=(?:"(.*?)"|\$\(.*\)|(\S+))\s*(#|$)', line):
            variables[setting[1]] = setting[2] or setting[3] or "computed"
        elif loop := re.match(r"for (\w+) in ([^\s;]+)", line):
            variables[loop[1]] = loop[2]
        elif command := re.match(r"\s*(?:\w+=\S+ )*rpent (.*?)(?: [|&>].*)?$", line):
            yield shlex.split(Template(command[1]).safe_substitute(variables), comments=True)


def bad_commands(page):
    for words in rpent_commands(page):
        if "gantry" in words:  # Its page installs it first, as test_packaging.py does.
            continue
        try:
            words = ["run"] * words[0].startswith("--") + [w for w in words if w != "--verbose"]
            _app(words).parse_args(words, exit_on_error=False, print_error=False)
        except (CycloptsError, RpentError) as error:
            yield f"rpent {shlex.join(words)}: {error}"


@every_page
def test_links_and_anchors_resolve(page):
    assert list(broken_links(page)) == []


@every_page
def test_command_lines_name_real_commands_and_flags(page):
    assert list(bad_commands(page)) == []


def test_the_checks_catch_mistakes(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `title`\n[good](#a-title) [bad](page.md#other) ![gone](gone.png) [far](https://a.b)\n"
        '```sh\nTASK="--robot libero --suite libero_goal --task 1"\n'
        "rpent run $TASK \\\n  --planner flash  # fine\n"
        "rpent run $TASK --plannr flash\nrpent run $UNSET\nrpent walk\n```\n"
        "```console\n$ rpent verify\nrpent: output\n```\n"
    )
    assert list(broken_links(page)) == ["page.md#other", "gone.png"]
    assert [line.partition(":")[0].split()[-1] for line in bad_commands(page)] == [
        "flash",
        "'$UNSET'",
        "walk",
        "verify",
    ]
