"""Looking at runs: the dashboard and the static reports.

Both are drawn by the scripts in `page/`, from the data that `content/` reads out of the records.
"""

from pathlib import Path

PAGE = Path(__file__).with_name("page")
