"""From a grid that has run to rows that can be compared: all on the same examples."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from ape.api.evaluation import Difference, Row
from ape.api.grid import Entry, Grid
from ape.core.errors import RunError
from ape.core.replies import Failure, Usage, total_usage
from ape.optimize.statistics import mean_interval, paired_interval
from ape.score.health import Requirement, check_health
from ape.score.strategies.curves import read_curve
from ape.score.strategies.trials import Trial

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Comparison:
    rows: tuple[Row, ...]
    left_out: tuple[str, ...]
    """The labels of the rows that did not finish."""
    notes: tuple[str, ...]
    in_dollars: bool
    over_budget: bool


def compare(grid: Grid, required: Requirement | None) -> Comparison:
    entries = grid.entries
    answered = [e for e in entries if len(_failures(e.trials)) < len(e.trials)]
    # A row that the budget cut short would shrink every finished row to its own size.
    kept = [e for e in answered if not _ran_out(e.trials)] or answered
    scored = [{at: t for at, t in enumerate(e.trials) if isinstance(t, Trial)} for e in kept]
    shared = [at for at in range(len(grid.examples)) if all(at in own for own in scored)]
    if not kept or not shared:
        failures = _failures(trial for entry in entries for trial in entry.trials)
        raise RunError(f"No example was answered in every row: {_reason(failures)}")

    rows = [
        _measure(entry, {at: own[at] for at in shared}, required)
        for entry, own in zip(kept, scored, strict=True)
    ]
    prices = [row.usage.cost_usd for row in rows]
    in_dollars = None not in prices and any(prices)
    rows = [
        replace(
            row,
            difference=_difference(row, rows[0]) if at else None,
            frontier=not any(_beats(other, row, in_dollars) for other in rows),
        )
        for at, row in enumerate(rows)
    ]
    left_out = [entry for entry in entries if not any(entry is other for other in kept)]
    return Comparison(
        tuple(rows),
        tuple(entry.label for entry in left_out),
        tuple(_notes(kept, left_out, len(grid.examples) - len(shared))),
        in_dollars,
        any(_ran_out([*entry.trials, *entry.second_seed]) for entry in entries),
    )


def find_shortfalls(comparison: Comparison, threshold: float | None) -> tuple[str, ...]:
    """A check must not pass on what it could not see, so missing results count against it."""
    if threshold is None:
        return ()
    found = [f'"{label}" did not finish.' for label in comparison.left_out]
    for number, row in enumerate(comparison.rows, 1):
        if row.score < threshold - _ROUNDING:
            found.append(f"Row {number} scores {row.score:.4g}, under {threshold:g}.")
        elif row.score * row.n / len(row.scores) < threshold - _ROUNDING:
            found.append(
                f"Row {number} could be under {threshold:g}: "
                f"{len(row.scores) - row.n:,} of its examples were not scored."
            )
    return tuple(found)


def _measure(entry: Entry, trials: Mapping[int, Trial], required: Requirement | None) -> Row:
    scorer, pools = entry.scorer, [trial.pool for trial in trials.values()]
    score, low, high = mean_interval([trial.score for trial in trials.values()])
    chosen = {at: trial.pool.samples[trial.pool.chosen] for at, trial in trials.items()}
    outputs = {at: sample.answer.text.strip() for at, sample in chosen.items()}
    chains = {at: s.reasoning.text if s.reasoning else "" for at, s in chosen.items()}
    ballots = {at: tuple(trial.pool.ballots) for at, trial in trials.items()}
    replies = [(sample.whole, pool.job[1]) for pool in pools for sample in pool.samples]
    call = {key: value for key, value in scorer.sampler.decoding.items() if key != "optional"}
    everywhere = range(len(entry.trials))
    return Row(
        label=entry.label,
        prompt=entry.prompt.instruction,
        model=scorer.task.backend.name,
        strategy=scorer.options.label,
        call=call,
        score=score,
        ci=(low, high),
        n=len(trials),
        usage=total_usage(pool.usage for pool in pools),
        difference=None,
        seed_gap=_seed_gap(entry, trials),
        frontier=True,
        health=check_health(replies, required, call.get("stop", ())),
        samples=len(replies) / len(pools),
        curve=read_curve(list(trials.values())) if entry.has_curve else None,
        scores=tuple(trials[at].score if at in trials else None for at in everywhere),
        outputs=tuple(map(outputs.get, everywhere)),
        reasonings=tuple(map(chains.get, everywhere)),
        ballots=tuple(map(ballots.get, everywhere)),
    )


def _seed_gap(entry: Entry, trials: Mapping[int, Trial]) -> float | None:
    moves = [
        again.score - trials[at].score
        for at, again in enumerate(entry.second_seed)
        if at in trials and isinstance(again, Trial)
    ]
    return abs(fmean(moves)) if moves and not _ran_out(entry.second_seed) else None


def _difference(row: Row, first: Row) -> Difference:
    ours, theirs = ([s for s in one.scores if s is not None] for one in (row, first))
    gain, low, high = paired_interval(ours, theirs)
    floor = max(row.seed_gap or 0, first.seed_gap or 0)
    return Difference(gain, (low, high), low <= 0 <= high or abs(gain) <= floor + _ROUNDING)


def _beats(row: Row, other: Row, in_dollars: bool) -> bool:
    def cost(usage: Usage) -> tuple[float, int]:
        return (usage.cost_usd or 0 if in_dollars else 0, usage.tokens)

    ours, theirs = cost(row.usage), cost(other.usage)
    return (
        row.score >= other.score and ours <= theirs and (row.score > other.score or ours < theirs)
    )


def _notes(kept: Sequence[Entry], left_out: Sequence[Entry], dropped: int) -> Iterable[str]:
    for entry in left_out:
        yield f'"{entry.label}" is left out: {_reason(_failures(entry.trials))}'
    if dropped:
        reason = _reason(_failures(trial for entry in kept for trial in entry.trials))
        yield f"{dropped:,} examples are left out of every row, to keep the rows paired: {reason}"
    if failures := _failures(trial for entry in kept for trial in entry.second_seed):
        yield f"The second seed is incomplete: {_reason(failures)}"


def _failures(trials: Iterable[Trial | Failure]) -> list[Failure]:
    return [trial for trial in trials if isinstance(trial, Failure)]


def _ran_out(trials: Iterable[Trial | Failure]) -> bool:
    return any(failure.over_budget for failure in _failures(trials))


def _reason(failures: Sequence[Failure]) -> str:
    if _ran_out(failures):
        return "the budget ran out. Raise it and run the same command to go on."
    return f"{failures[0].reason.rstrip('.')}."
