"""Sizing a search's next step by what the ledger has left and what rollouts have cost so far."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice

from ape.backends.ledger import Ledger
from ape.core.amounts import NOTHING, Amount
from ape.core.prompts import Prompt
from ape.core.replies import Usage, total_usage
from ape.optimize.problem import Guesses, Problem
from ape.optimize.racing import RaceOptions, count_rollouts
from ape.optimize.state import SearchState
from ape.optimize.verdict import FEWEST_EXAMPLES
from ape.table import ScoreTable

FEWEST_CANDIDATES, FEWEST_SELECTION = 4, 12

# Shares of the budget.
_ROUND = 0.5
"""Of what is left, for one round."""
_FIRST_ROW, _LARGEST_ROW = 1 / 16, 1 / 20
"""For one prompt on all the selection examples: at the start, and once they have been added to."""
_EDITED_ROW = 1 / 10
"""In place of both for edits, which come from recurring mistakes and run on all examples seldom."""
_TEST, _LARGER_TEST, _TEST_FILE = 0.3, 0.12, 0.5
"""For a test of up to the usual size, for one beyond it, and for a file of the user's."""

_CHAINS = 0.35

_PILOT_EXAMPLES = 4
_USUAL_CALLS = 2000
"""A cap that covers this many at their worst will not bind a search of the usual size."""
_ENOUGH_SEEN = 200


class _Costs:
    """The mean cost of a prompt's rollouts in one table."""

    def __init__(self, table: ScoreTable[Prompt], guess: Callable[[Prompt], Usage]) -> None:
        self.table, self._guess = table, cache(lambda prompt: Amount.of(guess(prompt)))

    def seen(self, prompt: Prompt) -> Amount | None:
        latest = islice(reversed(self.table.rows[prompt].values()), _ENOUGH_SEEN)
        usages = [rollout.usage for rollout in latest if rollout.usage.calls]
        return Amount.of(total_usage(usages)) * (1 / len(usages)) if usages else None

    def of(self, prompt: Prompt, like: Prompt) -> Amount:
        """A prompt that has not run is taken to pass its guess by as much as `like` did."""
        if seen := self.seen(prompt):
            return seen
        excess = (self.seen(like) or NOTHING) - self._guess(like)
        return self._guess(prompt) + excess.at_least(NOTHING)


