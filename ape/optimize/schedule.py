"""Whose turn it is to propose, after the first round."""

from collections import Counter

from ape.optimize.problem import Method
from ape.optimize.state import SearchState
from ape.propose.base import Proposer

USUAL_REFLECTIONS = 2
_PATIENCE = 12
"""Gains have dried up after this many rounds with none, and as many as came before those."""


class Schedule:
    def __init__(self, method: Method, state: SearchState) -> None:
        self._method, self._state = method, state
        self._rounds = self._last_gain = self._barren = 0
        self._fruitless = Counter[Proposer]({method.induction: 1})
        """Each proposer's rounds since it last gained. Induction has just had the first round."""

    @property
    def is_stuck(self) -> bool:
        return self._rounds > self._last_gain

    def has_dried_up(self, has_enough_examples: bool) -> bool:
        """On a few examples a lack of gains shows nothing, but a lack of new ideas still does."""
        is_idle = self._rounds - self._last_gain >= max(_PATIENCE, self._last_gain)
        is_clear = has_enough_examples or self._barren >= _PATIENCE // 3
        return is_idle and is_clear and self._method.spends_budget and not self.owes_resampling

    @property
    def owes_resampling(self) -> bool:
        resampling = self._method.resampling
        return self._state.rounds_of(resampling.title) < resampling.options.rounds

    def next(self) -> Proposer | None:
        method, had = self._method, self._state.rounds_of
        reflection, demos, most = method.reflection, method.demos, method.reflection.options.rounds
        if self.owes_resampling:
            return method.resampling
        if most is None and not method.spends_budget:
            most = USUAL_REFLECTIONS
        may_reflect = most is None or had(reflection.title) < most
        owes_demos = demos.wanted and not had(demos.title)
        if not method.spends_budget:
            if may_reflect and not self._fruitless[reflection]:
                return reflection
            return demos if owes_demos else None
        if owes_demos and (had(reflection.title) or self._state.leader != self._state.plain_leader):
            return demos  # They often gain most, so they do not wait until the budget is gone.
        able = {reflection: may_reflect, demos: demos.wanted, method.induction: True}
        return min(filter(able.get, able), key=self._fruitless.__getitem__)

    def note(self, proposer: Proposer, *, gained: bool, raced: bool) -> None:
        self._rounds += 1
        if not proposer.adds_demos:
            self._barren = 0 if raced else self._barren + 1
        self._fruitless[proposer] = 0 if gained else self._fruitless[proposer] + 1
        if gained:
            self._last_gain = self._rounds
        if gained and self._state.leader != self._state.plain_leader and not proposer.adds_demos:
            self._fruitless[self._method.demos] = -1  # The gain is realised only beside demos.
