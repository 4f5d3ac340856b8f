"""What every search shares: its course from the pilot to the winner, and its races."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from ape.backends.ledger import Ledger
from ape.core.amounts import NOTHING, Amount
from ape.core.errors import InputError, RunError
from ape.core.events import Progress
from ape.core.prompts import Prompt
from ape.optimize.problem import Method, Problem
from ape.optimize.racing import Race, RaceOptions
from ape.optimize.spending import Spending
from ape.optimize.state import SearchState, StageRecord
from ape.results.findings import Ending
from ape.table import Standing

_FIRST_STAGE_SHARE = 1 / 25


class OutOfBudget(Exception):
    """The search ends with the best prompt so far."""


class Search(ABC):
    def __init__(
        self,
        problem: Problem,
        method: Method,
        state: SearchState,
        spending: Spending,
        ledger: Ledger,
        save: Callable[[], None],
    ) -> None:
        """`save` is called between rounds."""
        self.problem, self.method, self.state = problem, method, state
        self.spending, self._ledger, self._save = spending, ledger, save
        self.first_race_finished = state.leader is not None
        for prompt in (problem.baseline, *state.origins):
            method.writer.remember(prompt.instruction)

    def run(self) -> tuple[Ending, Prompt]:
        """Go on from the state. Gives why the search ended, and its winner."""
        try:
            self._save()
            self.spending.pilot()
            if self.state.leader is None:
                self.state.size = self.spending.first_selection()
                self._keep_back()
                self._first_round()
                self.first_race_finished = True
            ending = self._later_rounds()
        except OutOfBudget:
            if self.state.leader is None:
                raise RunError(
                    "The budget ran out before any prompt was scored. Raise it, and run the same "
                    "command again to go on from here."
                ) from None
            ending = "budget_spent"
        self.spending.kept_back = self._retrieval_cost()
        with suppress(OutOfBudget):
            self._last_round()
        self.spending.kept_back = NOTHING
        return ending, self._retrieving_if_ahead(self._choice())

    @abstractmethod
    def _first_round(self) -> None:
        """Settle the first leader."""

    @abstractmethod
    def _later_rounds(self) -> Ending: ...

    def _last_round(self) -> None:
        """Runs however the others ended, on what was kept back for it."""
        return

    def _last_round_cost(self) -> Amount:
        return NOTHING

    def _choice(self) -> Prompt:
        return self.leader

    def _without_demos(self, prompt: Prompt) -> Prompt:
        return replace(prompt, demos=())

    @property
    def leader(self) -> Prompt:
        return self.spending.leader

    def race(self, name: str, *, recorded: bool = True) -> Race:
        """Only prompts with an origin can be in a recorded race."""
        table, program = self.state.selection, self.problem.program
        record = self._record_stage if recorded else None
        return Race(name, table, program, self.race_options, self.spending.affordable, record)

    def stage(
        self,
        name: str,
        prompts: Sequence[Prompt],
        positions: Sequence[int],
        *,
        recorded: bool = False,
    ) -> list[Standing[Prompt]]:
        """The prompts on all these examples, best first."""
        if not prompts or not positions:
            return []
        race = self.race(name, recorded=recorded)
        standings = race.stage(list(dict.fromkeys(prompts)), positions)
        if race.cut_short:
            raise OutOfBudget
        return standings

    @property
    def race_options(self) -> RaceOptions:
        options = self.method.race
        grown = int(self.state.size * _FIRST_STAGE_SHARE) * self.method.spends_budget
        first = max(grown, self.state.selection.objective.least_examples)
        if "first_examples" in options.model_fields_set or first <= options.first_examples:
            return options
        return options.model_copy(update={"first_examples": first})

    def _begin_round(self, title: str) -> str:
        """The round's name, such as `Reflect 2`."""
        self.state.rounds[title] = self.state.rounds_of(title) + 1
        self.spending.baseline_is_winning = self._choice() == self.problem.baseline
        self._keep_back()
        return f"{title} {self.state.rounds[title]}"

    def _keep_back(self) -> None:
        self.spending.kept_back = self._last_round_cost() + self._retrieval_cost()

    def _is_perfect(self) -> bool:
        return all(rollout.score >= 1 for rollout in self.state.record(self.leader).rollouts)

    def _take_in_data_until_a_mistake(self, is_stuck: bool) -> bool:
        """Add examples if those in use show no gain. True if the leader gets them all right."""
        while (
            self.method.spends_budget and (is_stuck or self._is_perfect()) and self._take_in_data()
        ):
            is_stuck = False
        return self._is_perfect()

    def _take_in_data(self) -> bool:
        state = self.state
        carried = list(dict.fromkeys((self.leader, self._choice())))
        size = self.spending.larger_selection(state.size, carried)
        if size == state.size:
            return False
        standings = self.stage("More examples", carried, self.unseen(carried, size), recorded=True)
        state.size = size
        state.leader = standings[0].key if standings else state.leader
        return True

    def unseen(self, prompts: Sequence[Prompt], size: int = 0) -> list[int]:
        """The examples in use, less those that any of the prompts has as a fixed demo."""
        shown = {d.input for p in prompts if not p.layout.nearest for d in p.demos} - {""}
        examples = self.state.selection.examples
        return [at for at in range(size or self.state.size) if examples[at].input not in shown]

    def _check_baseline_runs(self) -> None:
        """To beat a prompt that the server never takes would prove nothing."""
        table, own = self.state.selection, self.problem.baseline
        if table.rows[own] and all(r.fault == "rejected" for r in table.rows[own].values()):
            shortest = min(range(self.state.size), key=lambda at: len(table.examples[at].input))
            table.fill(self.problem.program, {own: own}, [shortest], "Your prompt").end()
            if (rollout := table.rows[own].get(shortest)) and rollout.fault == "rejected":
                raise InputError(
                    f"{self.problem.task.backend.name} rejects your prompt even with the shortest "
                    f"input: {rollout.feedback.rstrip('.')}. Mend the prompt, and run it again."
                )

    def _retrieval_cost(self) -> Amount:
        demos = self.method.demos
        if not demos.nearest:
            return NOTHING
        like = demos.like_retrieving(self._without_demos(self.leader))
        return self.spending.cost(like) * (self.state.size + self.spending.planned_test(like))

    def _retrieving_if_ahead(self, static: Prompt) -> Prompt:
        state, required = self.state, range(self.problem.must_pass)
        if not self.method.demos.nearest:
            return static
        rival = self.method.demos.retrieving(self._without_demos(static))
        state.origins[rival], self.spending.static = f"{state.origins[static]}+nearest", static
        with suppress(OutOfBudget):
            self.stage("Nearest demos", [rival, static], self.unseen([static]), recorded=True)
            effect = state.selection.effect(rival, static, required)
            if state.is_ahead(rival, static, 1) and not effect.broke:
                return rival
        self.spending.static = None
        return static

    def _record_stage(
        self, name: str, standings: Sequence[Standing[Prompt]], progress: Progress
    ) -> None:
        used, best = self._ledger.used, standings[0]
        scores = [(standing.key, standing.score) for standing in standings]
        self.state.stages.append(StageRecord(name, len(best.rollouts), scores, used))
        progress.end(best_score=best.score, calls=used.calls, tokens=used.tokens)
