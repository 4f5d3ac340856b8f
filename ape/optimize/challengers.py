"""Choosing what to try next, from the board so far."""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice

from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.templates import slots
from ape.optimize.board import Board
from ape.optimize.problem import DemoOptions
from ape.propose.demos import draw_demos


def ranked(board: Board, leader: Prompt) -> list[Prompt]:
    """The leader, then those that raced furthest, each group by merit."""
    records = sorted(
        board.records(),
        key=lambda record: (record.prompt == leader, len(record.cells), record.merit),
        reverse=True,
    )
    return [record.prompt for record in records]


def complement(board: Board, leader: Prompt) -> Prompt | None:
    """The prompt without demos that makes up most of what the leader misses, if any does."""
    own = board.row(leader)

    def made_up(prompt: Prompt) -> float:
        shared = board.row(prompt).items()
        return sum(max(cell.score - own[at].score, 0) for at, cell in shared if at in own)

    others = (p for p in ranked(board, leader) if not p.demos)
    best = max(others, key=made_up, default=None)
    return best if best and made_up(best) > 0 else None


def missed(board: Board, prompt: Prompt, count: int, rng: random.Random) -> list[int]:
    """The positions of up to `count` examples from the prompt's worst."""
    row = board.row(prompt)
    wrong = [at for at, cell in sorted(row.items()) if cell.score < 1]
    rng.shuffle(wrong)
    worst = sorted(wrong, key=lambda at: row[at].score)[: 4 * count]
    return rng.sample(worst, min(count, len(worst)))


def demo_counts(options: DemoOptions, pool: int) -> list[int]:
    most = min(options.max, pool)
    sizes = cycle((max(most // 2, 1), most, max(most // 4, 1), most))
    return list(islice(sizes, options.candidates)) if most else []


def with_demos(
    prompt: Prompt, pool: Sequence[Example], options: DemoOptions, rng: random.Random
) -> list[Prompt]:
    """The prompt with several sets of demos. The pool is apart from every scored example."""
    if "demos" not in slots(prompt.layout.template):
        return []
    counts = demo_counts(options, len(pool))
    return [replace(prompt, demos=draw_demos(pool, count, rng)) for count in counts]
