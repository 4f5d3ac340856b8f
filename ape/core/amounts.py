"""Spend in the three units that a cap can have, as fractions: a mean cost, or what is left."""

import math
from dataclasses import dataclass

from ape.core.replies import Usage


@dataclass(frozen=True, slots=True)
class Amount:
    calls: float = 0
    tokens: float = 0
    usd: float = 0

    @classmethod
    def of(cls, usage: Usage) -> "Amount":
        return cls(usage.calls, usage.tokens, usage.cost_usd or 0)

    @property
    def units(self) -> tuple[float, float, float]:
        return self.calls, self.tokens, self.usd

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.calls + other.calls, self.tokens + other.tokens, self.usd + other.usd)

    def __sub__(self, other: "Amount") -> "Amount":
        return self + other * -1

    def __mul__(self, times: float) -> "Amount":
        return Amount(self.calls * times, self.tokens * times, self.usd * times)

    def at_least(self, other: "Amount") -> "Amount":
        return Amount(*map(max, self.units, other.units))

    def holds(self, cost: "Amount") -> float:
        """How many times `cost` fits in this."""
        pairs = zip(self.units, cost.units, strict=True)
        return max(min((have / need for have, need in pairs if need > 0), default=math.inf), 0)


NOTHING = Amount()
