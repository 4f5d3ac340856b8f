"""Does APE's race choose better than plain halving does, for the same number of rollouts?

    python -m benchmarks.search.racing GRIDS

GRIDS is a folder of files named TASK-MODEL-SEED.json, each {"correct": ["0101...", ...]}: one
string for each prompt, and one character for each of 300 examples. docs/measurements.md says where
they come from. A race selects on 200 of the examples, and its winner is scored on the other 100.
"""

import argparse
import json
from bisect import bisect_left
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.seeds import derive_rng
from ape.optimize.racing import Race, RaceOptions
from ape.programs.base import Program, Rollout
from ape.table import ScoreTable
from benchmarks.markdown import table

TUNING = ("agnews", "sst5")
SELECTION, SHARES = 200, (0.05, 0.1, 0.25)
RACES = {
    "APE": {},
    "with easy examples in their place": {"easy_examples_last": False},
    "plain halving": {"easy_examples_last": False, "drop_clear_losers": False},
}
# Two finalists on all 200 examples are over 5% of most grids, so the cheapest races have fewer.
SIZES = ((1, 50), (2, 100), (3, 200), (4, 200), (8, 200), (16, 200), (24, 200))
"""The first stage's examples, and the last's."""
_ROLLOUTS = {"0": Rollout(0), "1": Rollout(1)}


@dataclass
class Recorded(Program):
    grid: list[str]
    paid: int = 0

    def run(self, jobs, *, full, advance):
        self.paid += len(jobs)
        return [_ROLLOUTS[self.grid[int(p.instruction)][int(e.input)]] for p, e in jobs]


def replay(grid: list[str], options: RaceOptions, last: int, seed: tuple) -> tuple[float, float]:
    """The share of the grid paid for, and the winner's gain over the average prompt."""
    rng, width = derive_rng(*seed), len(grid[0])
    order = rng.sample(range(width), width)
    examples = [Example(str(at), "") for at in order[:last]]
    entrants = [Prompt(str(at)) for at in rng.sample(range(len(grid)), len(grid))]
    program, scores = Recorded(grid), ScoreTable(examples, seed=rng.getrandbits(30))
    winner = Race("Race", scores, program, options).run(entrants, range(last))
    further = [fmean([row[at] == "1" for at in order[SELECTION:]]) for row in grid]
    return program.paid / (SELECTION * len(grid)), further[int(winner.instruction)] - fmean(further)


def curve(grids: dict[str, list[str]], settings: dict, shuffles: int) -> list[tuple[float, ...]]:
    points = []
    for first, last in SIZES:
        options = RaceOptions(first_examples=first, **settings)
        runs = [
            replay(grid, options, last, (name, shuffle))
            for name, grid in grids.items()
            for shuffle in range(shuffles)
        ]
        points.append(tuple(map(fmean, zip(*runs, strict=True))))
    return points


def between(points: list[tuple[float, ...]], x: float) -> float:
    at = min(max(bisect_left(points, (x,)), 1), len(points) - 1)
    (x0, y0), (x1, y1) = points[at - 1 : at + 1]
    return y0 + (y1 - y0) * (x - x0) / (x1 - x0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grids", type=Path)
    parser.add_argument("--shuffles", type=int, default=200)
    args = parser.parse_args()
    grids = {
        p.stem: json.loads(p.read_bytes())["correct"] for p in sorted(args.grids.glob("*.json"))
    }
    for title, is_tuning in (("Held-out tasks", False), ("Tuning tasks", True)):
        part = {name: g for name, g in grids.items() if name.startswith(TUNING) == is_tuning}
        curves = {name: curve(part, settings, args.shuffles) for name, settings in RACES.items()}
        rows = [
            (name, *(f"{100 * between(points, share):.2f}" for share in SHARES))
            for name, points in curves.items()
        ]
        inverse = sorted((gain, share) for share, gain in curves["APE"])
        needed = (between(inverse, between(curves["plain halving"], share)) for share in SHARES)
        rows.append(
            ("cells that APE needs for plain halving's gain", *(f"{n:.1%}" for n in needed))
        )
        print(f"{title}, {len(part)} grids: points over the average prompt\n")
        print(table(["race", *(f"{share:.0%} of the cells" for share in SHARES)], rows), "\n")


if __name__ == "__main__":
    main()
