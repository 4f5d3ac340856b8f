"""What a search tells its user, before it starts and when it ends."""

from collections.abc import Iterator, Sequence

from ape.core.results import Outcome
from ape.core.text import clip
from ape.optimize.planning import Plan
from ape.optimize.problem import Method, Problem

_MANY_CUT_OFF = 0.1


def describe_plan(plan: Plan, method: Method, problem: Problem) -> str:
    splits, task = plan.problem.splits, problem.task
    shrunk = plan.method != method or splits != problem.splits
    return (
        f"{'Sized to fit the budget: ' if shrunk else ''}{plan.method.candidates} candidates; "
        f"{len(splits.pool)} examples to propose from, {len(splits.selection)} to select on and "
        f"{len(splits.test)} held out. Metric {task.metric.name} (--metric), "
        f"replies up to {task.decoding['max_tokens']} tokens (call.max_tokens)."
    )


def describe_strategy(label: str) -> str:
    return (
        f"Scores hold under the strategy {label}. "
        "The prompt alone, in one direct call, may score otherwise."
    )


def closing_notes(outcomes: Sequence[Outcome], failed_calls: int) -> Iterator[str]:
    if outcomes and not any(outcome.score for outcome in outcomes):
        first = outcomes[0]
        yield (
            f"The winner got no held-out example right. Where {clip(first.example.output, 80)!r} "
            f"was wanted, it wrote {clip(first.output, 200)!r}. If that should count, choose "
            "another --metric; if not, try a stronger model."
        )
    cut_off = sum(outcome.finish_reason == "length" for outcome in outcomes)
    if cut_off > _MANY_CUT_OFF * len(outcomes):
        yield (
            f"The token limit cut off {cut_off} of the winner's {len(outcomes)} held-out replies. "
            "If they needed the room, raise call.max_tokens."
        )
    if failed_calls:
        yield (
            f"{failed_calls} requests kept failing. Their examples were left out of the "
            "comparisons for every prompt; the same command retries them."
        )
