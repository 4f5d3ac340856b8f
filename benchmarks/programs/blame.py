"""A program of three prompts, one of them faulty: is that one mended, and are the others left?

python -m benchmarks.programs.blame [--runs 200] [--first-seed 0]
"""

import argparse
from statistics import fmean
from tempfile import TemporaryDirectory

import ape
from benchmarks.markdown import table
from tests.house_rules import rule_writer, tickets
from tests.pipeline import LACKING, STAGES, Stages, app, mended, prompts


def trial(seed: int, budget: dict[str, int]) -> tuple[int, bool, bool, int]:
    faulty = STAGES[seed % len(STAGES)]
    with TemporaryDirectory() as folder:
        result = ape.search(
            tickets(600, seed),
            program=app,
            prompts=prompts(),
            model=Stages(faulty, world=seed),
            proposer=rule_writer(),
            objective="mean",
            budget=budget,
            seed=seed,
            out=folder,
            cache=False,
        )
    return *mended(result, faulty), result.test.verdict == "better", result.usage.calls


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--calls", type=int)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.runs)
    runs = [trial(seed, {"calls": given.calls} if given.calls else {}) for seed in seeds]
    shares = {
        "mended (`better`) with the others untouched": [b and alone for _, alone, b, _ in runs],
        "the others untouched": [alone for _, alone, _, _ in runs],
        f"all {len(LACKING)} missing rules found": [run[0] == len(LACKING) for run in runs],
    }
    rows = [(name, f"{fmean(hits):.1%}") for name, hits in shares.items()]
    print(table(["runs", "share"], [*rows, ("mean calls", f"{fmean(r[3] for r in runs):,.0f}")]))


if __name__ == "__main__":
    main()
