"""`rpent compare`"""

from pathlib import Path

from rpent.errors import BadInput
from rpent_apps.evaluation.sweep import SETTINGS
from rpent_apps.evaluation.sweep.folder import Sweep, is_sweep
from rpent_apps.viewer.dashboard.launch import LOGS


def command(a: Path, b: Path, /, *, output_dir: Path | None = None) -> None:
    """Compare two sweeps on the episodes that both have scored.

    It gives the rates, paired tests, and the episodes and settings that differ, and writes a page
    with a plot. Neither sweep is changed.

    Args:
        a: The folder of the sweep that is the baseline.
        b: The folder of the other sweep.
        output_dir: Where comparison.html and comparison.json go. Default: logs/A_vs_B.
    """
    from rpent_apps.evaluation.comparison.pairing import compare
    from rpent_apps.evaluation.comparison.wording import account
    from rpent_apps.viewer.content.comparison import labels
    from rpent_apps.viewer.report.comparison import write_comparison

    folders = [a.expanduser(), b.expanduser()]
    for folder in folders:
        if not is_sweep(folder):
            raise BadInput(f"{folder} has no {SETTINGS}. Give the --output-dir of `rpent eval`.")
    if folders[0].samefile(folders[1]):
        raise BadInput(f"{a} and {b} are the same sweep. Give two.")
    comparison = compare(*map(Sweep, folders))
    print(*account(comparison), sep="\n")
    name = "_vs_".join(label.replace("/", "_")[-100:] for label in labels(*folders))
    print(f"Report: {write_comparison(comparison, (output_dir or LOGS / name).expanduser())}")
