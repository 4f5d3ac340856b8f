"""Is the verdict honest? Whole searches, selection included, on a simulated model.

    python -m benchmarks.verdict

The user's prompt is right on 60% of all possible examples. Every other prompt fixes and breaks
its own random share of them, so the winner's true gain is known.
"""

import argparse
import random
from dataclasses import dataclass
from statistics import fmean

from ape.backends.fake import FakeBackend
from ape.backends.ledger import Ledger
from ape.core.events import ignore_event
from ape.core.examples import Example
from ape.core.prompts import Layout, Prompt
from ape.core.replies import NO_USAGE, Generation
from ape.core.results import HeldOutTest
from ape.data.splits import Splits
from ape.optimize.allowance import Allowance
from ape.optimize.held_out import run_held_out_test
from ape.optimize.loop import Search
from ape.optimize.problem import DemoOptions, Method, Problem, ReflectOptions, ResampleOptions
from ape.optimize.racing import RaceOptions
from ape.propose.asking import Proposer
from ape.propose.options import ProposeOptions
from ape.score.cells import Cell
from ape.score.task import Task
from ape.score.text_metrics import TEXT_METRICS

BASELINE = Prompt("The user's prompt.")
ACCURACY = 0.6
CANDIDATES, SELECTION = 12, 50
EXAMPLES = [Example(str(number), "yes") for number in range(SELECTION + 200 + 8)]
RIGHT, WRONG = Cell(1.0, "yes"), Cell(0.0, "no")


class Inventor(FakeBackend):
    def generate(self, requests, on_result=None):
        return [Generation(f"Use method {request.seed}.") for request in requests]


@dataclass
class SimulatedScorer:
    """A search pays for no cell twice, so each can be drawn when it is asked for."""

    fixes: float
    breaks: float
    rng: random.Random

    def __post_init__(self):
        self.baseline_right = {e.input: self.rng.random() < ACCURACY for e in EXAMPLES}

    def score(self, jobs, *, full, advance):
        return [RIGHT if self.is_right(*job) else WRONG for job in jobs]

    def estimate(self, job):
        return NO_USAGE

    def is_right(self, prompt, example):
        right = self.baseline_right[example.input]
        if prompt is BASELINE:
            return right
        change = self.breaks / ACCURACY if right else self.fixes / (1 - ACCURACY)
        return right != (self.rng.random() < change)


def simulate(fixes: float, breaks: float, held_out: int, seed: int) -> tuple[HeldOutTest, bool]:
    """The test of one search, and whether a new prompt won the selection."""
    scorer = SimulatedScorer(fixes, breaks, random.Random(f"{fixes} {held_out} {seed}"))
    task = Task(FakeBackend(), Layout(), TEXT_METRICS["exact_match"], {"max_tokens": 1}, seed=seed)
    splits = Splits(EXAMPLES[-8:], EXAMPLES[:SELECTION], EXAMPLES[SELECTION:][:held_out])
    proposer = Proposer(Inventor(), ProposeOptions(), seed)
    problem = Problem(task, scorer, scorer, proposer, splits, BASELINE)
    method = Method(CANDIDATES, RaceOptions(), ResampleOptions(), ReflectOptions(), DemoOptions())
    winner = Search(problem, method, Allowance(Ledger()), ignore_event).run()
    return run_held_out_test(problem, winner, ignore_event)[0], winner is not BASELINE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    cases = [(gain + 0.05, 0.05, n) for n in (20, 50, 200) for gain in (0, 0.05, 0.1, 0.2)]
    print("| held out | fixes | breaks | verdict `better` | interval covers the true gain |")
    print("|---|---|---|---|---|")
    for fixes, breaks, held_out in [*cases, (0.12, 0.02, 200)]:
        results = [simulate(fixes, breaks, held_out, seed) for seed in range(runs)]
        better = fmean(test.verdict == "better" for test, _ in results)
        # A search that keeps the user's prompt is trivially covered, so those are left out.
        covered = fmean(t.ci[0] <= fixes - breaks <= t.ci[1] for t, new in results if new)
        print(
            f"| {held_out} | {fixes:.0%} | {breaks:.0%} | {better:.1%} | {covered:.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
