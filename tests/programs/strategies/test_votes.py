import random
from collections import Counter
from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ape.programs.strategies.adaptive import AdaptiveRule
from ape.programs.strategies.curves import best_at, curve_sizes, pass_at, vote_at, wrong_dominates
from ape.programs.strategies.votes import lead, vote

BALLOTS = st.lists(st.sampled_from(["a", "b", "c", ""]), min_size=1, max_size=12)


@given(BALLOTS, st.integers())
def test_no_answer_has_more_votes_than_the_winner(ballots, seed):
    winner = ballots[vote(ballots, random.Random(seed))]
    assert all(ballots.count(winner) >= ballots.count(other) for other in ballots if other)


def test_samples_without_an_answer_abstain():
    assert vote(["", "", "a"], random.Random(0)) == 2
    assert lead(["", "", "a"]) == 1
    assert lead(["", ""]) == 0


def test_a_tie_favours_no_position():
    wins = Counter(vote(["a", "b", "b", "a"], random.Random(seed)) for seed in range(1000))
    assert wins[0] == pytest.approx(500, abs=50)
    assert wins[0] + wins[1] == 1000


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8), st.data())
def test_curves_equal_the_mean_over_every_subset(scores, data):
    n = data.draw(st.integers(1, len(scores)))
    ratings = data.draw(st.permutations(range(len(scores))))
    subsets = list(combinations(range(len(scores)), n))
    chosen = [scores[max(subset, key=ratings.__getitem__)] for subset in subsets]
    assert best_at(n, ratings, scores) == pytest.approx(fmean(chosen))
    assert pass_at(n, scores) == pytest.approx(fmean(max(scores[i] for i in s) for s in subsets))


@given(BALLOTS)
def test_a_vote_of_one_scores_the_mean(ballots):
    scores = [float(ballot == "a") for ballot in ballots]
    assert vote_at(1, ballots, scores) == pytest.approx(fmean(scores))


def test_a_wrong_answer_dominates_only_when_it_beats_the_right_one():
    assert wrong_dominates(["x", "x", "a"], [0, 0, 1])
    assert not wrong_dominates(["x", "a"], [0, 1])
    assert not wrong_dominates(["", ""], [0, 0])


def test_a_curve_ends_at_the_pool():
    assert curve_sizes(25) == [1, 3, 5, 11, 25]
    assert curve_sizes(4) == [1, 3, 4]


@given(st.integers(1, 20), st.floats(1, 12), st.integers(1, 15), st.integers(1, 6), st.integers())
def test_the_adaptive_rule_keeps_its_limits_and_stops_for_a_reason(
    questions, mean, most, margin, seed
):
    rng = random.Random(seed)
    rule = AdaptiveRule(int(mean * questions), most, margin)
    ballots = [[] for _ in range(questions)]
    while plan := rule.next_round(ballots):
        for at, count in plan.items():
            assert lead(ballots[at]) < margin
            ballots[at] += rng.choices(["a", "b", ""], [6, 3, 1], k=count)
    drawn = [len(votes) for votes in ballots]
    assert 1 <= min(drawn) <= max(drawn) <= most
    assert sum(drawn) <= rule.budget
    assert sum(drawn) == rule.budget or all(
        lead(votes) >= margin or len(votes) == most for votes in ballots
    )


def test_the_last_samples_go_to_the_closest_vote():
    ballots = [["a", "a"], ["a", "b"], ["a", "a"]]
    assert AdaptiveRule(budget=7, max_samples=9, margin=5).next_round(ballots) == {1: 1}
