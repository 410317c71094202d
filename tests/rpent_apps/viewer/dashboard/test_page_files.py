"""The page's own files: whole in both languages, and with nothing from elsewhere."""

import json
import re
import typing

from rpent.operator.operator import ANSWERS
from rpent_apps.evaluation.diagnosis import CAUSES
from rpent_apps.evaluation.sweep.results import Ending
from rpent_apps.viewer import PAGE
from rpent_apps.viewer.dashboard.launch import Language
from tests.support.processes import ROOT

BOOKS = {
    code: json.loads((PAGE / "words" / f"{code}.json").read_text(encoding="utf-8"))
    for code in typing.get_args(Language)
}
CODE = "\n".join(path.read_text(encoding="utf-8") for path in sorted(PAGE.rglob("*.js")))


def test_chinese_has_every_phrase_with_the_same_blanks():
    for part in ("page", "terms"):
        english, chinese = BOOKS["en"][part], BOOKS["zh-cn"][part]
        assert english.keys() == chinese.keys()
        for key, phrase in chinese.items():
            assert re.search("[一-鿿]", phrase), key
            blanks = [set(re.findall(r"\{\w+\}", each)) for each in (phrase, english[key])]
            assert blanks[0] == blanks[1], key


def test_the_code_and_the_phrases_match():
    phrases = BOOKS["en"]["page"].keys()
    assert set(re.findall(r'\bt\("(\w+)"', CODE)) <= phrases
    made = [re.sub(r"\$\{.*?\}", r"\\w+", key) for key in re.findall(r"\bt\(`(.*?)`", CODE)]
    unused = [key for key in phrases if f'"{key}"' not in CODE]
    assert [key for key in unused if not re.fullmatch("|".join(made), key)] == []


def test_every_word_of_the_records_has_a_term():
    table = (ROOT / "docs/tools.md").read_text().partition("| `stop_reason` |")[2].split("\n\n")[0]
    reasons = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", table, re.MULTILINE)))
    assert "stalled" in reasons
    words = {*reasons, *typing.get_args(Ending), *ANSWERS["verdict"], *ANSWERS["reset"]}
    assert words <= BOOKS["en"]["terms"].keys()
    assert {cause: BOOKS["en"]["terms"].get(f"cause_{cause}") for cause in CAUSES} == CAUSES


def test_each_translated_sentence_is_still_one_that_the_product_says():
    folders = ("rpent", "mcp_servers", "bridges", "rpent_apps", "robots", "skills")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    source = CODE + "".join(path.read_text(encoding="utf-8") for path in files)
    gone = []
    for pattern in BOOKS["zh-cn"]["sentences"]:
        pieces = re.split(r" ?\.?\(.*?\)|\.\*| \?|\\\.|(?<=with) |:| is $| is (?=\()", pattern)
        if max(pieces, key=len).replace("\\", "").strip() not in source:
            gone.append(pattern)
    assert gone == []


def test_nothing_comes_from_the_internet_and_no_text_is_parsed_as_html():
    others = [path.read_text() for kind in ("css", "html") for path in PAGE.rglob(f"*.{kind}")]
    assert not re.search(r"https?://|@import", CODE + "".join(others))
    assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write", CODE)
