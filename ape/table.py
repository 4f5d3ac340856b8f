"""Every rollout of a run. The table alone decides what a failure means, ranks, and compares."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from statistics import fmean

from ape.core.errors import RunError
from ape.core.events import OnEvent, Progress, ignore_event
from ape.core.examples import Example
from ape.core.prompts import Prompt
from ape.core.replies import Failure, FinishReason
from ape.core.seeds import derive_seed
from ape.core.statistics import Z95, paired_interval
from ape.programs.base import Fault, Program, Rollout
from ape.score.objectives import MEAN, Graded, Objective

_DIGITS = 9
"""Means that agree to this many places are tied, whatever order they were summed in."""
_UNANSWERED: dict[FinishReason, Fault] = {"refusal": "refused", "thinking": "endless_thinking"}
_DECLINES = re.compile(
    r"(?:(?:I(?:['’]m| am) )?sorry\W+(?:but )?)?"
    r"I(?: can(?:no|['’])t| won['’]t|(?:['’]m| am) unable to)"
    r" (?:help|assist|comply|do that|provide|fulfil)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Standing[KeyT: Hashable]:
    """A row's record on the examples that it shares with its rivals."""

    key: KeyT
    rollouts: Sequence[Rollout]
    examples: Sequence[Example]
    objective: Objective

    @cached_property
    def graded(self) -> list[Graded]:
        pairs = zip(self.examples, self.rollouts, strict=True)
        return [Graded(example, rollout.answer, rollout.score) for example, rollout in pairs]

    @cached_property
    def score(self) -> float:
        return self.objective.value(self.graded)

    @property
    def logprob(self) -> float | None:
        known = [rollout.logprob for rollout in self.rollouts if rollout.logprob is not None]
        return fmean(known) if len(known) == len(self.rollouts) else None

    @property
    def faults(self) -> dict[Fault, int]:
        return dict(Counter(rollout.fault for rollout in self.rollouts if rollout.fault))

    def gain_over(self, other: Standing[KeyT], z: float = Z95) -> tuple[float, float, float]:
        """The paired gain, with its interval of `z` standard errors."""
        return self.objective.gain(self.graded, other.graded, z)


@dataclass(frozen=True)
class Effect:
    """What one row does to another's scores, on the examples that they share."""

    positions: Sequence[int]
    ours: Sequence[float]
    theirs: Sequence[float]
    interval: Callable[[float], tuple[float, float, float]] | None = None
    """Of an objective other than the mean."""

    @property
    def fixed(self) -> tuple[int, ...]:
        return tuple(
            at for at, a, b in zip(self.positions, self.ours, self.theirs, strict=True) if a > b
        )

    @property
    def broke(self) -> tuple[int, ...]:
        return Effect(self.positions, self.theirs, self.ours).fixed

    @property
    def net(self) -> float:
        """The gain, in whole examples."""
        return round(sum(self.ours) - sum(self.theirs), _DIGITS)

    def gain(self, z: float) -> tuple[float, float, float]:
        """The gain, with its interval of `z` standard errors."""
        if self.interval and self.positions:
            return self.interval(z)
        return paired_interval(self.ours, self.theirs, z) if self.positions else (0, -1, 1)

    def is_ahead(self, z: float) -> bool:
        return round(self.gain(z)[1], _DIGITS) > 0


