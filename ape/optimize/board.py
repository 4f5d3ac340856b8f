"""The grid of prompts by selection examples, filled in only as far as it is needed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from ape.core.errors import RunError
from ape.core.events import OnEvent, Progress
from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.replies import Failure, Usage, total_usage
from ape.optimize.allowance import Allowance
from ape.score.cells import Cell, Scorer

_DIGITS = 9
"""Means that agree to this many places are tied, whatever order they were summed in."""


@dataclass(frozen=True)
class Standing:
    """A prompt's record on the examples that it shares with its rivals."""

    prompt: Prompt
    cells: Sequence[Cell]

    @property
    def score(self) -> float:
        return fmean(cell.score for cell in self.cells)

    @property
    def logprob(self) -> float | None:
        known = [cell.logprob for cell in self.cells if cell.logprob is not None]
        return fmean(known) if len(known) == len(self.cells) else None

    @property
    def can_scout(self) -> bool:
        """Whether each answer is right or wrong, with a log-probability to say how narrowly."""
        return all(cell.score in (0, 1) and cell.logprob is not None for cell in self.cells)

    @property
    def merit(self) -> tuple[float, float, int]:
        """Score, then the right answer's log-probability, then brevity."""
        length = len(self.prompt.instruction) + len(
            self.prompt.layout.format_demos(self.prompt.demos)
        )
        return round(self.score, _DIGITS), round(self.logprob or 0, _DIGITS), -length


@dataclass(frozen=True)
class Heat:
    name: str
    standings: Sequence[Standing]
    usage: Usage


class Board:
    """No cell is paid for twice, so a challenger meets the incumbents at no cost to them."""

    def __init__(
        self, scorer: Scorer, examples: Sequence[Example], allowance: Allowance, on_event: OnEvent
    ) -> None:
        self.examples = examples
        self.heats: list[Heat] = []
        self._scorer, self._allowance, self._on_event = scorer, allowance, on_event
        self._rows: dict[Prompt, dict[int, Cell]] = defaultdict(dict)
        self._order = list(range(len(examples)))

    def row(self, prompt: Prompt) -> Mapping[int, Cell]:
        """The prompt's cells so far, by the example's position."""
        return self._rows.get(prompt, {})

    def records(self) -> list[Standing]:
        """Every prompt that was scored, on all the examples that it saw."""
        return [Standing(prompt, list(row.values())) for prompt, row in self._rows.items() if row]

    def scout(self, name: str, prompt: Prompt, seen: int) -> None:
        """Score the prompt on everything, and bring its close calls forward, after the `seen`.

        Good prompts agree on most examples, and differ where one of them is barely right or
        nearly so. Right and wrong answers stay in proportion, so that the order favours nobody.
        """
        title = f"{name}: an early leader on all {len(self.examples)} examples"
        self._fill(title, [prompt], len(self.examples))[0].end()
        row, rest = self._rows[prompt], self._order[seen:]
        right = [at for at in rest if at in row and row[at].score >= 1]
        wrong = [at for at in rest if at in row and row[at].score < 1]
        turns: dict[int, float] = {}
        for part, sign in ((right, 1), (wrong, -1)):
            part.sort(key=lambda at: sign * (row[at].logprob or 0))
            turns |= {at: (rank + 0.5) / len(part) for rank, at in enumerate(part)}
        self._order[seen:] = sorted(rest, key=lambda at: turns.get(at, 1))

    def run_heat(self, name: str, runners: Sequence[Prompt], size: int) -> list[Standing]:
        """Score the runners on the first `size` examples, and rank them best first."""
        progress, cells = self._fill(
            f"{name}: {len(runners)} prompts on {size} examples", runners, size
        )
        standings, used = self._rank(runners, size), self._allowance.used
        if not standings:
            failure = next(cell for cell in cells if isinstance(cell, Failure))
            advice = "Shorten the examples" if failure.prompt_at_fault else "Run the command again"
            raise RunError(
                "So many requests failed that the prompts have no example in common: "
                f"{failure.reason.rstrip('.')}. {advice}."
            )
        self.heats.append(Heat(name, standings, used))
        progress.end(best_score=standings[0].score, calls=used.calls, tokens=used.tokens)
        return standings

    def _fill(
        self, title: str, runners: Sequence[Prompt], size: int
    ) -> tuple[Progress, list[Cell | Failure]]:
        # One prompt's requests stay together, so that a server's prefix cache hits.
        wanted = [
            (prompt, at)
            for prompt, row in ((prompt, self._rows[prompt]) for prompt in runners)
            for at in self._order[:size]
            if at not in row
        ]
        jobs = [(prompt, self.examples[at]) for prompt, at in wanted]
        if self._allowance.is_capped:
            self._allowance.require(total_usage(map(self._scorer.estimate, jobs)))
        progress = Progress(self._on_event, title, len(jobs))
        cells = self._scorer.score(jobs, full=False, advance=progress.advance)
        for (prompt, at), cell in zip(wanted, cells, strict=True):
            if isinstance(cell, Cell):
                self._rows[prompt][at] = cell
        self._allowance.record(cells)
        return progress, cells

    def _rank(self, runners: Sequence[Prompt], size: int) -> list[Standing]:
        """Compare on the examples that all have answered, so that a failure is never a zero.

        A prompt whose requests mostly fail withdraws, or it would leave no example in common.
        """
        rows = {prompt: self._rows[prompt] for prompt in runners}
        answered = {prompt: row.keys() & self._order[:size] for prompt, row in rows.items()}
        most = max(map(len, answered.values()))
        able = [prompt for prompt in runners if 2 * len(answered[prompt]) > most]
        shared = sorted(set.intersection(*(answered[prompt] for prompt in able))) if able else []
        if not shared:
            return []
        standings = [Standing(prompt, [rows[prompt][at] for at in shared]) for prompt in able]
        return sorted(standings, key=lambda standing: standing.merit, reverse=True)