class Spending:
    def __init__(
        self,
        ledger: Ledger,
        problem: Problem,
        guesses: Guesses,
        state: SearchState,
        takes_more_data: bool,
    ) -> None:
        self._ledger, self._problem, self._guesses = ledger, problem, guesses
        self._takes_more_data = takes_more_data
        self._at_start = ledger.room()
        self._racing = self._trying = _Costs(state.selection, guesses.testing)
        if problem.ranks_by_probability:
            self._racing = _Costs(state.selection, guesses.racing)
            self._trying = _Costs(ScoreTable(problem.splits.selection), guesses.testing)
        self._testing = _Costs(state.test, guesses.testing)
        self._tested_before = len(state.test.rows[problem.baseline])
        self.proposal = Amount.of(guesses.proposal)
        self.newcomer = replace(
            problem.blank, instruction="An instruction of about the usual length."
        )
        if problem.baseline.named:
            self.newcomer = problem.baseline
        self._state = state
        self._row_shares = (_EDITED_ROW,) * 2 if problem.editors else (_FIRST_ROW, _LARGEST_ROW)
        self.kept_back = NOTHING
        """For the search's last steps."""
        self.static: Prompt | None = None
        """The best prompt that retrieves no demos, if it is tested beside one that does."""
        self.baseline_is_winning = False
        """Then a last chance to beat it is worth more than the full size of the test."""

    @property
    def leader(self) -> Prompt:
        """Whose test is kept back for, and whom new prompts are expected to resemble."""
        return self._state.leader or self._problem.baseline

    def pilot(self) -> None:
        """Run the baseline on a few examples: a model that reasons costs far more than guessed."""
        baseline, table = self._problem.baseline, self._trying.table
        if self._takes_more_data or self._at_start.holds(self._last_request) < _USUAL_CALLS:
            positions = range(min(_PILOT_EXAMPLES, len(table.examples)))
            title = "Seeing what a call costs"
            table.fill(self._problem.tester, {baseline: baseline}, positions, title).end()
            table.check_for_outage()

    def least(self, options: RaceOptions) -> Amount:
        """What the smallest search that means anything takes."""
        problem = self._problem
        size = min(FEWEST_SELECTION, len(problem.splits.selection))
        rollouts = count_rollouts(FEWEST_CANDIDATES, size, options, False) + _PILOT_EXAMPLES
        new = self.newcomer
        proposals = self.proposal * FEWEST_CANDIDATES
        test = self._test_cost(new, min(FEWEST_EXAMPLES, len(problem.splits.test)))
        return proposals + self._racing.of(new, new) * rollouts + test

    def chains(self, wanted: int) -> int:
        """How many chains of thought a trigger search can have written."""
        return int(min(self._at_start.holds(self._side_cost(self.leader)) * _CHAINS, wanted))

    def first_selection(self) -> int:
        fit = self._at_start.holds(self.cost(self.leader)) * self._row_shares[0]
        problem = self._problem
        usual = problem.usual_selection * (2 if problem.editors and self._takes_more_data else 1)
        return int(min(max(fit, FEWEST_SELECTION), usual, len(problem.splits.selection)))

    def larger_selection(self, size: int, carried: Sequence[Prompt]) -> int:
        """Up to twice the size, if the budget leaves room to go on at that size."""
        fit = self._at_start.holds(self.cost(self.leader)) * self._row_shares[1]
        available = len(self._problem.splits.selection)
        larger = int(min(2 * size, available, fit))
        is_worth_it = larger > size and (larger == available or larger >= 1.25 * size)
        catching_up = _total(map(self.cost, carried)) * (larger - size)
        return larger if is_worth_it and self._room().holds(catching_up) >= 4 else size

    def entrants(
        self,
        like: Sequence[Prompt],
        wanted: int,
        size: int,
        options: RaceOptions,
        *,
        defended: bool,
        proposal: Amount = NOTHING,
    ) -> int:
        """How many prompts like these one round can propose and race."""
        if not self._ledger.is_capped:
            return wanted
        room, each = self._room() * _ROUND, _total(map(self.cost, like)) * (1 / len(like))

        def is_too_many(count: int) -> bool:
            racing = each * count_rollouts(count, size, options, defended)
            return room.holds(racing + proposal * count) < 1

        return bisect_left(range(1, wanted + 1), True, key=is_too_many)

    def rollouts_left(self) -> float:
        """Of prompts like the leader."""
        return self._room().holds(self.cost(self.leader))

    def has_room(self, proposal: Amount, rollouts: int) -> bool:
        cost = proposal + self.cost(self.leader) * rollouts
        return self._room(after_waste=True).holds(cost) >= 1

    def affordable(self, runners: Sequence[Prompt], positions: Sequence[int]) -> int:
        """How many of the positions the runners can answer, and leave the test its due."""
        if not self._ledger.is_capped:
            return len(positions)
        costs = {prompt: self.cost(prompt) for prompt in (self.leader, *runners)}
        dearest = max(costs, key=lambda prompt: costs[prompt].tokens)
        room = self._room(dearest, after_waste=True)
        lacking = [(costs[p], set(self._racing.table.missing(p, positions))) for p in runners]
        for count, at in enumerate(positions):
            step = _total(cost for cost, own in lacking if at in own)
            if room.holds(step) < 1:
                return count
            room -= step
        return len(positions)

    def planned_test(self, winner: Prompt) -> int:
        problem = self._problem
        available = len(problem.splits.test)
        fit = self._at_start.holds(self._side_cost(winner) + _total(self._others().values()))
        size = min(problem.usual_test, fit * (_TEST_FILE if problem.test_file_size else _TEST))
        if self._takes_more_data:
            size = max(size, fit * (_TEST_FILE if problem.test_file_size else _LARGER_TEST))
        return int(min(max(size, FEWEST_EXAMPLES, self._tested_before), available))

    def affordable_test(self, winner: Prompt, wanted: int) -> int:
        """How many of the first held-out examples every side can have answered."""
        if not self._ledger.is_capped:
            return wanted
        room = self._ledger.room(after_waste=True)
        sizes = range(1, wanted + 1)
        return bisect_left(sizes, True, key=lambda n: room.holds(self._test_cost(winner, n)) < 1)

    def cost(self, prompt: Prompt) -> Amount:
        return self._racing.of(prompt, self.leader)

    def _room(self, winner: Prompt | None = None, *, after_waste: bool = False) -> Amount:
        """What the search has left. A winner to come has answered no held-out example yet."""
        winner = winner or self.leader
        size = self.planned_test(winner)
        own = min(FEWEST_EXAMPLES, size) if self.baseline_is_winning else size
        test = self._others_cost(size) + self._side_cost(winner) * own
        return self._ledger.room(
            test + self._last_request + self.kept_back, after_waste=after_waste
        )

    @property
    def _last_request(self) -> Amount:
        return Amount.of(self._guesses.worst_request)

    def _side_cost(self, prompt: Prompt) -> Amount:
        return self._testing.seen(prompt) or self._trying.of(prompt, self.leader)

    def _test_cost(self, winner: Prompt, size: int) -> Amount:
        own = NOTHING if winner == self._problem.baseline else self._side_cost(winner)
        return own * self._lacking(winner, size) + self._others_cost(size) + self._last_request

    def _others_cost(self, size: int) -> Amount:
        return _total(cost * self._lacking(side, size) for side, cost in self._others().items())

    def _others(self) -> dict[Prompt, Amount]:
        """The test's sides apart from the winner, each with its cost for an example."""
        problem = self._problem
        costs = {side: self._side_cost(side) for side in (problem.baseline, self.static) if side}
        if problem.few_shot:  # The commonest answer is graded beside it.
            costs[problem.few_shot] = self._side_cost(problem.few_shot) + Amount.of(
                self._guesses.grading
            )
        return costs

    def _lacking(self, prompt: Prompt, size: int) -> int:
        return max(size - len(self._testing.table.rows[prompt]), 0)


def _total(amounts: Iterable[Amount]) -> Amount:
    return sum(amounts, NOTHING)