class ScoreTable[KeyT: Hashable]:
    """Rows by examples, filled in only as far as it is needed. Nothing is paid for twice.

    A failure that the prompt caused is a rollout with the lowest score. Any other is a gap, and
    takes its example out of every comparison that the row is in.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        on_event: OnEvent = ignore_event,
        seed: int = 0,
        objective: Objective = MEAN,
    ) -> None:
        self.examples, self.objective = examples, objective
        self.rows: dict[KeyT, dict[int, Rollout]] = defaultdict(dict)
        self.gaps: dict[KeyT, dict[int, Failure]] = defaultdict(dict)
        self.over_budget = False
        """Whether a cap refused a request."""
        self._on_event, self._seed = on_event, seed
        self._latest: Sequence[Rollout | Failure] = ()

    def missing(self, key: KeyT, positions: Iterable[int]) -> list[int]:
        row, gaps = self.rows[key], self.gaps[key]
        return [at for at in positions if at not in row and at not in gaps]

    def fill(
        self,
        program: Program,
        prompts: Mapping[KeyT, Prompt],
        positions: Sequence[int],
        title: str,
        *,
        full: bool = True,
    ) -> Progress:
        """Run what the rows lack at these positions, as one batch. The caller ends the stage."""
        keys, lacking = list(prompts), [set(self.missing(key, positions)) for key in prompts]
        # Example by example, so that a budget which runs out leaves whole pairs.
        cells = [(keys[n], at) for at in positions for n, own in enumerate(lacking) if at in own]
        jobs = [(prompts[key], self.examples[at]) for key, at in cells]
        progress = Progress(self._on_event, title, len(jobs))
        results = program.run(jobs, full=full, advance=progress.advance) if jobs else []
        self._latest = [_owned(result, program.lowest_score) for result in results]
        for (key, at), result in zip(cells, self._latest, strict=True):
            if isinstance(result, Rollout):
                self.rows[key][at] = result
            else:
                self.gaps[key][at] = result
                self.over_budget |= result.over_budget
        return progress

    def check_for_outage(self) -> None:
        """Raise if most of the latest batch failed through no fault of its prompts."""
        check_for_outage(self._latest)

    def reason_for_gaps(self, keys: Iterable[KeyT]) -> str:
        return next(gap for key in keys for gap in self.gaps[key].values()).reason.rstrip(".")

    def shared(self, keys: Iterable[KeyT], positions: Iterable[int]) -> list[int]:
        """The positions that every one of the rows has."""
        rows = [self.rows[key] for key in keys]
        return [at for at in positions if all(at in row for row in rows)]

    def standings(self, keys: Collection[KeyT], positions: Iterable[int]) -> list[Standing[KeyT]]:
        """The rows on the examples that they share; none if there are none."""
        shared = self.shared(keys, positions)
        return [self.standing(key, shared) for key in dict.fromkeys(keys)] if shared else []

    def standing(self, key: KeyT, positions: Collection[int]) -> Standing[KeyT]:
        row, examples = self.rows[key], [self.examples[at] for at in positions]
        return Standing(key, [row[at] for at in positions], examples, self.objective)

    def effect(
        self, key: KeyT, other: KeyT, positions: Iterable[int], *, is_sample: bool = False
    ) -> Effect:
        """The objective holds only on a fair sample. On any other examples, the mean does."""
        shared = self.shared([key, other], positions)
        ours, theirs = (self.standing(one, shared) for one in (key, other))
        interval = (
            partial(ours.gain_over, theirs) if is_sample and not self.objective.is_mean else None
        )
        return Effect(
            shared, [r.score for r in ours.rollouts], [r.score for r in theirs.rollouts], interval
        )

    def rank(self, keys: Collection[KeyT], positions: Sequence[int]) -> list[Standing[KeyT]]:
        """Best first: by score, then by the right answer's log-probability, then by chance.

        A row that is mostly gaps withdraws, or it would leave no example in common.
        """
        answered = {key: len(self.shared([key], positions)) for key in keys}
        most = max(answered.values())
        standings = self.standings([key for key in keys if 2 * answered[key] > most], positions)
        return sorted(standings, key=self.merit, reverse=True)

    def merit(self, standing: Standing[KeyT]) -> tuple[float, float, int]:
        logprob = float("-inf") if standing.logprob is None else standing.logprob
        luck = derive_seed(self._seed, repr(standing.key))
        return round(standing.score, _DIGITS), round(logprob, _DIGITS), luck


def check_for_outage(results: Sequence[object]) -> None:
    lost = [
        r for r in results if isinstance(r, Failure) and not (r.prompt_at_fault or r.over_budget)
    ]
    if len(lost) > max(len(results) / 2, 2):
        raise RunError(
            f"{len(lost)} of {len(results)} requests failed: {lost[-1].reason} "
            "Run the same command again to go on from here."
        )


def _owned(result: Rollout | Failure, lowest: float) -> Rollout | Failure:
    """The result, with what its prompt caused marked and counted against it."""
    if isinstance(result, Failure):
        owned = result.prompt_at_fault
        return Rollout(lowest, feedback=result.reason, fault="rejected") if owned else result
    if result.finish_reason in _UNANSWERED:
        return replace(result, score=lowest, answer="", fault=_UNANSWERED[result.finish_reason])
    if result.finish_reason == "length":
        return replace(result, fault="cut_off")
    if result.score < 1 and _DECLINES.match(result.output):
        return replace(result, fault="refused")
    return result
