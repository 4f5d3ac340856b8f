"""What a backend answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

from ape.core.errors import RunError


@dataclass(frozen=True, slots=True)
class Usage:
    """Spend as an API would bill it: every request pays for its whole prompt."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    """Zero on a local model, and None once a model with no known price took part."""
    saved_usd: float = 0.0
    """What a provider's prompt cache took off the cost."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def at_list_price(self) -> "Usage":
        cost = self.cost_usd and self.cost_usd + self.saved_usd
        return Usage(self.calls, self.input_tokens, self.output_tokens, cost)

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None
            if self.cost_usd is None or other.cost_usd is None
            else self.cost_usd + other.cost_usd,
            self.saved_usd + other.saved_usd,
        )

    def __mul__(self, times: float) -> "Usage":
        return Usage(
            round(self.calls * times),
            round(self.input_tokens * times),
            round(self.output_tokens * times),
            None if self.cost_usd is None else self.cost_usd * times,
            self.saved_usd * times,
        )


NO_USAGE = Usage()


def total_usage(usages: Iterable[Usage]) -> Usage:
    return sum(usages, NO_USAGE)


FinishReason = Literal["end", "stop", "length", "settled", "refusal", "thinking"]
"""The model ended its turn; a stop sequence; the token limit; the stop rule; it declined; it
reasoned through all the room for that, and never answered."""


@dataclass(frozen=True, slots=True)
class Generation:
    text: str
    """New text only: a begun reply is not repeated."""
    finish_reason: FinishReason = "end"
    usage: Usage = NO_USAGE
    draft_logprob: float | None = None
    """The summed log-probability of the request's draft, where it came for free."""


@dataclass(frozen=True, slots=True)
class Likelihood:
    logprob: float
    """Summed over the continuation's tokens; minus infinity if shaping rules one out."""
    tokens: int = 1
    usage: Usage = NO_USAGE


@dataclass(frozen=True, slots=True)
class Failure:
    """A request that got no usable reply. It is never cached."""

    reason: str
    over_budget: bool = False
    """The request was not sent, because a cap had no room for it."""
    prompt_at_fault: bool = False
    """The server works, but not on this prompt: it is too long, say. That counts against it."""

    @property
    def text(self) -> NoReturn:
        raise RunError(f"The request failed: {self.reason}")

    logprob = text


def field_values(value: Any) -> dict[str, Any]:
    """A dataclass's fields. `asdict` deep-copies them, which is too slow to do for every call."""
    return {name: getattr(value, name) for name in value.__dataclass_fields__}


def cut_at_stop(text: str, stops: Sequence[str]) -> tuple[str, bool]:
    """The text before the earliest stop sequence, and whether there was one."""
    found = [at for stop in stops if (at := text.find(stop)) >= 0]
    return (text[: min(found)], True) if found else (text, False)
