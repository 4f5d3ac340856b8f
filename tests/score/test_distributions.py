import random
from collections import Counter
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ape.score.distributions import (
    Share,
    chance_variation,
    fit_p_value,
    integer_shares,
    renormalise,
    total_variation,
)

UNIFORM = {str(number): 1 / 30 for number in range(1, 31)}
SHARES = st.dictionaries(st.sampled_from("abcde"), st.floats(0.01, 1), min_size=1).map(renormalise)


def draw(probabilities, samples, seed):
    bins = range(len(probabilities))
    counts = Counter(random.Random(seed).choices(bins, probabilities, k=samples))
    return [counts[at] for at in bins]


@given(SHARES, SHARES)
def test_total_variation_is_the_mass_that_two_distributions_do_not_share(first, second):
    shared = sum(min(share, second.get(answer, 0)) for answer, share in first.items())
    assert total_variation(first, second) == pytest.approx(1 - shared, abs=1e-9)


def test_no_mass_has_no_shares():
    assert renormalise({"a": 0.0}) is None


def test_kinds_of_integers_are_set_against_their_fair_shares():
    shares = dict.fromkeys(UNIFORM, 0.0) | {"17": 0.5, "30": 0.25, "15": 0.25}
    assert integer_shares(shares) == {
        "ends": Share(0.25, 2 / 30),
        "round": Share(0.5, 6 / 30),
        "odd": Share(0.75, 0.5),
    }
    assert integer_shares({"1": 0.5, "3": 0.5}) is None
    assert integer_shares({"heads": 0.5, "tails": 0.5}) is None


def test_chance_variation_is_what_a_fair_sampler_shows():
    distances = [
        sum(abs(count / 300 - 1 / 30) for count in draw([1 / 30] * 30, 300, seed)) / 2
        for seed in range(200)
    ]
    assert chance_variation(UNIFORM, 300) == pytest.approx(fmean(distances), rel=0.05)


def test_the_fit_test_passes_true_samples_and_fails_others():
    true = [0.5, 0.3, 0.15, *[0.001] * 50]
    other = [0.4, 0.4, 0.15, *[0.001] * 50]
    false_alarms = fmean(fit_p_value(true, draw(true, 500, seed)) < 0.05 for seed in range(600))
    assert 0.02 < false_alarms < 0.08
    assert fit_p_value(true, draw(other, 1000, 0)) < 0.001
    assert fit_p_value([0.5, 0.5], [2, 1]) is None
