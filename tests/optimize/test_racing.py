import random
from collections import Counter
from statistics import fmean

from hypothesis import given
from hypothesis import strategies as st

from ape.backends.ledger import Ledger
from ape.core.events import ignore_event
from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.replies import Failure
from ape.optimize.allowance import Allowance
from ape.optimize.board import Board
from ape.optimize.racing import RaceOptions, race
from ape.score.cells import Cell


class Grid:
    """Scores by `cell(prompt's number, example's number)`, and counts what is paid for."""

    def __init__(self, cell, prompts, examples):
        self.cell, self.paid = cell, Counter()
        self.prompts = [Prompt(f"{number:03}") for number in range(prompts)]
        inputs = [Example(str(number), "") for number in range(examples)]
        self.board = Board(self, inputs, Allowance(Ledger()), ignore_event)

    def score(self, jobs, *, full, advance):
        places = [(int(prompt.instruction), int(example.input)) for prompt, example in jobs]
        self.paid.update(places)
        return [self.cell(*place) for place in places]

    def race(self, favourite=None, **options):
        winner = race(self.board, "Race", self.prompts, RaceOptions(**options), None, favourite)
        return int(winner.instruction)


@given(st.integers(1, 30), st.integers(1, 60), st.integers(0, 999), st.booleans())
def test_the_winner_saw_everything_and_no_full_row_beats_it(prompts, examples, seed, logprobs):
    rng = random.Random(seed)
    grid = Grid(
        lambda *_: Cell(rng.randrange(2), logprob=-rng.random() if logprobs else None),
        prompts,
        examples,
    )
    winner = grid.prompts[grid.race()]
    full = {r.prompt: r.score for r in grid.board.records() if len(r.cells) == examples}
    assert full[winner] == max(full.values())
    assert max(grid.paid.values()) == 1


def test_close_calls_first_finds_small_differences():
    def loss(seed, **options):
        rng = random.Random(seed)
        skill = [rng.gauss(0, 0.3) for _ in range(40)]
        ease = [rng.gauss(0, 3) for _ in range(200)]
        margins = [[s + e + rng.gauss(0, 0.3) for e in ease] for s in skill]
        # How likely a prompt makes the right answer says little of how often it is right.
        bias = [rng.gauss(0, 2) for _ in skill]
        grid = Grid(
            lambda p, e: Cell(float(margins[p][e] > 0), logprob=margins[p][e] + bias[p]), 40, 200
        )
        means = [fmean(margin > 0 for margin in row) for row in margins]
        return max(means) - means[grid.race(**options)]

    with_scout = fmean(map(loss, range(20)))
    assert with_scout < 0.6 * fmean(loss(seed, close_calls_first=False) for seed in range(20))


def test_an_example_that_the_scout_fails_on_is_no_zero():
    def cell(prompt, example):
        if example == 20:
            return Failure("Down.")
        return Cell(float(prompt == 7 or example < 4), logprob=-prompt / 10)

    grid = Grid(cell, 16, 40)
    assert grid.race(keep=0.6) == 7
    assert grid.board.heats[-1].standings[0].score == 1


def test_the_favourite_survives_a_bad_start_but_not_a_bad_run():
    def late(prompt, example):
        return Cell(float(example >= 2 if prompt == 9 else example < 4 or example % 2))

    assert Grid(late, 10, 60).race() != 9
    assert Grid(late, 10, 60).race(favourite=Prompt("009")) == 9
    hopeless = Grid(lambda prompt, _: Cell(float(prompt != 9)), 10, 60)
    hopeless.race(favourite=Prompt("009"))
    assert len(hopeless.board.row(Prompt("009"))) <= 8


def test_a_few_misses_do_not_make_a_clear_loser():
    grid = Grid(lambda prompt, example: Cell(float(example < 4 if prompt else example > 2)), 2, 40)
    assert grid.race() == 0
