"""Votes, best-of-n and adaptive compute through `ape.evaluate`, on a model of known accuracy.

`python -m benchmarks.strategies.voting`. The exact values sum over all counts of votes.
"""

import argparse
import math
import random
import tempfile
from collections.abc import Iterator, Sequence

import ape
from ape.results.evaluation import Row


class Guesser(ape.Backend):
    """Reads its chance of being right from the question; wrong answers share the rest."""

    def __init__(self, wrong_answers: int) -> None:
        self._wrong = [f"wrong{number}" for number in range(wrong_answers)]

    def generate(self, requests, on_result=None):
        return [ape.Generation(self._guess(request)) for request in requests]

    def _guess(self, request: ape.GenerateRequest) -> str:
        rng = random.Random(request.seed)
        chance = float(request.prompt[0].content.split()[-1])
        return "right" if rng.random() < chance else rng.choice(self._wrong)


def simulate(
    chances: Sequence[float], wrong_answers: int, strategies: list, seed: int = 0
) -> tuple[Row, ...]:
    questions = [ape.Example(f"{at} {chance}", "right") for at, chance in enumerate(chances)]
    with tempfile.TemporaryDirectory() as folder:
        return ape.evaluate(
            "{input}",
            questions,
            model=Guesser(wrong_answers),
            metric="exact_match",
            strategies=strategies,
            noise_floor=False,
            seed=seed,
            out=folder,
        ).rows


def exact_vote(n: int, chance: float, wrong_answers: int) -> float:
    """The chance that the right answer wins a vote of `n`, with ties broken at random."""
    each = (1 - chance) / wrong_answers
    total = 0.0
    for right, *wrong in _splits(n, wrong_answers + 1):
        if right >= max(wrong):
            orders = math.factorial(n) // math.prod(map(math.factorial, (right, *wrong)))
            total += orders * chance**right * each ** (n - right) / (1 + wrong.count(right))
    return total


def perfect_verifier(question: str, answer: str) -> bool:
    return answer == "right"


def _splits(total: int, parts: int) -> Iterator[tuple[int, ...]]:
    if parts == 1:
        yield (total,)
        return
    for first in range(total + 1):
        yield from ((first, *rest) for rest in _splits(total - first, parts - 1))


def print_row(title: str, row: Row, exact: float | None) -> None:
    known = "" if exact is None else f"{exact:.1%}"
    interval = f"{row.ci[0]:.1%} to {row.ci[1]:.1%}"
    print(f"| {title} | {row.samples:g} | {row.score:.1%} | {interval} | {known} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=5000)
    count = parser.parse_args().questions
    print("| case | samples | score | 95% interval | exact |\n" + "|---" * 5 + "|")
    for wrong, sizes in ((4, (5, 11, 25)), (1, (3, 11, 25))):
        rows = simulate([0.4] * count, wrong, [f"self_consistency:{n}" for n in sizes])
        for n, row in zip(sizes, rows, strict=True):
            print_row(f"vote, {wrong} wrong", row, exact_vote(n, 0.4, wrong))
    verified = [{"name": "best_of_n", "n": n, "verifier": perfect_verifier} for n in (5, 11)]
    for row in simulate([0.4] * count, 4, verified):
        print_row("perfect verifier", row, 1 - 0.6**row.samples)

    mixed = [0.9, 0.9, 0.9, 0.9, 0.4] * (count // 5)
    for wrong in (4, 1):
        sizes = (25, 6, 7)
        *votes, adaptive = simulate(
            mixed, wrong, [*(f"self_consistency:{n}" for n in sizes), "adaptive:6.25"]
        )
        for n, row in zip(sizes, votes, strict=True):
            exact = 0.8 * exact_vote(n, 0.9, wrong) + 0.2 * exact_vote(n, 0.4, wrong)
            print_row(f"mixed, vote, {wrong} wrong", row, exact)
        print_row(f"mixed, adaptive, {wrong} wrong", adaptive, None)


if __name__ == "__main__":
    main()
