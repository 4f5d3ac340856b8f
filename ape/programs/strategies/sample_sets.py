"""The samples that a strategy drew for one job, and which of them is the answer."""

from dataclasses import dataclass, field

from ape.core.replies import NO_USAGE, Failure, Usage, total_usage
from ape.core.seeds import derive_rng
from ape.programs.base import Job
from ape.programs.strategies.sampling import Sample
from ape.programs.strategies.votes import vote


@dataclass
class SampleSet:
    """One failed request fails the set."""

    job: Job
    seed: int
    samples: list[Sample] = field(default_factory=list)
    ballots: list[str] = field(default_factory=list)
    """Each sample's normalised answer."""
    ratings: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    """Empty unless every sample was graded."""
    rating_usage: Usage = NO_USAGE
    failure: Failure | None = None

    @property
    def chosen(self) -> int:
        if self.ratings:
            return self.ratings.index(max(self.ratings))
        return vote(self.ballots, derive_rng(self.seed, "tie")) if len(self.samples) > 1 else 0

    @property
    def usage(self) -> Usage:
        return total_usage(sample.whole.usage for sample in self.samples) + self.rating_usage

    def fail(self, failure: Failure) -> None:
        if self.failure is None or failure.over_budget:
            self.failure = failure
