"""What `ape.probe` found. These types are also the stored format of `probe.json`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ape.core.replies import Usage
from ape.score.distributions import Distribution

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class SampledDistribution(Distribution):
    n: int
    chance_tv: float | None
    """About the distance from uniform that a fair sampler would show with as many answers."""
    p_value: float | None
    """Of the hypothesis that the samples follow the exact probabilities, where those are known."""
    other_replies: dict[str, int]
    """The commonest replies outside the set."""


@dataclass(frozen=True, kw_only=True)
class ProbeRow(Distribution):
    """One prompt on one model: the exact distribution, or else the sampled one."""

    prompt: str
    model: str
    prefill: str
    method: Literal["exact", "sampled"]
    unshaped: Distribution | None
    """Before temperature, top-p and top-k, if one was set and the method is exact."""
    sampled: SampledDistribution | None


@dataclass(frozen=True, kw_only=True)
class ProbeResult(Distribution):
    """The distribution's own fields are those of the first row."""

    status: Literal["complete", "budget_exhausted"]
    rows: tuple[ProbeRow, ...]
    usage: Usage
    notes: tuple[str, ...]
    folder: Path | None
    version: int = FORMAT_VERSION
