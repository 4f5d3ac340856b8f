"""From an evaluation's table to rows that can be compared: all on the same examples."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from ape.api.grid import Entry, RowKey, second_keys
from ape.core.errors import RunError
from ape.core.replies import Failure, Generation, Usage, total_usage
from ape.core.statistics import mean_interval, paired_interval
from ape.programs.functions.program import UserProgram
from ape.programs.strategies.curves import read_curve
from ape.report.wording import describe_faults
from ape.results.evaluation import Difference, Row
from ape.score.health import Requirement, check_health
from ape.table import ScoreTable

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Comparison:
    rows: tuple[Row, ...]
    left_out: tuple[str, ...]
    """The labels of the rows that did not finish."""
    notes: tuple[str, ...]
    in_dollars: bool
    over_budget: bool


def compare(
    table: ScoreTable[RowKey], entries: Sequence[Entry], required: Requirement | None
) -> Comparison:
    answered = [entry for entry in entries if table.rows[entry.key]]
    # A row that the budget cut short would shrink every finished row to its own size.
    kept = [e for e in answered if not _ran_out(_gaps(table, [e.key]))] or answered
    shared = table.shared([entry.key for entry in kept], range(len(table.examples)))
    if not kept or not shared:
        reason = _reason(_gaps(table, [entry.key for entry in entries]))
        raise RunError(f"No example was answered in every row: {reason}")

    rows = [_measure(table, entry, shared, required) for entry in kept]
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
    left_out = [entry for entry in entries if entry not in kept]
    return Comparison(
        tuple(rows),
        tuple(entry.label for entry in left_out),
        tuple(_notes(table, rows, kept, left_out)),
        in_dollars,
        table.over_budget,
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


def _measure(
    table: ScoreTable[RowKey], entry: Entry, shared: Sequence[int], required: Requirement | None
) -> Row:
    [standing], program = table.standings([entry.key], shared), entry.program
    rollouts = dict(zip(shared, standing.rollouts, strict=True))
    score, low, high = mean_interval([rollout.score for rollout in standing.rollouts])
    sets = {at: rollout.trace for at, rollout in rollouts.items() if rollout.trace}
    chains = {at: drawn.samples[drawn.chosen].reasoning for at, drawn in sets.items()}
    if isinstance(program, UserProgram):
        call, strategy = dict(program.task.call), "direct"
        usage = total_usage(one.serving for one in standing.rollouts)
        pairs = zip(standing.rollouts, standing.examples, strict=True)
        replies = [(Generation(one.output, one.finish_reason), example) for one, example in pairs]
    else:
        call = {k: v for k, v in program.sampler.decoding(entry.prompt).items() if k != "optional"}
        strategy, usage = program.options.label, total_usage(drawn.usage for drawn in sets.values())
        replies = [(one.whole, drawn.job[1]) for drawn in sets.values() for one in drawn.samples]
        if not program.options.reasons:
            call["max_tokens"] = max(call["max_tokens"], *(r.max_tokens for r in standing.rollouts))

    def column[ValueT](value: Callable[[int], ValueT]) -> tuple[ValueT | None, ...]:
        return tuple(value(at) if at in rollouts else None for at in range(len(table.examples)))

    return Row(
        label=entry.label,
        prompt=entry.prompt.instruction,
        model=program.task.backend.name,
        strategy=strategy,
        call=call,
        score=score,
        ci=(low, high),
        n=len(shared),
        usage=usage,
        difference=None,
        seed_gap=_seed_gap(table, entry, shared),
        frontier=True,
        health=check_health(replies, required, call.get("stop", ())),
        faults=standing.faults,
        samples=len(replies) / len(shared),
        curve=read_curve(standing.rollouts),
        scores=column(lambda at: rollouts[at].score),
        outputs=column(lambda at: rollouts[at].output),
        reasonings=column(lambda at: chain.text if (chain := chains.get(at)) else ""),
        ballots=column(lambda at: tuple(sets[at].ballots) if at in sets else ()),
        steps=column(lambda at: rollouts[at].steps) * isinstance(program, UserProgram),
    )


def _seed_gap(table: ScoreTable[RowKey], entry: Entry, shared: Sequence[int]) -> float | None:
    if entry.second_seed is None or _ran_out(_gaps(table, second_keys([entry]))):
        return None
    pair = table.standings([entry.key, *second_keys([entry])], shared)
    return abs(pair[0].score - pair[1].score) if pair else None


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


def _notes(
    table: ScoreTable[RowKey], rows: Sequence[Row], kept: Sequence[Entry], left_out: Sequence[Entry]
) -> Iterable[str]:
    for number, row in enumerate(rows, 1):
        if row.faults:
            yield f"Of row {number}'s {row.n:,} examples: {describe_faults(row.faults)}."
    for entry in left_out:
        yield f'"{entry.label}" is left out: {_reason(_gaps(table, [entry.key]))}'
    if dropped := len(table.examples) - rows[0].n:
        reason = _reason(_gaps(table, [entry.key for entry in kept]))
        yield f"{dropped:,} examples are left out of every row, to keep the rows paired: {reason}"
    if failures := _gaps(table, second_keys(kept)):
        yield f"The second seed is incomplete: {_reason(failures)}"


def _gaps(table: ScoreTable[RowKey], keys: Iterable[RowKey]) -> list[Failure]:
    return [gap for key in keys for gap in table.gaps[key].values()]


def _ran_out(failures: Iterable[Failure]) -> bool:
    return any(failure.over_budget for failure in failures)


def _reason(failures: Sequence[Failure]) -> str:
    if _ran_out(failures):
        return "the budget ran out. Raise it and run the same command to go on."
    return f"{failures[0].reason.rstrip('.')}."
