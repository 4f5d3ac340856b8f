"""The search: rounds in which a proposer's candidates race, for as long as that pays."""

from collections.abc import Callable, Sequence

from ape.backends.ledger import Ledger
from ape.core.amounts import NOTHING, Amount
from ape.core.errors import InputError, RunError
from ape.core.events import Progress
from ape.core.prompts import Prompt
from ape.core.seeds import derive_rng
from ape.core.statistics import Z95
from ape.optimize.problem import Method, Problem
from ape.optimize.racing import Race, RaceOptions
from ape.optimize.schedule import Schedule
from ape.optimize.spending import FEWEST_CANDIDATES, Spending
from ape.optimize.state import SearchState, StageRecord
from ape.propose.base import Proposal, Proposer, Round
from ape.results.findings import Ending
from ape.table import Standing

_FIRST_STAGE_SHARE = 1 / 25
_LATER_INDUCTIONS = 16


class _OutOfBudget(Exception):
    """The search ends with the best prompt so far."""


class Search:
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
        self._problem, self._method, self._state = problem, method, state
        self._spending, self._ledger, self._save = spending, ledger, save
        self.first_race_finished = state.leader is not None
        for prompt in (problem.baseline, *state.origins):
            method.writer.remember(prompt.instruction)

    def run(self) -> Ending:
        """Go on from the state, and say why the search ended."""
        try:
            self._save()
            self._spending.pilot()
            if self._state.leader is None:
                self._first_round()
            schedule = Schedule(self._method, self._state)
            while proposer := schedule.next():
                self._save()
                if not schedule.owes_resampling and self._take_in_data_until_a_mistake(
                    schedule.is_stuck
                ):
                    return "perfect"
                if schedule.has_dried_up(self._state.size >= self._problem.usual_selection):
                    return "no_more_gains"
                known = len(self._state.origins)
                gained = self._round(proposer)
                schedule.note(proposer, gained=gained, raced=len(self._state.origins) > known)
        except _OutOfBudget:
            if self._state.leader is None:
                raise RunError(
                    "The budget ran out before any prompt was scored. Raise it, and run the same "
                    "command again to go on from here."
                ) from None
            return "budget_spent"
        return "perfect" if self._is_perfect() else "rounds_done"

    def winner(self) -> Prompt:
        if self._method.is_plain:
            return self._leader
        return self._state.simplest_good(self._problem.baseline)

    @property
    def _leader(self) -> Prompt:
        return self._spending.leader

    def _is_perfect(self) -> bool:
        return all(rollout.score >= 1 for rollout in self._state.record(self._leader).rollouts)

    def _take_in_data_until_a_mistake(self, is_stuck: bool) -> bool:
        """Add examples if those in use show no gain. True if the leader gets them all right."""
        while (
            self._method.spends_budget and (is_stuck or self._is_perfect()) and self._take_in_data()
        ):
            is_stuck = False
        return self._is_perfect()

    def _take_in_data(self) -> bool:
        state = self._state
        carried = list(dict.fromkeys((self._leader, self.winner())))
        size = self._spending.larger_selection(state.size, carried)
        if size == state.size:
            return False
        race = self._race("More examples")
        standings = race.stage(carried, range(size))
        if race.cut_short:
            raise _OutOfBudget
        state.size = size
        state.leader = standings[0].key if standings else state.leader
        return True

    def _first_round(self) -> None:
        problem, method, state = self._problem, self._method, self._state
        state.size = self._spending.first_selection()
        own = [Proposal(problem.baseline, "user")] if problem.baseline_races else []
        if own and not method.is_plain:
            own += method.demos.first_variants(problem.baseline)
        _, proposals = self._propose(method.induction, FEWEST_CANDIDATES)
        entrants = self._enter([*own, *proposals], len(own) + FEWEST_CANDIDATES)
        if not entrants:
            raise _OutOfBudget
        race = self._race("Race")
        winner = race.run(entrants, range(state.size), favourite=problem.baseline)
        self._check_baseline_runs()
        if winner:
            state.leader = winner
            state.plain_leader = min(state.ranking(winner), key=lambda prompt: bool(prompt.demos))
        if race.cut_short or not winner:
            raise _OutOfBudget
        self.first_race_finished = True

    def _check_baseline_runs(self) -> None:
        """To beat a prompt that the server never takes would prove nothing."""
        table, own = self._state.selection, self._problem.baseline
        if table.rows[own] and all(r.fault == "rejected" for r in table.rows[own].values()):
            shortest = min(range(self._state.size), key=lambda at: len(table.examples[at].input))
            table.fill(self._problem.program, {own: own}, [shortest], "Your prompt").end()
            if (rollout := table.rows[own].get(shortest)) and rollout.fault == "rejected":
                raise InputError(
                    f"{self._problem.task.backend.name} rejects your prompt even with the shortest "
                    f"input: {rollout.feedback.rstrip('.')}. Mend the prompt, and run it again."
                )

    def _round(self, proposer: Proposer) -> bool:
        """Whether it gained. Demos challenge the leader, and instructions the best without any."""
        state, leader = self._state, self._leader
        self._spending.baseline_is_winning = self.winner() == self._problem.baseline
        if not self._spending.has_room(self._price(proposer), self._race_options.first_examples):
            raise _OutOfBudget
        name, proposals = self._propose(proposer, 1)
        entrants = self._enter(proposals, 1)
        if not entrants:
            return False
        defender = leader if proposer.adds_demos else state.plain_leader or leader
        order = derive_rng(self._problem.task.seed, name).sample(range(state.size), state.size)
        race = self._race(name)
        winner = race.run(entrants, order, defender) or defender
        if winner != defender:
            state.plain_leader = state.plain_leader if winner.demos else winner
            if defender == leader or state.is_ahead(winner, leader, Z95 if race.cut_short else 0):
                state.leader = winner
        if race.cut_short:
            raise _OutOfBudget
        return state.is_ahead(winner, defender)

    def _propose(self, proposer: Proposer, fewest: int) -> tuple[str, list[Proposal]]:
        state = self._state
        number, own_number = sum(state.rounds.values()), state.rounds_of(proposer.title) + 1
        state.rounds[proposer.title], name = own_number, f"{proposer.title} {own_number}"
        parents = [prompt for prompt in state.ranking(state.plain_leader) if not prompt.demos]
        wanted = proposer.wanted
        if number and proposer is self._method.induction:
            wanted = min(wanted, _LATER_INDUCTIONS)
        fit = self._spending.entrants(
            parents[:1] or [self._spending.newcomer],
            wanted,
            state.size,
            self._race_options,
            defended=bool(number),
            proposal=self._price(proposer),
        )
        size = min(max(fit, fewest), wanted)
        parents = parents or [self._leader]
        round = Round(name, number, size, state.selection, parents, self._leader, state.origins)
        return name, proposer.propose(round)

    def _price(self, proposer: Proposer) -> Amount:
        return (
            NOTHING if proposer.adds_demos else self._method.writer.cost or self._spending.proposal
        )

    def _enter(self, proposals: Sequence[Proposal], fewest: int) -> list[Prompt]:
        """The new ones: as many as can race, now that their lengths are known."""
        state, fresh = self._state, dict[Prompt, str]()
        for prompt, origin in proposals:
            if prompt not in state.origins:
                fresh.setdefault(prompt, origin)
        if not fresh:
            return []
        fit = self._spending.entrants(
            list(fresh), len(fresh), state.size, self._race_options, defended=bool(state.leader)
        )
        entered = list(fresh)[: max(fit, fewest)]
        state.origins |= {prompt: fresh[prompt] for prompt in entered}
        return entered

    @property
    def _race_options(self) -> RaceOptions:
        options = self._method.race
        if "first_examples" in options.model_fields_set or not self._method.spends_budget:
            return options
        first = max(options.first_examples, int(self._state.size * _FIRST_STAGE_SHARE))
        return options.model_copy(update={"first_examples": first})

    def _race(self, name: str) -> Race:
        table, program = self._state.selection, self._problem.program
        affordable = self._spending.affordable
        return Race(name, table, program, self._race_options, affordable, self._record_stage)

    def _record_stage(
        self, name: str, standings: Sequence[Standing[Prompt]], progress: Progress
    ) -> None:
        used, best = self._ledger.used, standings[0]
        scores = [(standing.key, standing.score) for standing in standings]
        self._state.stages.append(StageRecord(name, len(best.rollouts), scores, used))
        progress.end(best_score=best.score, calls=used.calls, tokens=used.tokens)
