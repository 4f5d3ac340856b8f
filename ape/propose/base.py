"""The interface of a proposer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ape.core.prompts import Prompt
from ape.table import ScoreTable


class Proposal(NamedTuple):
    prompt: Prompt
    origin: str


@dataclass(frozen=True)
class Round:
    """What a proposer works from."""

    name: str
    """Such as `Reflect 2`. It names the round's random streams."""
    number: int
    """How many rounds of any kind came before."""
    count: int
    """How many proposals are wanted."""
    table: ScoreTable[Prompt]
    parents: Sequence[Prompt]
    """The prompts without demos, best first."""
    leader: Prompt
    origins: Mapping[Prompt, str]


class Proposer(Protocol):
    title: str
    wanted: int
    """How many proposals make a full round."""
    adds_demos: bool = False
    """Otherwise it writes instructions, with a call to the proposing model for each."""

    def propose(self, round: Round) -> list[Proposal]: ...
