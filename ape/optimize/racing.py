"""Successive halving: the APE paper's multi-stage filter, with paired elimination on top."""

import math
from collections.abc import Iterator, Sequence

from pydantic import Field

from ape.core.options import Options
from ape.core.prompts import Prompt
from ape.optimize.board import Board, Standing
from ape.optimize.statistics import paired_interval


class RaceOptions(Options):
    first_examples: int = Field(4, ge=1)
    """The size of the first subset, which every candidate is scored on."""
    growth: float = Field(2.0, gt=1, le=1000)
    """How much the number of examples seen grows from stage to stage."""
    keep: float = Field(0.5, gt=0, le=1)
    """The share of the candidates that survives a stage."""
    threshold: float | None = None
    """Keep the candidates that score at least this, instead of a fixed share."""
    finalists: int = Field(2, ge=1)
    """This many or fewer go on to all the selection examples."""
    drop_clear_losers: bool = True
    """Also drop a candidate that is clearly behind the leader on the same examples."""
    close_calls_first: bool = True
    """Given log-probabilities, race first on the examples that could go either way."""


def race(
    board: Board,
    name: str,
    entrants: Sequence[Prompt],
    options: RaceOptions,
    incumbent: Prompt | None = None,
    favourite: Prompt | None = None,
) -> Prompt:
    """Find the best of the entrants. The incumbent can only be beaten on all the examples.

    The favourite is an entrant that, under paired elimination, leaves only as a clear loser.
    """
    total = len(board.examples)
    runners, size = list(entrants), min(options.first_examples, total)
    may_scout = options.close_calls_first and incumbent is None
    while True:
        standings = board.run_heat(name, [incumbent, *runners] if incumbent else runners, size)
        if size == total:
            return standings[0].prompt
        runners = _survivors(standings, options, incumbent, favourite)
        if incumbent and not runners:
            return incumbent
        if may_scout and len(runners) > options.finalists and all(s.can_scout for s in standings):
            # Demos would make the scout's long run cost several times as much.
            incumbent = min(runners, key=lambda prompt: len(prompt.demos))
            runners.remove(incumbent)
            board.scout(name, incumbent, size)
        may_scout = False
        size = _next_size(size, total, len(runners) + bool(incumbent), options)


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
    standings: Sequence[Standing],
    options: RaceOptions,
    incumbent: Prompt | None,
    favourite: Prompt | None,
) -> list[Prompt]:
    field = [standing for standing in standings if standing.prompt != incumbent]
    if options.threshold is None:
        field = field[: _kept(len(field), options, incumbent is not None)]
    else:
        field = [s for s in field if s.score >= options.threshold or s is standings[0]]
    if options.drop_clear_losers:
        field += [s for s in standings if s.prompt == favourite != incumbent and s not in field]
        field = [standing for standing in field if not _clearly_behind(standing, standings[0])]
    return [standing.prompt for standing in field]


def _clearly_behind(runner: Standing, leader: Standing) -> bool:
    ahead, behind = ([cell.score for cell in standing.cells] for standing in (leader, runner))
    return paired_interval(ahead, behind)[1] > 0
