"""Spend, in words."""

from ape.core.replies import Usage
from ape.results.findings import HeldOutTest


def format_dollars(cost: float | None) -> str:
    if cost is None:
        return "price unknown"
    return f"${cost:.2f}" if cost >= 1 or not cost else f"${cost:.{4 if cost >= 0.001 else 6}f}"


def format_usage(usage: Usage) -> str:
    return (
        f"{usage.calls:,} calls, {usage.input_tokens:,} input and {usage.output_tokens:,} output "
        f"tokens, {format_dollars(usage.cost_usd)}{describe_saving(usage)}"
    )


def describe_spend(usage: Usage, cached_calls: int = 0) -> str:
    cached = f"; {cached_calls:,} more from the cache" * bool(cached_calls)
    return f"Spent {format_usage(usage)}{cached}"


def describe_saving(usage: Usage) -> str:
    return f" (prompt caching saved {format_dollars(usage.saved_usd)})" * (usage.saved_usd > 0)


def describe_serving_cost(test: HeldOutTest) -> str:
    before, after = test.baseline_per_thousand, test.per_thousand
    if not (before and after and before.tokens):
        return ""
    dollars = ""
    if before.cost_usd:
        dollars = (
            f"; {format_dollars(before.cost_usd)} before and {format_dollars(after.cost_usd)} after"
        )
    return (
        f"Per 1,000 inputs: {before.tokens:,} tokens before and {after.tokens:,} after "
        f"({after.tokens / before.tokens - 1:+z.0%}){dollars}."
    )
