"""Successive halving: the APE paper's multi-stage filter, with paired elimination on top."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from pydantic import Field

from ape.core.errors import RunError
from ape.core.events import Progress
from ape.core.options import Options
from ape.core.prompts import Prompt
from ape.core.text import counted
from ape.programs.base import Program
from ape.table import ScoreTable, Standing

_SCOUTS, _SCOUTED_STAGES, _FEWEST_TO_SCOUT = 3, 4, 12


class RaceOptions(Options):
    first_examples: int = Field(4, ge=1)
    """The size of the first subset. Unset, it grows with the selection under a budget of yours."""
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
    easy_examples_last: bool = True
    """In a large field, put off the examples that three of the candidates all get right."""


def _everything(runners: Sequence[Prompt], positions: Sequence[int]) -> int:
    return len(positions)


@dataclass
class Race:
    name: str
    table: ScoreTable[Prompt]
    program: Program
    options: RaceOptions
    affordable: Callable[[Sequence[Prompt], Sequence[int]], int] = _everything
    """How many of these positions the budget lets these runners answer."""
    on_stage: Callable[[str, Sequence[Standing[Prompt]], Progress], None] | None = None
    cut_short: bool = field(default=False, init=False)
    """Whether the budget ended the race."""

    def run(
        self,
        entrants: Sequence[Prompt],
        order: Sequence[int],
        incumbent: Prompt | None = None,
        favourite: Prompt | None = None,
    ) -> Prompt | None:
        """The best on the examples in `order`. None if the budget lets nobody start.

        The incumbent is beaten only on all of them or, in a race that is cut short, clearly. The
        favourite is an entrant that, under paired elimination, leaves only as a clear loser.
        """
        options, runners, best = self.options, list(entrants), incumbent
        if options.easy_examples_last and len(runners) >= _FEWEST_TO_SCOUT:
            order = self._easy_last([p for p in runners if p != favourite and not p.demos], order)
        size = min(options.first_examples, len(order))
        while True:
            field = [incumbent, *runners] if incumbent else runners
            standings = self.stage(field, order[:size])
            if not standings and self.cut_short:
                return best
            if not standings and size == len(order):
                raise RunError(
                    "So many requests failed that the prompts have no example in common: "
                    f"{self.table.reason_for_gaps(field)}. Run the command again."
                )
            if not standings:
                size = min(2 * size, len(order))
                continue
            if size == len(order) and not self.cut_short:
                return standings[0].key
            defender = next((s for s in standings if s.key == incumbent), None)
            if defender is None or _clearly_behind(defender, standings[0]):
                best = standings[0].key
            else:
                best = incumbent
            runners = _survivors(standings, options, incumbent, favourite)
            if self.cut_short or not runners:
                return best
            size = _next_size(size, len(order), len(runners) + bool(incumbent), options)

    def stage(self, runners: Sequence[Prompt], positions: Sequence[int]) -> list[Standing[Prompt]]:
        """Score the runners on as many of the positions as the budget allows, and rank them."""
        size = self.affordable(runners, positions)
        self.cut_short = size < len(positions)
        positions = positions[:size]
        if self.cut_short and not any(self.table.missing(p, positions) for p in runners):
            return []
        progress = self._fill(runners, positions)
        # Which requests a cap refused depends on their timing, so nothing may rest on the others.
        self.cut_short |= self.table.over_budget
        standings = [] if self.table.over_budget else self.table.rank(runners, positions)
        if standings and self.on_stage:
            self.on_stage(self.name, standings, progress)
        else:
            progress.end_quietly()
        return standings

    def _fill(self, runners: Sequence[Prompt], positions: Sequence[int]) -> Progress:
        who, where = counted(len(runners), "prompt"), counted(len(positions), "example")
        title = f"{self.name}: {who} on {where}"
        prompts = {prompt: prompt for prompt in runners}
        progress = self.table.fill(self.program, prompts, positions, title, full=False)
        self.table.check_for_outage()
        return progress

    def _easy_last(self, field: Sequence[Prompt], order: Sequence[int]) -> list[int]:
        """An example that any prompt gets right tells little, so the first stages do without it.

        Those that all scouts get wrong stay: they are where a rare good prompt shows.
        """
        scouts = field[:: max(len(field) // _SCOUTS, 1)][:_SCOUTS]
        window = order[: _SCOUTED_STAGES * self.options.first_examples]
        self._fill(scouts, window[: self.affordable(scouts, window)]).end()
        rows = [self.table.rows[scout] for scout in scouts]
        easy = {at for at in window if all(at in row and row[at].score >= 1 for row in rows)}
        return sorted(order, key=easy.__contains__)


def count_rollouts(entrants: int, total: int, options: RaceOptions, defended: bool) -> int:
    """What a race takes if only the kept share thins the field. The incumbent's are not counted."""
    count, seen, size = 0, 0, min(options.first_examples, total)
    while seen < total:
        count += entrants * (size - seen)
        entrants = _kept(entrants, options, defended)
        seen, size = size, _next_size(size, total, entrants + defended, options)
    return count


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
    standings: Sequence[Standing[Prompt]],
    options: RaceOptions,
    incumbent: Prompt | None,
    favourite: Prompt | None,
) -> list[Prompt]:
    field = [standing for standing in standings if standing.key != incumbent]
    if options.threshold is None:
        field = field[: _kept(len(field), options, incumbent is not None)]
    else:
        field = [s for s in field if s.score >= options.threshold or s is standings[0]]
    if options.drop_clear_losers:
        field += [s for s in standings if s.key == favourite != incumbent and s not in field]
        field = [standing for standing in field if not _clearly_behind(standing, standings[0])]
    return [standing.key for standing in field]


def _clearly_behind(runner: Standing[Prompt], leader: Standing[Prompt]) -> bool:
    return leader.gain_over(runner)[1] > 0
