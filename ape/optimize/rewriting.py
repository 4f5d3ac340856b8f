"""The search for a whole instruction: rounds in which a proposer's candidates race."""

from collections.abc import Sequence

from ape.core.amounts import NOTHING, Amount
from ape.core.prompts import Prompt
from ape.core.seeds import derive_rng
from ape.core.statistics import Z95
from ape.optimize.loop import OutOfBudget, Search
from ape.optimize.schedule import Schedule
from ape.optimize.spending import FEWEST_CANDIDATES
from ape.propose.base import Proposal, Proposer, Round
from ape.results.findings import Ending

_LATER_INDUCTIONS = 16


class Rewriting(Search):
    def _first_round(self) -> None:
        problem, state = self.problem, self.state
        own = [Proposal(problem.baseline, "user")] if problem.baseline_races else []
        induction = self.method.induction
        proposals = self._propose(induction, self._begin_round(induction.title), FEWEST_CANDIDATES)
        entrants = self._enter([*own, *proposals], len(own) + FEWEST_CANDIDATES)
        if not entrants:
            raise OutOfBudget
        race = self.race("Race")
        winner = race.run(entrants, range(state.size), favourite=problem.baseline)
        self._check_baseline_runs()
        state.leader = state.plain_leader = winner
        if race.cut_short or not winner:
            raise OutOfBudget

    def _later_rounds(self) -> Ending:
        schedule, state = Schedule(self.method, self.state), self.state
        while proposer := schedule.next():
            self._save()
            if not schedule.owes_resampling and self._take_in_data_until_a_mistake(
                schedule.is_stuck
            ):
                return "perfect"
            if schedule.has_dried_up(state.size >= self.problem.usual_selection):
                return "no_more_gains"
            known = len(state.origins)
            gained = self._round(proposer)
            schedule.note(proposer, gained=gained, raced=len(state.origins) > known)
        return "perfect" if self._is_perfect() else "rounds_done"

    def _choice(self) -> Prompt:
        is_settled = self.method.is_plain or self.state.leader is None
        return self.leader if is_settled else self.state.simplest_good()

    def _round(self, proposer: Proposer) -> bool:
        """Whether it gained. Demos challenge the leader, and instructions the best without any."""
        state, leader, name = self.state, self.leader, self._begin_round(proposer.title)
        if not self.spending.has_room(self._price(proposer), self.race_options.first_examples):
            state.rounds[proposer.title] -= 1
            raise OutOfBudget
        entrants = self._enter(self._propose(proposer, name, 1), 1)
        if not entrants:
            return False
        defender = leader if proposer.adds_demos else state.plain_leader or leader
        order = derive_rng(self.problem.task.seed, name).sample(range(state.size), state.size)
        race = self.race(name)
        winner = race.run(entrants, order, defender) or defender
        if winner != defender:
            state.plain_leader = state.plain_leader if winner.demos else winner
            if defender == leader or state.is_ahead(winner, leader, Z95 if race.cut_short else 0):
                state.leader = winner
        if race.cut_short:
            raise OutOfBudget
        return state.is_ahead(winner, defender)

    def _propose(self, proposer: Proposer, name: str, fewest: int) -> list[Proposal]:
        state, number = self.state, sum(self.state.rounds.values()) - 1
        parents = [prompt for prompt in state.ranking(state.plain_leader) if not prompt.demos]
        parents, wanted = parents or [self.leader], proposer.wanted
        if number and proposer is self.method.induction:
            wanted = min(wanted, _LATER_INDUCTIONS)
        fit = self.spending.entrants(
            parents[:1] if number else [self.spending.newcomer],
            wanted,
            state.size,
            self.race_options,
            defended=bool(number),
            proposal=self._price(proposer),
        )
        count = min(max(fit, fewest), wanted)
        round = Round(name, number, count, state.selection, parents, self.leader, state.origins)
        return proposer.propose(round)

    def _price(self, proposer: Proposer) -> Amount:
        return NOTHING if proposer.adds_demos else self.method.writer.cost or self.spending.proposal

    def _enter(self, proposals: Sequence[Proposal], fewest: int) -> list[Prompt]:
        """The new ones: as many as can race, now that their lengths are known."""
        state, fresh = self.state, dict[Prompt, str]()
        for prompt, origin in proposals:
            if prompt not in state.origins:
                fresh.setdefault(prompt, origin)
        if not fresh:
            return []
        fit = self.spending.entrants(
            list(fresh), len(fresh), state.size, self.race_options, defended=bool(state.leader)
        )
        entered = list(fresh)[: max(fit, fewest)]
        state.origins |= {prompt: fresh[prompt] for prompt in entered}
        return entered
