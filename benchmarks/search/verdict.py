"""Is the verdict honest? Whole searches, selection included, on a simulated model.

    python -m benchmarks.search.verdict

The baseline is right on 60% of all possible examples. Every other prompt fixes and breaks
its own random share of them, so the winner's true gain is known.
"""

import argparse
import random
from statistics import fmean
from tempfile import TemporaryDirectory

import ape
from benchmarks.markdown import table
from tests.simulation import Simulated, questions, steady

ACCURACY = 0.6
SELECTION = 50
CAPS = (700, 1400, 2100, 2800, 3500)
"""Calls, for a run that is taken further four times."""


class Shifting(Simulated):
    def __init__(self, fixes: float, breaks: float, seed: int) -> None:
        super().__init__(world=(fixes, breaks, seed))
        self.fixes, self.breaks = fixes, breaks

    def is_right(self, prompt: str, question: str) -> bool:
        right = random.Random(f"{self.world} {question}").random() < ACCURACY
        if prompt == "Input: ":
            return right
        change = self.breaks / ACCURACY if right else self.fixes / (1 - ACCURACY)
        return right != (random.Random(f"{self.world} {prompt} {question}").random() < change)


def simulate(
    fixes: float, breaks: float, held_out: int, seed: int, caps: tuple = (None,)
) -> list[ape.SearchResult]:
    """The result under each cap in turn, in one folder."""
    rows = questions(SELECTION + 16 + held_out)
    with TemporaryDirectory() as folder:
        return [
            ape.search(
                rows[held_out:],
                test=rows[:held_out],
                model=Shifting(fixes, breaks, seed),
                proposer=steady(),
                references=False,
                propose={"candidates": 12},
                budget={"calls": cap},
                seed=seed,
                out=folder,
                cache=False,
            )
            for cap in caps
        ]


def measure(fixes: float, breaks: float, held_out: int, caps: tuple, runs: int) -> list[str]:
    better, covered, looks = [], [], []
    for seed in range(runs):
        results = simulate(fixes, breaks, held_out, seed, caps)
        better.append(any(result.test.verdict == "better" for result in results))
        looks.append(results[-1].test.look)
        intervals = [result.test.ci for result in results]
        covered += [low <= fixes - breaks <= high for low, high in intervals]
    shares = (f"{share:.1%}" for share in (fmean(better), fmean(covered)))
    return [f"{held_out}", f"{fixes:.0%}", f"{breaks:.0%}", f"{fmean(looks):.1f}", *shares]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    once = [(gain + 0.05, 0.05, n) for n in (20, 50, 200) for gain in (0, 0.05, 0.1, 0.2)]
    cases = [(*case, (None,)) for case in (*once, (0.12, 0.02, 200))]
    cases += [(shift, shift, 200, CAPS) for shift in (0.05, 0.2)]
    rows = [measure(*case, runs) for case in cases]
    titles = ["held out", "fixes", "breaks", "looks", "ever `better`", "covers the true gain"]
    print(table(titles, rows))


if __name__ == "__main__":
    main()
