"""The search from a user's prompt: small edits, each of which has to earn its place."""

from collections import Counter
from functools import cached_property

from ape.core.amounts import Amount
from ape.core.prompts import Prompt
from ape.edits.editor import Editor
from ape.optimize.loop import OutOfBudget, Search
from ape.optimize.moves.adding import GUARDS, MOST_HELD_BACK, AddRules
from ape.optimize.moves.base import Move
from ape.optimize.moves.inducing import Induce, is_short
from ape.optimize.moves.mending import Mend
from ape.optimize.moves.showing import AddDemos, Describe
from ape.optimize.state import Evidence
from ape.optimize.trials import AHEAD, WELL_AHEAD, Trials
from ape.propose.call_edits import format_edits
from ape.results.findings import Ending

USUAL_EDIT_ROUNDS = 3
FORMAT_EXAMPLES = 24
_PATIENCE = 3
"""Gains have dried up when every kind of round has gone this many without one."""
_OBVIOUS = 2.6
"""In standard errors. A format that far ahead spares the user's own call the other examples."""
_BEYOND_LUCK = 3.0
"""A leader has won many comparisons, so it looks better than it is on the examples in use."""
_EDIT, _INDUCE = "Edit", "Propose"


class EditSearch(Search):
    """What the searches for a better and for a shorter prompt share."""

    @property
    def editor(self) -> Editor:
        assert self.problem.editor is not None
        return self.problem.editor

    @cached_property
    def trials(self) -> Trials:
        return Trials(self, self.editor)

    def _start_from_the_users_prompt(self) -> None:
        own = self.problem.baseline
        self.state.origins[own] = "user"
        self.state.size = min(self.state.size + self.problem.must_pass, len(self.editor.examples))
        self.stage("Your prompt", [own], range(min(4, self.state.size)))
        self._check_baseline_runs()
        self.state.leader = own

    def _score_leader(self) -> None:
        leader = self.leader
        positions = self.unseen([leader])
        if self.state.selection.missing(leader, positions):
            self.stage("Race", [leader], positions, recorded=True)

    def _without_demos(self, prompt: Prompt) -> Prompt:
        revision = self.state.edits.revision
        return self.editor.prompt(tuple(edit for edit in revision if edit.kind != "demos"))


class Editing(EditSearch):
    def _first_round(self) -> None:
        """The form of the reply comes first: until it is right, other mistakes do not show."""
        self._start_from_the_users_prompt()
        name, trials, own = self._begin_round("Format"), self.trials, self.leader
        sample = range(self.problem.must_pass, self.state.size)[:FORMAT_EXAMPLES]
        self.stage(name, [own], sample)
        has_mistakes = not self._is_perfect()
        rivals = format_edits(self.editor, self.problem.task) * has_mistakes
        effects = trials.screen(name, rivals, sample)
        if effects and (best := max(effects, key=lambda effect: effect.net)).net > 0:
            edits = rivals[effects.index(best)]
            if (
                self.problem.objective.is_mean
                and best.is_ahead(_OBVIOUS)
                and trials.keeps_required(name, edits)
            ):
                self.state.origins[self.editor.prompt(edits)] = "format"
                trials.accept(edits, best)
            else:
                trials.challenge(name, edits, "format", WELL_AHEAD)
        self._score_leader()

    def _later_rounds(self) -> Ending:
        moves, fruitless, is_stuck = self._moves(), Counter[str](), False
        while title := self._next(list(moves), fruitless):
            self._save()
            self._keep_back()
            self._score_leader()
            size = self.state.size
            if self._take_in_data_until_a_mistake(is_stuck):
                return "perfect"
            if self.state.size > size:
                fruitless[_EDIT] = 0
            if fruitless[title] >= _PATIENCE:
                return "no_more_gains"
            if self.spending.rollouts_left() < self.state.size + 2 * (MOST_HELD_BACK + GUARDS):
                raise OutOfBudget  # No edit could be tested to the end.
            is_stuck = not moves[title].run(self._begin_round(title))
            fruitless[title] = fruitless[title] + 1 if is_stuck else 0
        return "perfect" if self._is_perfect() else "rounds_done"

    def _moves(self) -> dict[str, Move]:
        """In the order of their first turns."""
        task = self.problem.task
        writes = self.method.reflection.options.rounds != 0
        has_parts = bool(task.labels) or task.metric.name == "json"
        listed: list[tuple[str, type[Move], object]] = [
            (_INDUCE, Induce, is_short(self.editor)),
            (_EDIT, AddRules, writes),
            ("Demos", AddDemos, self.method.demos.wanted),
            ("Mend", Mend, writes),
            ("Describe", Describe, writes and has_parts),
            (_INDUCE, Induce, self.method.spends_budget),
        ]
        return {
            title: kind(self, self.editor, self.trials) for title, kind, is_on in listed if is_on
        }

    def _next(self, titles: list[str], fruitless: Counter[str]) -> str | None:
        """Each kind has a turn, edits for as long as they gain. Then the least fruitless."""
        had, most = self.state.rounds_of, self.method.reflection.options.rounds
        spends = self.method.spends_budget
        if had(_EDIT) >= (
            most if most is not None else float("inf") if spends else USUAL_EDIT_ROUNDS
        ):
            titles = [title for title in titles if title != _EDIT]
        described = any(
            edit.kind == "add" and "\n" in edit.text for edit in self.state.edits.revision
        )
        titles = [title for title in titles if title != "Describe" or not described]
        for title in titles:
            goes_on = title == _EDIT and had(_EDIT) < USUAL_EDIT_ROUNDS and not fruitless[_EDIT]
            if goes_on or not had(title):
                return title
        # Edits are the likeliest to gain, so they have two turns for each of the others'.
        return (
            min(titles, key=lambda t: fruitless[t] / (1 + (t == _EDIT)), default=None)
            if spends
            else None
        )

    def _last_round_cost(self) -> Amount:
        scopes = [len(edit.scope) for edit in self.state.edits.revision if edit.kind == "add"]
        coming = 2 * (MOST_HELD_BACK + GUARDS) * bool(self.state.leader)
        return self.spending.cost(self.leader) * (
            1.5 * sum(scopes) + coming + self.state.size * (len(scopes) > 1) / 2
        )

    def _last_round(self) -> None:
        """Leave each addition out in turn, the newest first. One that does nothing stays out."""
        table, trials, log = self.state.selection, self.trials, self.state.edits
        whole, before = self.leader, list(log.accepted)
        for edit in reversed([edit for edit in log.revision if edit.kind == "add"]):
            rest = [one for one in log.accepted if one[0] != edit]
            leader, without = self.leader, self.editor.prompt(tuple(one[0] for one in rest))
            fair = set(self.unseen([leader])).difference(edit.shown)
            scope = [at for at in edit.scope if at in fair]
            self.stage("Prune", [leader, without], scope)
            effect = table.effect(leader, without, scope)
            if effect.is_ahead(AHEAD) or not trials.stays_right("Prune", without):
                trials.lead(
                    [
                        (e, Evidence.of(effect) if e == edit and e.is_for_a_group else old)
                        for e, old in log.accepted
                    ]
                )
            else:
                trials.lead(rest)
        if self.leader == whole:
            return
        # A line may have helped outside the examples that it was checked on.
        race, positions = self.race("Prune"), self.unseen([whole])
        race.stage([self.leader, whole], positions)
        if table.effect(whole, self.leader, positions, is_sample=True).is_ahead(_BEYOND_LUCK):
            trials.lead(before)
