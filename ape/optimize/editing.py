"""The search from a user's prompt: small edits, each of which has to earn its place."""

from collections import Counter
from functools import cached_property
from typing import NamedTuple

from ape.core.amounts import Amount
from ape.core.prompts import Prompt
from ape.optimize.loop import OutOfBudget, Search
from ape.optimize.moves.adding import GUARDS, MOST_HELD_BACK, AddRules
from ape.optimize.moves.base import Move
from ape.optimize.moves.formatting import FixFormat
from ape.optimize.moves.inducing import Induce, can_induce, is_short
from ape.optimize.moves.mending import Mend
from ape.optimize.moves.pruning import prune, restore_unless_ahead
from ape.optimize.moves.showing import AddDemos, Describe
from ape.optimize.trials import Trials
from ape.programs.functions.program import FIRST_RUNS
from ape.results.findings import Ending

USUAL_EDIT_ROUNDS = 3
_PATIENCE = 3
"""Gains have dried up when every kind of round has gone this many without one."""
_EDIT, _INDUCE = "Edit", "Propose"


class Turn(NamedTuple):
    """A kind of round, for one prompt."""

    kind: str
    prompt: str

    @property
    def title(self) -> str:
        return f"{self.kind} {self.prompt}".rstrip()


class EditSearch(Search):
    """What the searches for a better and for a shorter prompt share."""

    @cached_property
    def all_trials(self) -> list[Trials]:
        return [Trials(self, editor) for editor in self.problem.editors]

    def _start_from_the_users_prompt(self) -> None:
        own, available = self.problem.baseline, len(self.problem.splits.selection)
        self.state.origins[own] = "user"
        self.state.size = min(self.state.size + self.problem.must_pass, available)
        self.stage(
            "Your prompt", [own], range(min(FIRST_RUNS if own.named else 4, self.state.size))
        )
        self._check_baseline_runs()
        self.state.leader = own

    def _score_leader(self) -> None:
        leader = self.leader
        positions = self.unseen([leader])
        if self.state.selection.missing(leader, positions):
            self.stage("Race", [leader], positions, recorded=True)

    def _without_demos(self, prompt: Prompt) -> Prompt:
        [trials] = self.all_trials
        return trials.prompt(tuple(edit for edit in trials.leader if edit.kind != "demos"))


class Editing(EditSearch):
    def _first_round(self) -> None:
        """The form of the reply comes first: until it is right, other mistakes do not show."""
        self._start_from_the_users_prompt()
        for trials in self.all_trials:
            FixFormat(self, trials).run(self._begin_round(Turn("Format", trials.editor.name).title))
        self._score_leader()

    def _later_rounds(self) -> Ending:
        moves, fruitless, is_stuck = self._moves(), Counter[Turn](), False
        while turn := self._next(list(moves), fruitless):
            self._save()
            self._keep_back()
            self._score_leader()
            size = self.state.size
            if self._take_in_data_until_a_mistake(is_stuck):
                return "perfect"
            if self.state.size > size:
                for trials in self.all_trials:
                    trials.forget_rejected_lines()
                fruitless = Counter({t: count for t, count in fruitless.items() if t.kind != _EDIT})
            if fruitless[turn] >= _PATIENCE:
                return "no_more_gains"
            if self.spending.rollouts_left() < self.state.size + 2 * self._scope:
                raise OutOfBudget  # No edit could be tested to the end.
            is_stuck = not moves[turn].run(self._begin_round(turn.title))
            fruitless[turn] = fruitless[turn] + 1 if is_stuck else 0
        return "perfect" if self._is_perfect() else "rounds_done"

    def _moves(self) -> dict[Turn, Move]:
        """In the order of their first turns."""
        task, first = self.problem.task, self.problem.editors[0]
        writes = self.method.reflection.options.rounds != 0
        has_parts = bool(task.labels) or task.metric.name == "json"
        induces = can_induce(self.problem)
        listed: list[tuple[str, type[Move], object]] = [
            (_INDUCE, Induce, induces and is_short(first)),
            (_EDIT, AddRules, writes),
            ("Demos", AddDemos, self.method.demos.wanted),
            ("Mend", Mend, writes),
            ("Describe", Describe, writes and has_parts),
            (_INDUCE, Induce, induces and self.method.spends_budget),
        ]
        return {
            Turn(kind, trials.editor.name): move(self, trials)
            for kind, move, is_on in listed
            if is_on
            for trials in self.all_trials
        }

    def _next(self, turns: list[Turn], fruitless: Counter[Turn]) -> Turn | None:
        """Each has a turn, edits for as long as they gain. Then the least fruitless."""
        most, spends = self.method.reflection.options.rounds, self.method.spends_budget
        limit = most if most is not None else float("inf") if spends else USUAL_EDIT_ROUNDS
        had = {turn: self.state.rounds_of(turn.title) for turn in turns}

        def is_over(turn: Turn) -> bool:
            edits = self.state.log(turn.prompt).revision
            described = any(edit.kind == "add" and "\n" in edit.text for edit in edits)
            return {_EDIT: had[turn] >= limit, "Describe": described}.get(turn.kind, False)

        turns = [turn for turn in turns if not is_over(turn)]
        for turn in turns:
            goes_on = turn.kind == _EDIT and had[turn] < USUAL_EDIT_ROUNDS and not fruitless[turn]
            if goes_on or not had[turn]:
                return turn
        if not spends:
            return None
        # Edits are the likeliest to gain, so they have two turns for each of the others'.
        return min(turns, key=lambda t: fruitless[t] / (1 + (t.kind == _EDIT)), default=None)

    @property
    def _scope(self) -> int:
        """About how many examples a new line is checked on: mistakes, and right ones like them."""
        return min(MOST_HELD_BACK + GUARDS, self.state.size // 2)

    def _last_round_cost(self) -> Amount:
        edits = [edit for log in self.state.edits.values() for edit in log.revision]
        scopes = [len(edit.scope) for edit in edits if edit.kind == "add"]
        # A lone line is pruned for free: the prompt without it has already run.
        coming = 2 * self._scope * bool(scopes)
        edited = sum(bool(log.accepted) for log in self.state.edits.values())
        rows = (len(scopes) > 1) / 2 + edited * (edited > 1)
        return self.spending.cost(self.leader) * (
            1.5 * sum(scopes) + coming + self.state.size * rows
        )

    def _last_round(self) -> None:
        for trials in self.all_trials:
            prune(self, trials)
        if len(self.all_trials) > 1:
            restore_unless_ahead(self, self.all_trials)
