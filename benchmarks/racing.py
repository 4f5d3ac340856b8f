"""How much does racing lose against scoring every candidate on every example?

    python -m benchmarks.racing > benchmarks/results/racing.md

Records a full grid for each task, then races it again and again in shuffled order.
"""

from dataclasses import dataclass
from functools import partial
from statistics import fmean

from ape.backends.ledger import Ledger
from ape.core.events import ignore_event
from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.seeds import derive_rng
from ape.optimize.allowance import Allowance
from ape.optimize.board import Board
from ape.optimize.racing import RaceOptions, race
from ape.score.cells import Cell
from benchmarks.markdown import table
from benchmarks.search.arena import Arena
from benchmarks.search.bench import argument_parser, open_bench
from benchmarks.search.figures import points
from benchmarks.search.grids import FURTHER, further_scores, record_grid
from benchmarks.search.tasks import GRIDS

RACES = {
    "APE": (RaceOptions(), True),
    "without close calls first": (RaceOptions(first_examples=5, close_calls_first=False), True),
    "without paired elimination": (RaceOptions(drop_clear_losers=False), True),
    "without log-probabilities, as over an API": (RaceOptions(), False),
    "plain halving": (RaceOptions(first_examples=5, drop_clear_losers=False), False),
}
"""The settings, and whether log-probabilities are known. Five first examples fill the tenth."""


@dataclass
class Recorded:
    rows: dict[str, list[Cell]]
    paid: int = 0

    def score(self, jobs, *, full, advance):
        self.paid += len(jobs)
        return [self.rows[prompt.instruction][int(example.input)] for prompt, example in jobs]


def replay(grid: dict, options: RaceOptions, logprobs: bool, shuffles: int) -> tuple[list, float]:
    """Each shuffle's winner, and the mean share of the grid that was paid for."""
    rows = {
        instruction: [Cell(score, logprob=logprob if logprobs else None) for score, logprob in row]
        for instruction, row in zip(grid["instructions"], grid["rows"], strict=True)
    }
    scorer, winners, width = Recorded(rows), [], len(grid["rows"][0])
    for shuffle in range(shuffles):
        rng = derive_rng("shuffle", shuffle)
        examples = [Example(str(at), "") for at in rng.sample(range(width), width)]
        board = Board(scorer, examples, Allowance(Ledger()), ignore_event)
        entrants = list(map(Prompt, rng.sample(list(rows), len(rows))))
        winners.append(race(board, "Race", entrants, options).instruction)
    return winners, scorer.paid / (shuffles * len(rows) * width)


def measure(arena: Arena, shuffles: int) -> tuple[int, dict[str, tuple[float, float, float]]]:
    """The candidates, and each race's share of cells, loss, and score on further examples."""
    grid = arena.bench.once(arena.name, partial(record_grid, arena))
    means = {
        instruction: fmean(score for score, _ in row)
        for instruction, row in zip(grid["instructions"], grid["rows"], strict=True)
    }
    best = max(means.values())
    outcomes = {"exhaustive": ([text for text in means if means[text] == best], 1.0)}
    outcomes |= {name: replay(grid, *settings, shuffles) for name, settings in RACES.items()}
    found = sorted({winner for winners, _ in outcomes.values() for winner in winners})
    further = {instruction: fmean(further_scores(arena, instruction)) for instruction in found}
    return len(means), {
        name: (share, best - fmean(map(means.get, winners)), fmean(map(further.get, winners)))
        for name, (winners, share) in outcomes.items()
    }


def main() -> None:
    parser = argument_parser(__doc__, GRIDS)
    parser.add_argument("--shuffles", type=int, default=200)
    args = parser.parse_args()
    with open_bench("racing", args) as bench:
        results = {task: measure(Arena(bench, task, 0), args.shuffles) for task in args.tasks}
    print(f"# Racing on recorded grids: {args.model}, {args.shuffles} shuffles\n")
    rows = []
    for name in ("exhaustive", *RACES):
        shares, losses, further = zip(*(races[name] for _, races in results.values()), strict=True)
        rows.append((name, f"{fmean(shares):.1%}", f"{100 * fmean(losses):.2f}", points(further)))
    print(table(["race", "cells", "points lost", f"score on {FURTHER} further examples"], rows))
    print("\nBy task: points lost, then the score on further examples.\n")
    by_task = [
        (task, size, *(f"{100 * loss:.2f}, {100 * more:.1f}" for _, loss, more in races.values()))
        for task, (size, races) in results.items()
    ]
    print(table(["task", "candidates", "exhaustive", *RACES], by_task))


if __name__ == "__main__":
    main()
