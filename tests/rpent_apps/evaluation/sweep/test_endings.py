"""Each ending of docs/sweeps.md, from a real episode's records."""

import re

import pytest

from bridges.planners.context import GaveUp
from bridges.runner import Interrupted, _ending_name
from rpent.episode.episode import Episode
from rpent.episode.gate import Gate
from rpent.errors import BadInput, Fault, Refused
from rpent.records.run import Run
from rpent_apps.evaluation.sweep.grid import Job
from rpent_apps.evaluation.sweep.results import Ending, read_result
from tests.support import slider
from tests.support.processes import ROOT


def result_of(tmp_path, error=None, stop=False):
    options = slider.SliderOptions(task_id=3, stage=str(tmp_path), max_episode_steps=5)
    with Episode(slider.get_env_spec(), options, tmp_path / "run") as episode:
        Gate(episode, slider.get_toolkit()).call("slide", {"steps": 1})
        if stop:
            episode.operator.stop("The operator stopped it.")
        episode.run.event("planner", ending=_ending_name(error), error=error and str(error))
    return read_result(Job("t3_s0", None, 3, 0, options), Run(tmp_path / "run"))


@pytest.mark.parametrize(
    ("error", "ending"),
    [
        (None, "unsolved"),
        (GaveUp("A step failed."), "gave_up"),
        (Refused("Too far."), "gave_up"),
        (Fault("The provider is down."), "fault"),
        (BadInput("The key is wrong."), "fault"),
    ],
)
def test_how_the_planner_ended_gives_the_ending(tmp_path, error, ending):
    assert result_of(tmp_path, error).ending == ending


def test_an_interrupted_episode_has_no_result(tmp_path):
    assert result_of(tmp_path, Interrupted("Ctrl-C")) is None


def test_an_operators_stop_is_not_the_planners_failure(tmp_path):
    result = result_of(tmp_path, Refused("The robot is stopped."), stop=True)
    assert (result.ending, result.error) == ("fault", "The operator stopped it.")


def test_the_page_lists_every_ending():
    table = (ROOT / "docs" / "sweeps.md").read_text().split("| `ending` |")[1].split("\n\n")[0]
    assert re.findall(r"^\| `(\w+)`", table, re.M) == list(Ending.__args__)
