"""What a dry run expects."""

from dataclasses import dataclass

from ape.core.replies import Usage


@dataclass(frozen=True)
class Estimate:
    """What a run costs with nothing cached."""

    usage: Usage
    """The likeliest, which is the sum of `parts`."""
    parts: dict[str, Usage]
    notes: tuple[str, ...]
    low: Usage
    """If proposals are short and one of the first is perfect."""
    high: Usage
    """If proposals and replies are long and every round runs, uncached; or else at the cap."""
