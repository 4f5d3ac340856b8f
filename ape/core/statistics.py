"""Intervals for scores from 0 to 1, which hold for 20 examples as for 2,000."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean

Z95 = NormalDist().inv_cdf(0.975)


def paired_interval(
    scores: Sequence[float], baseline: Sequence[float], z: float = Z95
) -> tuple[float, float, float]:
    """The mean gain of `scores` over `baseline` on the same examples, with `z` standard errors.

    Bonett and Price (2012) add one imagined win and one imagined loss before the Wald interval.
    Written on the differences, as here, that also covers partial credit, conservatively.
    """
    gains = [ours - theirs for ours, theirs in zip(scores, baseline, strict=True)]
    padded = [*gains, 1.0, -1.0]
    centre = fmean(padded)
    margin = z * math.sqrt(fmean((gain - centre) ** 2 for gain in padded) / len(padded))
    return fmean(gains), max(centre - margin, -1.0), min(centre + margin, 1.0)


def mean_interval(scores: Sequence[float]) -> tuple[float, float, float]:
    """The mean with Wilson's 95% interval, which is conservative for partial credit."""
    mean, weight = fmean(scores), Z95**2 / len(scores)
    centre = (mean + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * mean * (1 - mean) + weight**2 / 4) / (1 + weight)
    return mean, min(max(centre - margin, 0.0), mean), max(min(centre + margin, 1.0), mean)
