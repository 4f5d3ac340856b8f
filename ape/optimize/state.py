"""Where a search stands: all that it needs to go on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ape.core.prompts import Prompt
from ape.core.replies import Usage
from ape.edits.edit import Edit, Revision
from ape.table import Effect, ScoreTable, Standing

_SIMPLER = 0.8
"""A prompt is simpler than another if it has at most this share of its length."""
_MOST_GIVEN_UP = 0.05
"""For a simpler prompt. On thirty examples a standard error is twice this."""
_FRAME = 100
"""About what any call has besides, in characters, so that a few words make no difference."""


class StageRecord(NamedTuple):
    name: str
    examples: int
    scores: Sequence[tuple[Prompt, float]]
    usage: Usage


@dataclass(frozen=True)
class Evidence:
    """What one edit did, on examples that did not suggest it."""

    checked: int = 0
    fixed: tuple[int, ...] = ()
    broke: tuple[int, ...] = ()

    @classmethod
    def of(cls, effect: Effect) -> Evidence:
        return cls(len(effect.positions), effect.fixed, effect.broke)


@dataclass
class EditLog:
    accepted: list[tuple[Edit, Evidence]] = field(default_factory=list)
    """The leader's edits."""
    tried: dict[str, str] = field(default_factory=dict)
    """Every edit that has been tried, with its text if it was a line to add."""
    shown: list[int] = field(default_factory=list)
    """The mistakes that the proposer has seen."""
    strict_tests: int = 0
    """How many changes to the user's own text have been tested."""

    @property
    def revision(self) -> Revision:
        return tuple(edit for edit, _ in self.accepted)


@dataclass
class SearchState:
    selection: ScoreTable[Prompt]
    test: ScoreTable[Prompt]
    origins: dict[Prompt, str] = field(default_factory=dict)
    """Every prompt that has entered, with where it came from."""
    stages: list[StageRecord] = field(default_factory=list)
    rounds: dict[str, int] = field(default_factory=dict)
    """How many rounds each proposer has had."""
    size: int = 0
    """How many of the selection examples are in use."""
    leader: Prompt | None = None
    plain_leader: Prompt | None = None
    """The best without demos. Beside demos even a nonsense instruction can score well."""
    edits: dict[str, EditLog] = field(default_factory=dict)
    """By the prompt's name, which is empty unless it is a program's."""

    def log(self, name: str) -> EditLog:
        return self.edits.setdefault(name, EditLog())

    def rounds_of(self, proposer: str) -> int:
        return self.rounds.get(proposer, 0)

    def record(self, prompt: Prompt) -> Standing[Prompt]:
        """The prompt on all the examples that it saw."""
        return self.selection.standing(prompt, self.selection.rows[prompt])

    def ranking(self, first: Prompt | None) -> list[Prompt]:
        """`first`, then those that raced furthest, each group by merit."""
        records = [record for record in map(self.record, self.origins) if record.rollouts]
        merit = self.selection.merit
        records.sort(key=lambda r: (r.key == first, len(r.rollouts), merit(r)), reverse=True)
        return [record.key for record in records]

    def is_ahead(self, prompt: Prompt, other: Prompt, standard_errors: float = 0) -> bool:
        return self.selection.effect(prompt, other, range(self.size), is_sample=True).is_ahead(
            standard_errors
        )

    def simplest_good(self) -> Prompt:
        """A simpler prompt, unless the leader is really ahead."""
        assert self.leader is not None
        choice, table = self.leader, self.selection
        seen = sorted(table.rows[choice])
        good = [
            prompt
            for prompt in self.origins
            if not table.missing(prompt, seen)
            and 2 * len(table.shared([prompt], seen)) > len(seen)
            and not self.is_ahead(self.leader, prompt, 1)
            and self.record(self.leader).score - self.record(prompt).score < _MOST_GIVEN_UP
        ]
        while simpler := [p for p in good if self._length(p) <= _SIMPLER * self._length(choice)]:
            choice = max(simpler, key=lambda prompt: table.merit(self.record(prompt)))
        return choice

    def _length(self, prompt: Prompt) -> int:
        return len(prompt.instruction) + len(prompt.layout.format_demos(prompt.demos)) + _FRAME
