"""Does a larger cap get used, and does it buy a better prompt?

    python -m benchmarks.search.anytime

The model is simulated, and each reflection is a little better than what it was shown.
"""

from itertools import product
from statistics import fmean
from tempfile import TemporaryDirectory

import ape
from benchmarks.markdown import table
from tests.simulation import Simulated, improving, questions

CAPS, SEEDS = (1_000, 5_000, 25_000), 5
SETUPS = {"direct": {}, "judge": {"metric": "judge"}, "chain of thought": {"strategy": "cot"}}


def search(settings: dict, cap: int, seed: int) -> ape.SearchResult:
    with TemporaryDirectory() as folder:
        return ape.search(
            questions(2000),
            model=Simulated(world=seed),
            proposer=improving(),
            references=False,
            budget={"calls": cap},
            seed=seed,
            out=folder,
            cache=False,
            **settings,
        )


def main() -> None:
    rows = []
    for (name, settings), cap in product(SETUPS.items(), CAPS):
        results = [search(settings, cap, seed) for seed in range(SEEDS)]
        used = [result.usage.calls / cap for result in results]
        sizes = (fmean(r.best.n for r in results), fmean(r.test.n for r in results))
        score = fmean(result.test.score for result in results)
        figures = (f"{min(used):.0%} to {max(used):.0%}", *(f"{n:.0f}" for n in sizes))
        rows.append((name, f"{cap:,}", *figures, f"{score:.2f}"))
    print(table(["", "cap, calls", "used", "selected on", "held out", "held-out score"], rows))


if __name__ == "__main__":
    main()
