"""Successive halving: the APE paper's multi-stage filter, with paired elimination on top."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, pstdev

from pydantic import Field

from ape.core.options import Options
from ape.core.prompts import Prompt
from ape.optimize.board import Board, Standing

_CLEAR_LOSS = 2.0
"""Standard errors behind the leader."""


class RaceOptions(Options):
    first_examples: int = Field(8, ge=1)
    """The size of the first subset, which every candidate is scored on."""
    growth: float = Field(2.0, gt=1, le=1000)
    """How much the number of examples seen grows from stage to stage."""
    keep: float = Field(0.4, gt=0, le=1)
    """The share of the candidates that survives a stage."""
    threshold: float | None = None
    """Keep the candidates that score at least this, instead of a fixed share."""
    finalists: int = Field(3, ge=1)
    """This many or fewer go on to all the selection examples."""
    drop_clear_losers: bool = True
    """Also drop a candidate that is clearly behind the leader on the same examples."""


def race(
    board: Board,
    name: str,
    entrants: Sequence[Prompt],
    options: RaceOptions,
    incumbent: Prompt | None = None,
) -> Prompt:
    """Find the best of the entrants. The incumbent can only be beaten on all the examples."""
    defenders = [incumbent] if incumbent else []
    total = len(board.examples)
    runners, size = list(entrants), min(options.first_examples, total)
    while True:
        standings = board.run_heat(name, [*defenders, *runners], size)
        if size == total:
            return standings[0].prompt
        runners = _survivors(standings, options, incumbent)
        if incumbent and not runners:
            return incumbent
        size = _next_size(size, total, len(runners) + len(defenders), options)


def schedule(
    entrants: int, total: int, options: RaceOptions, defended: bool = False
) -> Iterator[tuple[int, int]]:
    """Each stage's paying runners and new examples, if only the kept share thins the field."""
    seen, size = 0, min(options.first_examples, total)
    while seen < total:
        yield entrants, size - seen
        entrants = _kept(entrants, options, defended)
        seen, size = size, _next_size(size, total, entrants + defended, options)


def _kept(runners: int, options: RaceOptions, defended: bool) -> int:
    least = 1 if defended else options.finalists
    return min(runners, max(round(options.keep * runners), least))


def _next_size(size: int, total: int, field: int, options: RaceOptions) -> int:
    # With paired elimination on, finalists still go in steps: one may drop out on the way.
    if field <= (1 if options.drop_clear_losers else options.finalists):
        return total
    grown = math.ceil(size * options.growth)
    return total if grown > 0.8 * total else grown


def _survivors(
    standings: Sequence[Standing], options: RaceOptions, incumbent: Prompt | None
) -> list[Prompt]:
    field = [standing for standing in standings if standing.prompt != incumbent]
    if options.threshold is None:
        field = field[: _kept(len(field), options, incumbent is not None)]
    else:
        field = [s for s in field if s.score >= options.threshold or s is standings[0]]
    if options.drop_clear_losers:
        field = [standing for standing in field if not _clearly_behind(standing, standings[0])]
    return [standing.prompt for standing in field]


def _clearly_behind(runner: Standing, leader: Standing) -> bool:
    gaps = [a.score - b.score for a, b in zip(leader.cells, runner.cells, strict=True)]
    if len(gaps) < 4:
        return False
    return fmean(gaps) > _CLEAR_LOSS * pstdev(gaps) / math.sqrt(len(gaps) - 1) + 1e-9
