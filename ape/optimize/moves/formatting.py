"""A line that states the form of the reply, and a begun reply."""

from ape.optimize.moves.base import Move
from ape.optimize.trials import WELL_AHEAD
from ape.propose.call_edits import format_edits

FORMAT_EXAMPLES = 24
_OBVIOUS = 2.6
"""In standard errors. A format that far ahead spares the user's own call the other examples."""


class FixFormat(Move):
    def run(self, name: str) -> bool:
        search, trials = self._search, self._trials
        sample = range(search.problem.must_pass, self._state.size)[:FORMAT_EXAMPLES]
        search.stage(name, [search.leader], sample)
        row, examples = self._table.rows[search.leader], self._table.examples
        if all(rollout.score >= 1 for rollout in row.values()):
            return False
        known = [examples[at] for at in row] if self._view.is_derived else examples
        rivals = format_edits(self._editor, self._task, known)
        effects = trials.screen(name, rivals, sample)
        if not effects or (best := max(effects, key=lambda effect: effect.net)).net <= 0:
            return False
        edits = rivals[effects.index(best)]
        is_obvious = search.problem.objective.is_mean and best.is_ahead(_OBVIOUS)
        if is_obvious and trials.keeps_required(name, edits):
            self._state.origins[trials.prompt(edits)] = "format"
            trials.accept(edits, best)
            return True
        return bool(trials.challenge(name, edits, "format", WELL_AHEAD))
