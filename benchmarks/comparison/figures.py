"""Scores and gains in points. Two seeds of a task share its test rows, and count as one task."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev

from scipy.stats import t

from ape.core.statistics import paired_interval

Scores = Mapping[str, Sequence[Sequence[float]]]
"""For each task and seed, the score on every test example."""


def by_example(seeds: Sequence[Sequence[float]]) -> list[float]:
    return [fmean(scores) for scores in zip(*seeds, strict=True)]


def mean(scores: Scores) -> float:
    return 100 * fmean(fmean(by_example(seeds)) for seeds in scores.values())


def points(scores: Scores) -> list[str]:
    """For each task, and their mean."""
    parts = [*({task: seeds} for task, seeds in scores.items()), scores]
    return [f"{mean(part):.1f}" for part in parts]


def gains(ours: Scores, theirs: Scores) -> list[str]:
    """With 95% intervals: for each task over its examples, and for their mean over the tasks."""
    found = [paired_interval(by_example(ours[task]), by_example(theirs[task])) for task in ours]
    gaps = [gap for gap, _, _ in found]
    if len(gaps) > 1:
        margin = t.ppf(0.975, len(gaps) - 1) * stdev(gaps) / math.sqrt(len(gaps))
        found.append((fmean(gaps), fmean(gaps) - margin, fmean(gaps) + margin))
    else:
        found.append(found[0])
    return ["{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * x for x in one)) for one in found]
