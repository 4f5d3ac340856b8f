"""The search for the cheapest prompt that is as good as the user's."""

import math
from collections.abc import Callable, Sequence

from ape.core.prompts import Prompt
from ape.core.seeds import derive_rng
from ape.core.statistics import Z95
from ape.edits.edit import Edit, Revision
from ape.edits.editor import Editor
from ape.edits.outline import Place
from ape.optimize.editing import EditSearch, Turn
from ape.optimize.state import Evidence
from ape.optimize.trials import Trials
from ape.propose.cuts import emptied_headings, examples_and_repeats, other_sentences, tighter
from ape.propose.edits import EditWriter
from ape.results.findings import Ending

_LOSS_IN_TRAINING = 0.25
"""Of the margin. The rest is for the held-out interval."""
_MOST_CHECKS, _FIRST_STEP, _PROBE = 10, 32, 12


class Shortening(EditSearch):
    """Cuts are tried all at once. The examples that this breaks then show which ones to undo."""

    trials: Trials
    """Of the prompt whose turn it is."""

    def _first_round(self) -> None:
        self._start_from_the_users_prompt()
        self._score_leader()

    def _later_rounds(self) -> Ending:
        size = self.spending.first_selection() + self.problem.must_pass
        size = min(size, len(self.problem.splits.selection))
        if size > self.state.size:  # Under a larger cap, cuts that passed on few run again.
            self.state.size = size
            for trials in self.all_trials:
                trials.lead([])
        for trials in self.all_trials:
            self.trials = trials
            self._shorten(trials.editor)
        return "rounds_done"

    def _shorten(self, editor: Editor) -> None:
        outline, writer = editor.outline, EditWriter(self.method.writer, editor)
        rounds: dict[str, Callable[[str, set[Place]], list[Edit]]] = {
            "Examples and repeats": lambda name, cut: examples_and_repeats(outline),
            "Wording": lambda name, cut: tighter(name, outline, writer, cut),
            "Rules": lambda name, cut: other_sentences(outline),
        }
        for title, propose in rounds.items():
            self._save()
            name = self._begin_round(Turn(title, editor.name).title)
            cut = {edit.place for edit in self.trials.leader if edit.kind == "remove"}
            self._make_harmless(
                name, [edit for edit in propose(name, cut) if edit.place not in cut]
            )

    def _make_harmless(self, name: str, cuts: Sequence[Edit]) -> None:
        rng, pending, most = derive_rng(self.problem.task.seed, name), list(cuts), len(cuts)
        for _ in range(_MOST_CHECKS):
            batch, rest = pending[:most], pending[most:]
            if not batch:
                return
            broken = self._check(name, batch, rng.sample(range(self.state.size), self.state.size))
            if broken is None:
                pending = rest
                continue
            # An example that any change at all breaks says nothing about a particular cut.
            control = self._lost(name, [rng.choice(batch)], broken[: 2 * _PROBE])
            probe = [at for at in broken[: 2 * _PROBE] if at not in control][:_PROBE]
            harmless = self._harmless(name, [], batch, probe) if len(batch) > 1 else []
            most = math.ceil(most / 2) if len(harmless) == len(batch) else most
            pending = [*harmless, *rest]

    def _harmless(
        self, name: str, made: Sequence[Edit], cuts: Sequence[Edit], probe: Sequence[int]
    ) -> list[Edit]:
        """Those of the cuts that, on top of `made`, leave the probe right."""
        if len(self._lost(name, [*made, *cuts], probe)) <= math.ceil(len(probe) / 6) * (
            len(probe) > 2
        ):
            return list(cuts)
        if len(cuts) == 1:
            return []
        half = len(cuts) // 2
        first = self._harmless(name, made, cuts[:half], probe)
        return first + self._harmless(name, [*made, *first], cuts[half:], probe)

    def _lost(self, name: str, cuts: Sequence[Edit], probe: Sequence[int]) -> tuple[int, ...]:
        prompt = self._prompt(cuts)
        self.stage(name, [prompt], probe)
        return self.state.selection.effect(prompt, self.problem.baseline, probe).broke

    def _check(self, name: str, cuts: Sequence[Edit], order: list[int]) -> list[int] | None:
        """Make the cuts if the prompt stays as good as the user's. If not, give what they break."""
        prompt, own, margin = self._prompt(cuts), self.problem.baseline, self.problem.margin or 0
        self.state.origins.setdefault(prompt, "shorten")
        if not self.trials.stays_right(name, prompt):
            return list(self._lost(name, cuts, range(self.problem.must_pass)))
        size, allowed = _FIRST_STEP, -margin * _LOSS_IN_TRAINING
        while True:
            self.stage(name, [prompt, own], order[:size], recorded=size >= len(order))
            effect = self.state.selection.effect(prompt, own, order[:size], is_sample=True)
            gain, _, high = effect.gain(Z95)
            if high < allowed or (size >= len(order) and (gain < allowed or not effect.positions)):
                return list(effect.broke)
            if size >= len(order):
                checked = Evidence(len(effect.positions))
                self.trials.lead([(edit, checked) for edit in self._revision(cuts)])
                return None
            size *= 2

    def _revision(self, cuts: Sequence[Edit]) -> Revision:
        """A sentence that goes takes its tighter wording along."""
        edits = {edit.place: edit for edit in (*self.trials.leader, *cuts)}
        edits |= {edit.place: edit for edit in emptied_headings(self.trials.editor.outline, edits)}
        return tuple(edits[place] for place in sorted(edits))

    def _prompt(self, cuts: Sequence[Edit]) -> Prompt:
        return self.trials.prompt(self._revision(cuts))
