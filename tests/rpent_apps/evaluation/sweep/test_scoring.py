import pytest
from scipy.stats import binomtest

from rpent_apps.evaluation.sweep.grid import Job, parse_values
from rpent_apps.evaluation.sweep.results import Result
from rpent_apps.evaluation.sweep.schedule import EpisodeQueue
from rpent_apps.evaluation.sweep.summary import tally, wilson_interval


@pytest.mark.parametrize(("solved", "scored"), [(0, 1), (0, 10), (7, 10), (10, 10), (741, 800)])
def test_the_interval_is_wilsons(solved, scored):
    expected = binomtest(solved, scored).proportion_ci(method="wilson")
    assert wilson_interval(solved, scored) == pytest.approx(tuple(expected), abs=1e-4)


def test_a_tally_leaves_faults_out_of_the_rate_but_not_out_of_the_bill():
    def result(ending, **fields):
        return Result(episode="e", suite=None, task=0, seed=0, ending=ending, **fields)

    counts = tally(
        [
            result("solved", success=True, seconds=2, stats={"input_tokens": 10, "cost_usd": None}),
            result("gave_up", seconds=4, stats={"input_tokens": 5, "cost_usd": 0.5}),
            result("no_plan"),
            result("fault", seconds=90, stats={"input_tokens": 1}),
        ]
    )
    assert counts["success_rate"] == pytest.approx(1 / 3, abs=1e-6)
    assert counts["mean_seconds"] == 3
    assert counts["stats"] == {"input_tokens": 16, "cost_usd": 0.5}


def test_lists_take_ranges_words_spaces_and_repeats():
    assert parse_values("--tasks", "0-2, 7,2 ,open-drawer,") == [0, 1, 2, 7, "open-drawer"]


def test_a_worker_keeps_to_its_scene_and_then_helps_with_the_longest():
    jobs = [Job(f"{task}{seed}", None, task, seed, None) for task in "ab" for seed in range(3)]
    backlog = EpisodeQueue(jobs)
    first, second = backlog.take(None), backlog.take(None)
    names = [first.name, second.name]
    while first := backlog.take(first):
        names.append(first.name)
    assert names == ["a0", "b0", "a1", "a2", "b2", "b1"]
