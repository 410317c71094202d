"""What a static report holds, for tests that need no browser to draw it."""

import json
import re


def content_of(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    return json.loads(re.search(r'id="content">(.*?)</script>', page)[1])
