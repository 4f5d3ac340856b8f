"""Whether an edit earns its place: tests on examples that did not suggest it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import NormalDist

from ape.core.errors import RunError
from ape.core.prompts import Prompt
from ape.core.seeds import derive_rng
from ape.core.statistics import Z95
from ape.core.text import clip
from ape.edits.edit import Edit, Revision
from ape.edits.editor import Editor
from ape.optimize.loop import OutOfBudget, Search
from ape.optimize.state import Evidence
from ape.propose.cleaning import duplicate_key
from ape.table import Effect

JUST_AHEAD, AHEAD, WELL_AHEAD = 0.0, 1.0, 1.65
"""In standard errors. A line that has mended its own kind of mistake need only do no harm."""
_FALSE_CHANGE = 0.01
"""The chance, over a whole search, that luck alone changes one of the user's sentences."""
_FEWEST_IN_A_STEP, _FEWEST_TO_CHOOSE, _MOST_IN_SCOPE = 16, 48, 32


class Trials:
    """Of one prompt's edits. A program's other prompts stay as the leader has them."""

    def __init__(self, search: Search, editor: Editor) -> None:
        self._search, self.editor, self._state = search, editor, search.state
        self.log = search.state.log(editor.name)
        self._table, self._required = search.state.selection, range(search.problem.must_pass)

    @property
    def leader(self) -> Revision:
        return self.log.revision

    def prompt(self, revision: Revision) -> Prompt:
        return self.editor.candidate(revision, self._search.leader)

    def with_edits(self, edits: Iterable[Edit]) -> Revision:
        """The leader with these too. New demos take the place of its own."""
        new = tuple(edits)
        has_demos = any(edit.kind == "demos" for edit in new)
        return (*(edit for edit in self.leader if not (has_demos and edit.kind == "demos")), *new)

    def is_new(self, edit: Edit) -> bool:
        """It has not been tried, and touches nothing that an earlier edit changed."""
        taken = (one.place for one in self.leader if one.alters_users_text)
        is_taken = edit.alters_users_text and edit.place in taken
        return not is_taken and _key(edit) not in self.log.tried

    def note_tried(self, edits: Iterable[Edit]) -> None:
        self.log.tried |= {_key(edit): edit.text * (edit.kind == "add") for edit in edits}

    def rejected_lines(self) -> list[str]:
        accepted = set(map(_key, self.leader))
        texts = (text for key, text in self.log.tried.items() if key not in accepted)
        return [text for text in texts if text and "\n" not in text]

    def forget_rejected_lines(self) -> None:
        """For when there are more examples: a true line may have had too few to show it."""
        rejected = set(self.rejected_lines())
        self.log.tried = {key: text for key, text in self.log.tried.items() if text not in rejected}

    def screen(
        self, name: str, rivals: Sequence[Revision], positions: Sequence[int]
    ) -> list[Effect]:
        """What each set of edits does to the leader on a few examples."""
        prompts, leader = self._prompts(rivals), self._search.leader
        self._search.stage(name, [leader, *prompts] if prompts else [], positions)
        return [self._table.effect(prompt, leader, positions) for prompt in prompts]

    def choose(self, name: str, rivals: Sequence[Revision], origins: Sequence[str]) -> Revision:
        """The best of these sets of edits, by a race on a part of the examples."""
        prompts = self._prompts(rivals)
        for prompt, origin in zip(prompts, origins, strict=True):
            self._state.origins.setdefault(prompt, origin)
        order = self._fair_examples(name, [edit for rival in rivals for edit in rival])
        order = order[: max(_FEWEST_TO_CHOOSE, len(order) // 3)]
        if len(rivals) == 1 or not order:
            return rivals[0]
        race = self._search.race(name)
        if "first_examples" not in race.options.model_fields_set and len(rivals) <= 8:
            race.options = race.options.model_copy(
                update={
                    "first_examples": max(_FEWEST_IN_A_STEP, self._table.objective.least_examples)
                }
            )
        winner = race.run(list(dict.fromkeys(prompts)), order)
        if race.cut_short or winner is None:
            raise OutOfBudget
        return rivals[prompts.index(winner)]

    def challenge(self, name: str, edits: Revision, origin: str, z: float) -> Effect | None:
        """Add the edits to the leader if they put it ahead by `z` standard errors.

        The leader's mistakes come first, so the test can end as soon as too few are mended.
        """
        if any(edit.alters_users_text for edit in edits):
            z = self._next_strict_bar()
        [prompt], leader = self._prompts([edits]), self._search.leader
        self._state.origins.setdefault(prompt, origin)
        self.note_tried(edits)
        order, row = self._fair_examples(name, edits), self._table.rows[leader]
        self._search.stage(name, [leader], order)
        order = sorted(self._table.shared([leader], order), key=lambda at: row[at].score)
        if not order or not self.stays_right(name, prompt):
            return None
        size, step = 0, max(_FEWEST_IN_A_STEP, len(order) // 8)
        while size < len(order):
            size = min(size + step, len(order))
            self._search.stage(name, [prompt], order[:size])
            effect = self._table.effect(prompt, leader, order[:size])
            # Under another objective a few mended examples may outweigh many that break.
            is_bounded = self._table.objective.is_mean
            if is_bounded and _is_hopeless(effect, [row[at].score for at in order[size:]], z):
                return None
        if not self._table.effect(prompt, leader, order, is_sample=True).is_ahead(z):
            return None
        self._search.stage(name, [prompt, leader], order, recorded=True)
        self.accept(edits, effect)
        return effect

    def keeps_required(self, name: str, edits: Iterable[Edit]) -> bool:
        return not self._required or self.stays_right(name, self.prompt(self.with_edits(edits)))

    def stays_right(self, name: str, prompt: Prompt) -> bool:
        leader, required = self._search.leader, self._required
        self._search.stage(name, [prompt, leader], required)
        effect = self._table.effect(prompt, leader, required)
        for at in set(required).difference(effect.positions):
            gap = self._table.gaps[prompt].get(at) or self._table.gaps[leader][at]
            raise RunError(
                f"The must_pass example {clip(self._table.examples[at].input, 80)!r} could not be "
                f"checked: {gap.reason.rstrip('.')}. Run the same command again to go on from here."
            )
        return not effect.broke

    def accept(self, edits: Revision, effect: Effect) -> None:
        log, kept = self.log, set(self.with_edits(edits))
        moved = derive_rng(len(log.accepted)).sample(effect.positions, len(effect.positions))
        changed = {*effect.fixed, *effect.broke}
        scope = tuple(at for at in moved if at in changed)[:_MOST_IN_SCOPE]
        new = [(replace(edit, scope=edit.scope or scope), Evidence.of(effect)) for edit in edits]
        self.lead([*(one for one in log.accepted if one[0] in kept), *new])

    def widen(self, more: Mapping[Edit, Sequence[int]]) -> None:
        """Add to the scopes of the newest edits. Each is credited with what changed in its own."""
        log = self.log
        for at, (edit, evidence) in enumerate(log.accepted):
            if edit in more:
                scope = dict.fromkeys([*edit.scope, *more[edit]])
                fixed, broke = (
                    tuple(p for p in ps if p in scope) for ps in (evidence.fixed, evidence.broke)
                )
                log.accepted[at] = (
                    replace(edit, scope=tuple(scope)),
                    Evidence(len(scope), fixed, broke),
                )

    def lead(self, accepted: list[tuple[Edit, Evidence]]) -> None:
        state, origin = self._state, self._state.origins[self._search.leader]
        self.log.accepted = accepted
        state.leader = self.prompt(self.leader)
        state.origins.setdefault(state.leader, origin)

    def _prompts(self, rivals: Iterable[Revision]) -> list[Prompt]:
        return [self.prompt(self.with_edits(rival)) for rival in rivals]

    def _fair_examples(self, name: str, edits: Sequence[Edit]) -> list[int]:
        """In a random order. Required examples are a hand-picked lot, so they measure nothing."""
        shown = {at for edit in edits for at in edit.shown}.union(self._required)
        demos = self._prompts((edit,) for edit in edits if edit.kind == "demos")
        fair = [at for at in self._search.unseen([self._search.leader, *demos]) if at not in shown]
        return derive_rng(self._search.problem.task.seed, name).sample(fair, len(fair))

    def _next_strict_bar(self) -> float:
        """The risks of all tests, however many there are, add up to no more than the whole."""
        self.log.strict_tests += 1
        count = sum(log.strict_tests for log in self._state.edits.values())
        return NormalDist().inv_cdf(1 - _FALSE_CHANGE / (count * (count + 1)))


def _is_hopeless(effect: Effect, ahead: Sequence[float], z: float) -> bool:
    """`ahead` are the leader's scores on the examples that the challenger has yet to answer."""
    count = len(effect.positions) + len(ahead)
    at_best = Effect(range(count), [*effect.ours, *[1.0] * len(ahead)], [*effect.theirs, *ahead])
    losses = [
        1 - ours for ours, theirs in zip(effect.ours, effect.theirs, strict=True) if theirs >= 1
    ]
    # Its rate of breaking right answers, less a standard error, would undo all that it mended.
    least_lost = max(sum(losses) - math.sqrt(sum(losses)), 0) / max(len(losses), 1) * len(ahead)
    return not at_best.is_ahead(z) or at_best.net <= least_lost or effect.gain(Z95)[2] < 0


def _key(edit: Edit) -> str:
    place = f" {edit.place.line}.{edit.place.sentence}" * edit.alters_users_text
    return f"{edit.kind}{place} {duplicate_key(edit.text) * (edit.kind != 'demos')}"
