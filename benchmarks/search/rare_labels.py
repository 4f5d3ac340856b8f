"""Is the verdict honest under macro-F1, when 5% of the examples have the label that matters?

    python -m benchmarks.search.rare_labels

Each side catches a known share of the fraud and raises a known share of false alarms. They draw
alike on half of the examples, and by themselves on the others.
"""

import argparse
import random
from statistics import fmean

from ape.core.examples import Example
from ape.optimize.verdict import judge_gain
from ape.score.objectives import Graded, load_objective
from benchmarks.markdown import table

SHARE, LABELS = 0.05, ("fraud", "fine")
FRAUD, FINE = (Example("", label, choices=LABELS) for label in LABELS)
OBJECTIVE = load_objective("macro_f1", [FRAUD, FINE], 0.5)
Side = tuple[float, float]
CASES: list[tuple[Side, Side]] = [
    ((0.6, 0.05), (0.6, 0.05)),
    ((0.9, 0.01), (0.9, 0.01)),
    ((0.75, 0.04), (0.6, 0.05)),
    ((0.9, 0.02), (0.5, 0.08)),
    ((0.0, 0.0), (1.0, 0.15)),
]


def true_score(side: Side) -> float:
    hits, alarms = SHARE * side[0], (1 - SHARE) * side[1]
    errors = SHARE - hits + alarms
    return fmean(2 * right / (2 * right + errors) for right in (hits, 1 - SHARE - alarms))


def measure(ours: Side, theirs: Side, size: int, runs: int) -> tuple[float, float]:
    """The share of `better` verdicts, and of intervals that cover the true gain."""
    rng, gain, better, covered = random.Random(size), true_score(ours) - true_score(theirs), 0, 0

    def answer(side: Side, example: Example, draw: float) -> Graded:
        draw = draw if rng.random() < 0.7 else rng.random()
        given = LABELS[draw >= side[example is FINE]]
        return Graded(example, given, float(given == example.output))

    for _ in range(runs):
        rows = [(FRAUD if n < SHARE * size else FINE, rng.random()) for n in range(size)]
        sides = ([answer(side, *row) for row in rows] for side in (ours, theirs))
        test = judge_gain(*sides, "yours", objective=OBJECTIVE)
        better += test.verdict == "better"
        covered += test.ci[0] <= gain <= test.ci[1]
    return better / runs, covered / runs


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=500)
    runs, sizes, rows = parser.parse_args().runs, (60, 200), []
    for ours, theirs in CASES:
        cells = ("{:.1%}, {:.1%}".format(*measure(ours, theirs, size, runs)) for size in sizes)
        names = ("{:.0%}, {:.0%}".format(*side) for side in (ours, theirs))
        rows.append((*names, f"{true_score(ours) - true_score(theirs):+.2f}", *cells))
    print(table(["winner", "baseline", "true gain", *(f"{n} held out" for n in sizes)], rows))


if __name__ == "__main__":
    main()
