"""How far a distribution over answers is from a fair one, or from a count of samples."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

_MOST_LIKELY = 5
_MIN_EXPECTED = 5
"""The chi-square approximation needs about this many expected samples in each bin."""


@dataclass(frozen=True)
class Share:
    """The part of the mass inside the set that falls on one kind of number."""

    mass: float
    fair: float


@dataclass(frozen=True, kw_only=True)
class Distribution:
    probabilities: dict[str, float]
    """Of each answer being the whole reply; not renormalised."""
    mass: float
    """Their sum. The rest lies outside the set."""
    tv_from_uniform: float | None
    """Total variation distance, after renormalising like the fields below; None with no mass."""
    tv_from_target: float | None
    most_likely: dict[str, float]
    integers: dict[str, Share] | None


def describe(probabilities: Mapping[str, float], target: Sequence[float] | None) -> Distribution:
    """`target` holds a weight for each answer, in order."""
    shares = renormalise(probabilities)

    def distance(weights: Sequence[float] | None) -> float | None:
        wanted = weights and renormalise(dict(zip(probabilities, weights, strict=True)))
        return total_variation(shares, wanted) if shares and wanted else None

    likeliest = sorted((shares or {}).items(), key=lambda item: -item[1])[:_MOST_LIKELY]
    return Distribution(
        probabilities=dict(probabilities),
        mass=math.fsum(probabilities.values()),
        tv_from_uniform=distance([1] * len(probabilities)),
        tv_from_target=distance(target),
        most_likely={answer: share for answer, share in likeliest if share},
        integers=integer_shares(shares) if shares else None,
    )


def renormalise(weights: Mapping[str, float]) -> dict[str, float] | None:
    """The weights as shares of their sum; None if that is zero."""
    total = math.fsum(weights.values())
    return {answer: weight / total for answer, weight in weights.items()} if total else None


def total_variation(first: Mapping[str, float], second: Mapping[str, float]) -> float:
    """The share of draws that would have to change to turn one distribution into the other."""
    return math.fsum(abs(first.get(a, 0) - second.get(a, 0)) for a in {*first, *second}) / 2


def chance_variation(shares: Mapping[str, float], samples: int) -> float:
    """About the distance from `shares` that `samples` draws from them show by chance alone."""
    return math.fsum(
        # A rare answer is mostly never drawn, where the normal approximation is too large.
        min(math.sqrt(p * (1 - p) / (2 * math.pi * samples)), p * (1 - p))
        for p in shares.values()
    )


def integer_shares(shares: Mapping[str, float]) -> dict[str, Share] | None:
    """The mass on the ends, on multiples of 5 and on odd numbers, for a range of integers."""
    if not all(re.fullmatch(r"-?[0-9]{1,18}", answer) for answer in shares):
        return None
    numbers = sorted(map(int, shares))
    if numbers[-1] - numbers[0] != len(numbers) - 1:
        return None
    kinds = {
        "ends": [a for a in shares if int(a) in (numbers[0], numbers[-1])],
        "round": [a for a in shares if int(a) % 5 == 0],
        "odd": [a for a in shares if int(a) % 2],
    }
    return {
        kind: Share(math.fsum(shares[a] for a in answers), len(answers) / len(shares))
        for kind, answers in kinds.items()
    }


def fit_p_value(probabilities: Sequence[float], counts: Sequence[int]) -> float | None:
    """Pearson's test that `counts` were drawn from `probabilities`, which sum to 1.

    Rare answers share bins. None if there are too few samples to fill two.
    """
    samples = sum(counts)
    bins: list[tuple[float, int]] = []
    for probability, count in sorted(zip(probabilities, counts, strict=True), key=lambda b: b[0]):
        expected, seen = bins.pop() if bins and bins[-1][0] < _MIN_EXPECTED else (0.0, 0)
        bins.append((expected + probability * samples, seen + count))
    if len(bins) > 1 and bins[-1][0] < _MIN_EXPECTED:
        (expected, seen), (more_expected, more_seen) = bins.pop(), bins.pop()
        bins.append((expected + more_expected, seen + more_seen))
    if len(bins) < 2:
        return None
    statistic = math.fsum((seen - expected) ** 2 / expected for expected, seen in bins)
    # Wilson and Hilferty: the cube root of a chi-square variable is close to normal.
    freedom = len(bins) - 1
    variance = 2 / (9 * freedom)
    return 1 - NormalDist(1 - variance, math.sqrt(variance)).cdf(math.cbrt(statistic / freedom))
