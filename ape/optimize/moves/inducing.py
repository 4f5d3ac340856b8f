"""The APE paper's induction, as a source of edits."""

from dataclasses import replace

from ape.core.errors import NoProposal
from ape.core.events import Event
from ape.edits.edit import Revision
from ape.edits.editor import Editor
from ape.optimize.moves.base import Move
from ape.optimize.problem import Problem
from ape.optimize.trials import AHEAD, WELL_AHEAD
from ape.propose.base import Round

_LATER_INDUCTIONS, _SHORT_WORDS, _SHORT_SENTENCES = 8, 60, 3
_INDUCED = "induced from the examples"


def is_short(editor: Editor) -> bool:
    """Such a prompt may not say what the task is, so an induced instruction can tell it more."""
    is_brief = len(editor.own.instruction.split()) <= _SHORT_WORDS
    return is_brief and len(editor.outline.places) <= _SHORT_SENTENCES


def can_induce(problem: Problem) -> bool:
    """Only the data's own inputs and written answers show what an instruction has to say."""
    return problem.task.has_answers and not problem.task.calls_tools and not problem.baseline.named


class Induce(Move):
    def run(self, name: str) -> bool:
        """An instruction from the examples alone, added or in a short prompt's place."""
        search, state, induction = self._search, self._state, self._method.induction
        number, short = state.rounds_of(induction.title) - 1, is_short(self._editor)
        wanted = min(
            induction.wanted, induction.wanted if short and not number else _LATER_INDUCTIONS
        )
        price = self._method.writer.cost or search.spending.proposal
        fit = search.spending.entrants(
            [search.leader], wanted, state.size, search.race_options, defended=True, proposal=price
        )
        round = Round(name, number, max(fit, 1), state.selection, [], search.leader, state.origins)
        try:
            proposals = induction.propose(round)
        except NoProposal as error:  # The other rounds may still gain.
            self._method.writer.on_event(Event("note", str(error)))
            return False
        outline, total = self._editor.outline, len(self._table.examples)
        pool = tuple(range(total - len(search.problem.splits.pool), total))
        places, origins = (
            [*filter(outline.is_one_statement, outline.places)] * short,
            dict[Revision, str](),
        )
        for at, (prompt, origin) in enumerate(proposals):
            added = replace(self._writer.addition(prompt.instruction, _INDUCED), shown=pool)
            forms = [added]
            if places:  # Every other one tries a sentence's place first.
                place = places[at // 2 % len(places)]
                forms.insert(1 - at % 2, replace(added, kind="replace", place=place))
            for edit in [e for e in forms if self._writer.is_sound(e) and self._trials.is_new(e)][
                :1
            ]:
                origins[edit,] = origin
        if not origins:
            return False
        (edit,) = self._trials.choose(name, list(origins), list(origins.values()))
        added, origin = (
            replace(self._writer.addition(edit.text, _INDUCED), shown=pool),
            origins[edit,],
        )
        bar = AHEAD if short else WELL_AHEAD
        gained = self._writer.is_sound(added) and self._trials.challenge(
            name, (added,), origin, bar
        )
        if edit == added:
            return bool(gained)
        change = replace(edit, kind="remove", text="") if gained else edit
        return bool(self._trials.challenge(name, (change,), origin, bar) or gained)
