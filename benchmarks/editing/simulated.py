"""Does a search by edits find missing rules, mend a harmful line, and leave the rest alone?

    python -m benchmarks.editing.simulated [--runs 200]

The model is simulated, and on a tenth of the tickets each prompt is right or wrong by chance.
"""

import argparse
from statistics import fmean
from tempfile import TemporaryDirectory

import ape
from benchmarks.markdown import table
from tests.house_rules import (
    INERT,
    PLANTED,
    TOPICS,
    Router,
    house_prompt,
    rule,
    rule_writer,
    tickets,
)


def simulate(seed: int, noise: float = 0.1) -> ape.SearchResult:
    with TemporaryDirectory() as folder:
        return ape.search(
            tickets(600, seed),
            model=Router(noise, seed),
            proposer=rule_writer(),
            prompt=house_prompt(PLANTED, at=seed % 31),
            budget={"calls": 8000},
            seed=seed,
            out=folder,
            cache=False,
        )


def outcome(result: ape.SearchResult) -> dict[str, float]:
    text, rules = result.best.instruction, set(map(rule, TOPICS))
    useless = sum(c.kind != "remove" and c.after not in rules for c in result.changes)
    return {
        "runs in which all 30 untested rules survive": all(line in text for line in INERT),
        "rules found, of 12": sum(line in text for line in rules),
        "runs in which the harmful line is mended": PLANTED not in text,
        "useless additions left": useless,
        "runs with at most two of them": useless <= 2,
        "calls": result.usage.calls,
    }


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--noise", type=float, default=0.1)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.runs)
    outcomes = [outcome(simulate(seed, given.noise)) for seed in seeds]
    columns = {name: [one[name] for one in outcomes] for name in outcomes[0]}
    rows = [(n, f"{fmean(v):.4g}", f"{min(v):.0f} to {max(v):.0f}") for n, v in columns.items()]
    print(table(["", "mean", "range"], rows))


if __name__ == "__main__":
    main()
