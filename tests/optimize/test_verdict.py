import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ape.core.examples import Example
from ape.core.statistics import mean_interval, paired_interval
from ape.optimize import verdict as verdicts
from ape.score.objectives import Graded


def judge_gain(ours, theirs, rival, **settings):
    sides = ([Graded(Example("", ""), "", score) for score in side] for side in (ours, theirs))
    return verdicts.judge_gain(*sides, rival, **settings)


def pairs(fixed, broken, same):
    return [1] * fixed + [0] * broken + [1] * same, [0] * fixed + [1] * broken + [1] * same


def test_it_is_bonett_and_prices_interval():
    p12, p21 = 13 / 52, 4 / 52
    margin = 1.959964 * ((p12 + p21 - (p12 - p21) ** 2) / 52) ** 0.5
    expected = (0.18, p12 - p21 - margin, p12 - p21 + margin)
    assert paired_interval(*pairs(12, 3, 35)) == pytest.approx(expected)


def test_it_is_wilsons_interval():
    assert mean_interval([1] * 8 + [0] * 2) == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=1))
def test_swapping_sides_mirrors_the_interval(rows):
    ours, theirs = zip(*rows, strict=True)
    gain, low, high = paired_interval(ours, theirs)
    assert paired_interval(theirs, ours) == pytest.approx((-gain, -high, -low))
    assert -1 <= low < high <= 1


@pytest.mark.parametrize("n", [20, 50, 200])
@pytest.mark.parametrize("gain", [0, 0.05, 0.2])
def test_coverage(n, gain):
    rng, covered = random.Random(0), 0
    for _ in range(500):
        draws = rng.choices((1, -1, 0), (gain + 0.03, 0.03, 0.94 - gain), k=n)
        _, low, high = paired_interval(*pairs(draws.count(1), draws.count(-1), draws.count(0)))
        covered += low <= gain <= high
    assert covered >= 0.93 * 500


@pytest.mark.parametrize(
    ("counts", "verdict", "advice"),
    [
        ((15, 1, 30), "better", "Use it"),
        ((1, 15, 30), "worse", "Keep your prompt"),
        ((6, 3, 41), "no_clear_difference", "About 4[0-9]0 held-out examples"),
        ((6, 0, 0), "no_clear_difference", "too few for any verdict"),
        ((0, 0, 0), "no_clear_difference", "too few for any verdict"),
    ],
)
def test_verdicts(counts, verdict, advice):
    test = judge_gain(*pairs(*counts), "your prompt")
    assert test.verdict == verdict
    assert re.search(advice, test.advice)


def test_each_look_asks_for_more():
    scores, baseline = [1] * 8 + [0] * 92, [0] * 99 + [1]
    found = [judge_gain(scores, baseline, "yours", look=look).verdict for look in (1, 3)]
    assert found == ["better", "no_clear_difference"]


def test_a_shorter_prompt_needs_approval_even_if_it_is_better():
    test = judge_gain(*pairs(20, 0, 0), "your prompt", margin=0.05)
    assert test.verdict == "better" and "once you have approved" in test.advice
