"""`rpent compare`: its statistics against scipy's and by simulation, and the command."""

import json

import numpy as np
import pytest
from scipy import stats

from rpent_apps.cli import main
from rpent_apps.evaluation.comparison import inference
from rpent_apps.evaluation.sweep.summary import wilson_interval
from tests.support.stored_sweep import stored_sweep


def compared(tmp_path, a, b):
    assert main(["compare", str(a), str(b), "--output-dir", str(tmp_path / "out")]) == 0
    return json.loads((tmp_path / "out/comparison.json").read_text())


@pytest.mark.parametrize("net", [[3, -1, 0, 4, 2, 5], [1, 1, -1, 1], [-2, -7, 1], [0, 0], [2, -2]])
def test_the_sign_flip_test_is_scipys_exact_permutation_test(net):
    wanted = stats.permutation_test([net], np.sum, permutation_type="samples", n_resamples=np.inf)
    assert inference.sign_flip_p(net) == pytest.approx(wanted.pvalue)


def test_with_one_seed_a_task_both_tests_are_the_binomial_one():
    wanted = stats.binomtest(9, 11).pvalue
    assert inference.sign_flip_p([1] * 9 + [-1] * 2 + [0] * 5) == pytest.approx(wanted)
    assert inference.mcnemar_p(9, 2) == pytest.approx(wanted)
    assert inference.mcnemar_p(0, 0) == 1


def test_no_interval_shrinks_to_a_point():
    assert inference.rate_interval([50] * 10, [50] * 10) == wilson_interval(10, 10)
    low, high = inference.rate_interval([5] * 10, [10] * 10)
    assert low < wilson_interval(50, 100)[0] and high > wilson_interval(50, 100)[1]
    low, high = inference.difference_interval([0] * 10, [0] * 10, [10] * 10)
    assert low < -0.01 and high > 0.01
    assert inference.rate_interval([1], [1]) == (0, 1)


def test_the_intervals_and_the_test_keep_their_levels_when_tasks_differ():
    """Ten tasks of ten seeds. Each sweep's rate on a task is drawn from Beta(0.7, 0.3)."""
    random, sizes, trials = np.random.default_rng(0), [10] * 10, []
    for _ in range(2000):
        a, b = random.random((2, 10, 10)) < random.beta(0.7, 0.3, (2, 10, 1))
        gains, losses = (b & ~a).sum(axis=1).tolist(), (a & ~b).sum(axis=1).tolist()
        intervals = [
            (inference.rate_interval(a.sum(axis=1).tolist(), sizes), 0.7),
            (wilson_interval(a.sum(), 100), 0.7),
            (inference.difference_interval(gains, losses, sizes), 0.0),
        ]
        rejected = inference.sign_flip_p(np.subtract(gains, losses).tolist()) < 0.05
        trials.append([*(low <= truth <= high for (low, high), truth in intervals), rejected])
    rate, wilson, difference, false_alarms = shares = np.mean(trials, axis=0)
    print(shares)
    assert 0.93 < rate < 0.99 and 0.93 < difference < 0.98, shares
    assert wilson < 0.7 and false_alarms < 0.05, shares


def test_episodes_are_paired_by_task_and_seed_and_the_rest_is_left_out(tmp_path, capsys):
    a = stored_sweep(tmp_path / "a", ["solved", "no_plan", "fault", "solved", "solved"], model="x")
    axes = {"suites": ["short"], "tasks": [2, 1], "seeds": [12, 11, 10]}
    endings = ["solved", "unsolved", "solved", "solved", "solved", "solved"]
    b = stored_sweep(tmp_path / "b", endings, axes=axes, model="y")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    found = compared(tmp_path, a, b)
    score = found["scores"].pop("solved")
    assert (found["scores"], score["pairs"], score["difference"]) == ({}, 4, 0)
    assert [(found[s]["unscored"], found[s]["unpaired"]) for s in "ab"] == [(2, 0), (0, 2)]
    assert [[each[k] for k in ("a", "b", "better", "cause")] for each in score["differing"]] == [
        ["e1", "e4", "b", "no_plan"],
        ["e4", "e1", "a", "unsolved"],
    ]
    assert found["settings"] == [{"kind": "flag", "name": "model", "a": "x", "b": "y"}]
    printed = capsys.readouterr().out
    assert f"Only B failed: {b}/episodes/e1" in printed and '--model: "x" in A, "y" in B' in printed
    assert all(path.read_bytes() == content for path, content in before.items())


def test_one_task_is_tested_over_its_seeds_and_clean_is_scored_too(tmp_path):
    axes = {"suites": [None], "tasks": ["mine"], "seeds": range(8)}
    unclean = {"ending": "solved", "clean": False, "cause": "disturbed"}
    a = stored_sweep(tmp_path / "a", [unclean] * 8, axes=axes, pages=False)
    b = stored_sweep(tmp_path / "b", [{"ending": "solved", "clean": True}] * 8, axes=axes)
    solved, clean = compared(tmp_path, a, b)["scores"].values()
    assert (solved["p_episodes"], solved["differing"]) == (1, [])
    assert (clean["p_tasks"], clean["p_episodes"]) == (None, pytest.approx(2 / 2**8))
    assert clean["b"]["interval_95"] == list(wilson_interval(8, 8))
    assert {each["cause"] for each in clean["differing"]} == {"disturbed"}


def test_what_cannot_be_compared_is_refused_and_nothing_is_written(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    a = stored_sweep(tmp_path / "a")
    stored_sweep(tmp_path / "far", axes={"suites": ["long"], "tasks": [1], "seeds": [10]})
    settings = stored_sweep(tmp_path / "glider") / "sweep.json"
    settings.write_text(settings.read_text().replace("slider", "glider"))
    stored_sweep(tmp_path / "b")
    for words, advice in {
        "a/episodes/e0": "has no sweep.json",
        str(a): "the same sweep",
        "far": "no scored episode in common",
        "glider": "different robots",
        "b --output-dir a/sweep.json": "Cannot use",
    }.items():
        assert main(["compare", "a", *words.split()]) == 2
        assert advice in capsys.readouterr().err
    assert not (tmp_path / "logs").exists()
    assert main(["compare", "a", "b"]) == 0
    assert (tmp_path / "logs/a_vs_b/comparison.html").is_file()
