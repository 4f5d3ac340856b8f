import random
from collections import Counter
from statistics import fmean

from hypothesis import given
from hypothesis import strategies as st

from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.replies import Failure
from ape.optimize.racing import Race, RaceOptions, count_rollouts
from ape.programs.base import Program, Rollout
from ape.table import ScoreTable


class Grid(Program):
    """Scores by `cell(prompt's number, example's number)`, and counts what is paid for."""

    def __init__(self, cell, prompts, examples, seed=0):
        self.cell, self.paid, self.stages = cell, Counter(), []
        self.prompts = [Prompt(str(number)) for number in range(prompts)]
        self.table = ScoreTable([Example(str(number), "") for number in range(examples)], seed=seed)

    def run(self, jobs, *, full, advance):
        places = [(int(prompt.instruction), int(example.input)) for prompt, example in jobs]
        self.paid.update(places)
        results = (self.cell(*place) for place in places)
        return [r if isinstance(r, Rollout | Failure) else Rollout(float(r)) for r in results]

    def race(self, favourite=None, incumbent=None, limit=10**6, **options):
        """`limit` is the most examples that the budget covers."""
        race = Race(
            "Race",
            self.table,
            self,
            RaceOptions(**options),
            lambda runners, positions: min(len(positions), limit),
            lambda name, standings, progress: self.stages.append(standings),
        )
        special = [None if n is None else self.prompts[n] for n in (incumbent, favourite)]
        entrants = [prompt for prompt in self.prompts if prompt != special[0]]
        return int(race.run(entrants, range(len(self.table.examples)), *special).instruction)

    def seen(self, prompt):
        return len(self.table.rows[self.prompts[prompt]])


@given(st.integers(1, 30), st.integers(1, 60), st.integers(0, 999), st.booleans())
def test_the_winner_saw_everything_and_no_finalist_beats_it(prompts, examples, seed, logprobs):
    rng = random.Random(seed)
    grid = Grid(
        lambda *_: Rollout(rng.randrange(2), logprob=-rng.random() if logprobs else None),
        prompts,
        examples,
    )
    winner = grid.race()
    assert grid.seen(winner) == examples
    scores = {int(standing.key.instruction): standing.score for standing in grid.stages[-1]}
    assert scores[winner] == max(scores.values())
    assert max(grid.paid.values()) == 1


@given(st.integers(1, 40), st.integers(1, 300), st.integers(1, 9), st.floats(0.2, 0.9))
def test_plain_halving_takes_the_rollouts_that_were_counted(prompts, examples, first, keep):
    options = {"first_examples": first, "keep": keep}
    options |= {"drop_clear_losers": False, "easy_examples_last": False}
    grid = Grid(lambda *_: 1, prompts, examples)
    grid.race(**options)
    assert grid.paid.total() == count_rollouts(prompts, examples, RaceOptions(**options), False)


def test_each_stage_keeps_its_share_on_more_examples():
    grid = Grid(lambda *_: 0, 27, 100)
    grid.race(keep=1 / 3, growth=3, first_examples=2, finalists=3, drop_clear_losers=False)
    assert [(len(stage), len(stage[0].rollouts)) for stage in grid.stages] == [
        (27, 2),
        (9, 6),
        (3, 100),
    ]


def test_a_threshold_keeps_all_who_reach_it_and_nobody_else():
    grid = Grid(lambda prompt, example: 0.7 + prompt / 100 if prompt > 1 else 0.6, 10, 40)
    assert grid.race(threshold=0.7) == 9
    assert [grid.seen(prompt) for prompt in range(10)] == [4, 4, *[40] * 8]


def test_ties_go_to_the_likelier_answer_and_then_to_chance():
    assert Grid(lambda p, _: Rollout(1, logprob=-abs(p - 5)), 10, 20).race() == 5
    winners = [Grid(lambda *_: 1, 20, 20, seed).race() for seed in range(200)]
    assert 70 < sum(winner >= 10 for winner in winners) < 130  # Those have the longer names.


def test_easy_examples_last_finds_small_differences():
    def loss(seed, **options):
        rng = random.Random(seed)
        skill = [rng.uniform(0.2, 0.8) for _ in range(40)]
        is_easy = [rng.random() < 0.75 for _ in range(200)]
        right = [[easy or rng.random() < own for easy in is_easy] for own in skill]
        return max(skill) - skill[Grid(lambda p, e: right[p][e], 40, 200, seed).race(**options)]

    plain = fmean(loss(seed, easy_examples_last=False) for seed in range(100))
    assert fmean(map(loss, range(100))) < 0.9 * plain


def test_an_example_that_fails_for_one_is_no_zero():
    def cell(prompt, example):
        return Failure("Down.") if (prompt, example) == (7, 20) else prompt == 7 or example < 4

    grid = Grid(cell, 16, 40)
    assert grid.race(keep=0.6) == 7
    assert (grid.stages[-1][0].score, len(grid.stages[-1][0].rollouts)) == (1, 39)


def test_the_favourite_survives_a_bad_start_but_not_a_bad_run():
    def late(prompt, example):
        return example >= 2 if prompt == 9 else example < 4 or example % 2

    assert Grid(late, 10, 60).race() != 9
    assert Grid(late, 10, 60).race(favourite=9) == 9
    hopeless = Grid(lambda prompt, _: prompt != 9, 10, 60)
    hopeless.race(favourite=9)
    assert hopeless.seen(9) <= 8


def test_a_few_misses_do_not_make_a_clear_loser():
    assert Grid(lambda prompt, example: example < 4 if prompt else example > 2, 2, 40).race() == 0


def test_an_incumbent_is_beaten_only_on_all_the_examples():
    def slow_start(prompt, example):
        return example >= 12 if prompt == 0 else example < 20

    assert Grid(slow_start, 5, 100).race(incumbent=0) == 0
    assert (
        Grid(lambda prompt, example: prompt == 3 or example % 9 > 0, 5, 100).race(incumbent=0) == 3
    )


def test_in_a_race_cut_short_an_incumbent_yields_only_to_a_clear_lead():
    assert Grid(lambda p, e: p or e != 3, 2, 100).race(incumbent=0, limit=20) == 0
    assert Grid(lambda p, e: p or e % 2, 2, 100).race(incumbent=0, limit=20) == 1
