"""Intervals and paired tests for outcomes that come in clusters: the seeds of one task.

Each argument has one entry for each cluster. Seeds of a task succeed and fail together, so a
hundred episodes of ten tasks say less about other tasks than a hundred tasks would.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from rpent_apps.evaluation.sweep.summary import wilson_interval

Counts = Sequence[int]
Interval = tuple[float, float]


def rate_interval(successes: Counts, sizes: Counts) -> Interval:
    """The 95% Wilson interval at the effective sample size, as Korn and Graubard define it."""
    total, clusters = sum(sizes), len(sizes)
    if clusters < 2:
        return 0.0, 1.0
    rate = sum(successes) / total
    if rate in (0, 1):
        # No spread was seen, so assume the worst: that a cluster's outcomes are all alike.
        return wilson_interval(rate * clusters, clusters)
    spread = rate * (1 - rate)
    effective = spread / max(_variance(successes, sizes), spread / total)
    effective *= (float(special.ndtri(0.975)) / _t_95(clusters)) ** 2
    return wilson_interval(rate * effective, effective)


def difference_interval(gains: Counts, losses: Counts, sizes: Counts) -> Interval:
    """The 95% t interval of the paired difference in rate, with a cluster-robust variance.

    It is never narrower than Agresti and Min's for independent pairs, which keeps it from
    shrinking to a point when no pair differs.
    """
    if len(sizes) < 2:
        return -1.0, 1.0
    net, total = [gain - loss for gain, loss in zip(gains, losses, strict=True)], sum(sizes)
    independent = (sum(gains) + sum(losses) + 1 - sum(net) ** 2 / (total + 2)) / (total + 2) ** 2
    half = _t_95(len(sizes)) * math.sqrt(max(_variance(net, sizes), independent))
    centre = sum(net) / total
    return round(max(-1.0, centre - half), 4), round(min(1.0, centre + half), 4)


def sign_flip_p(net: Counts) -> float:
    """The exact two-sided p of a paired permutation test that swaps whole clusters.

    `net` is each cluster's gains less its losses. With clusters of one, this is McNemar's test.
    """
    # The chance of each sum over the clusters that a random swap makes positive.
    chances = np.ones(1)
    for size in filter(None, map(abs, net)):
        chances = (np.pad(chances, (0, size)) + np.pad(chances, (size, 0))) / 2
    lesser = min(sum(each for each in net if each > 0), sum(-each for each in net if each < 0))
    return min(1.0, 2 * float(chances[: lesser + 1].sum()))


def mcnemar_p(gains: int, losses: int) -> float:
    """The exact two-sided p, for pairs that are independent."""
    return min(1.0, 2 * float(special.bdtr(min(gains, losses), gains + losses, 0.5)))


def _variance(sums: Counts, sizes: Counts) -> float:
    """The cluster-robust variance of `sum(sums) / sum(sizes)`."""
    total, clusters = sum(sizes), len(sizes)
    residuals = np.subtract(sums, np.multiply(sizes, sum(sums) / total))
    return float(clusters / (clusters - 1) * (residuals**2).sum() / total**2)


def _t_95(clusters: int) -> float:
    return float(special.stdtrit(clusters - 1, 0.975))
