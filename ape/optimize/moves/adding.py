"""A line for each kind of mistake."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from ape.core.retrieval import Index
from ape.core.seeds import derive_rng
from ape.edits.edit import Edit
from ape.optimize.moves.base import MOST_COMPARED, Move
from ape.optimize.trials import JUST_AHEAD
from ape.propose.grouping import OTHER, Group, label_given
from ape.table import Effect

USUAL_EDITS, LINES_A_GROUP, MOST_HELD_BACK, GUARDS = 24, 3, 12, 12
_LEAST_MENDED = 2
"""One example can change by luck."""
_FINALISTS, _SINGLE_TESTS, _SPOKEN_OF, _MOST_OF_A_KIND = 2, 3, 4, 3


class AddRules(Move):
    def run(self, name: str) -> bool:
        """A line for each kind of mistake. Those that mend their kind are tested together."""
        options = self._method.reflection.options
        wanted = options.candidates or USUAL_EDITS
        each = min(LINES_A_GROUP, wanted)
        spare = self._search.spending.rollouts_left() - self._state.size
        fit = spare / ((each + 2) * MOST_HELD_BACK + GUARDS) * 0.6
        groups = self._promising_groups(name)[: int(max(min(wanted / each, fit), 1))]
        shown = [g.positions[: max(min(options.mistakes, len(g.kin) // 3), 1)] for g in groups]
        self._trials.log.shown += (at for positions in shown for at in positions)
        asked = {n: (group, self._mistakes(shown[n], group)) for n, group in enumerate(groups)}
        written = self._writer.for_groups(
            name,
            {n: one for n, one in asked.items() if one[1]},
            each,
            self._trials.leader,
            self._trials.rejected_lines(),
        )
        passed: list[Edit] = []
        for number, group in enumerate(groups):
            fresh = []
            for edit in (edit for own, edit in written if own == number):
                if self._trials.is_new(edit):
                    self._trials.note_tried([edit])
                    fresh.append(replace(edit, shown=tuple(shown[number]), label=group.label))
            passed += self._best_of(name, fresh, group) if fresh else []
        gained = self._test_additions(name, [edit for edit in passed if edit.kind == "add"])
        for edit in [edit for edit in passed if edit.alters_users_text][:_FINALISTS]:
            gained |= self._test_change(name, edit)
        return gained

    def _promising_groups(self, name: str) -> list[Group]:
        """Common kinds first, but each in turn, and inputs that were shown before last."""
        shown, turns = Counter(self._trials.log.shown), Counter[str]()

        def promise(group: Group) -> tuple[bool, float]:
            turns[group.name] += 1
            stale = fmean(shown[at] for at in group.positions[:4])
            return group.name != OTHER, len(group.kin) / turns[group.name] / (1 + 4 * stale)

        kinds = defaultdict[str, list[Group]](list)
        ranked = sorted(self._groups(name), key=promise, reverse=True)
        for group in ranked:
            kinds[group.name].append(group)
        # Lines for one kind mostly say the same, so a task with few kinds has small rounds.
        return [group for group in ranked if group in kinds[group.name][:_MOST_OF_A_KIND]]

    def _best_of(self, name: str, edits: Sequence[Edit], group: Group) -> list[Edit]:
        """The edit that does most for a group's other mistakes, and any that mend yet others."""
        held = self._held_back(name, edits, group)
        effects = self._screen_in_halves(name, edits, held)
        best = max(effects, key=lambda edit: effects[edit].net)
        if best.kind == "add" and 4 * len(effects[best].fixed) <= 3 * len(held):
            variants = self._screen_in_halves(name, self._writer.variants(best), held, 1)
            for variant, effect in variants.items():
                # A worse place has to be worth it.
                if effect.net - effects[best].net >= _LEAST_MENDED * (variant.place != best.place):
                    effects[variant] = effect
        mending, mended = list[Edit](), set[int]()
        for edit in sorted(effects, key=lambda edit: -effects[edit].net):
            fixed = set(effects[edit].fixed)
            if len(fixed if len(mending) < _FINALISTS else fixed - mended) >= _LEAST_MENDED:
                mending.append(edit)
                mended |= fixed
        scope = (*held, *self._guards(name, group)) if mending else ()
        effects = dict(zip(mending, self._screen(name, mending, scope), strict=True))
        chosen, mended = list[Edit](), set[int]()
        for edit in sorted(mending, key=lambda edit: (-effects[edit].net, len(edit.text))):
            effect = effects[edit]
            news = len(set(effect.fixed) - mended) - len(effect.broke)
            is_needed = news >= max(_LEAST_MENDED, len(effect.fixed) / 2 * bool(chosen))
            if is_needed and effect.net > 0 and self._trials.keeps_required(name, [edit]):
                chosen.append(replace(edit, scope=scope, is_for_a_group=True))
                mended.update(effect.fixed)
        return chosen

    def _screen_in_halves(
        self, name: str, edits: Sequence[Edit], held: Sequence[int], most: int | None = None
    ) -> dict[Edit, Effect]:
        """Only those that mend any of the first half, up to `most`, meet the second."""
        effects = dict(
            zip(edits, self._screen(name, edits, held[: MOST_HELD_BACK // 2]), strict=True)
        )
        alive = sorted((e for e in edits if effects[e].fixed), key=lambda e: -effects[e].net)[:most]
        return effects | dict(zip(alive, self._screen(name, alive, held), strict=True))

    def _held_back(self, name: str, edits: Sequence[Edit], group: Group) -> list[int]:
        """The mistakes that the proposer did not see: first those that its lines speak of."""
        is_apt = all(group.label in edit.text for edit in edits)  # Or it speaks of other labels.
        others = [
            at
            for at in (group.kin if is_apt else self._firm_mistakes(name))
            if at not in edits[0].shown
        ]
        index = Index([self._table.examples[at].input for at in others])
        spoken_of = zip(*(index.nearest(edit.text, _SPOKEN_OF) for edit in edits), strict=True)
        held = [*(others[at] for row in spoken_of for at in row), *group.positions, *group.kin]
        return [at for at in dict.fromkeys(held) if at in others][:MOST_HELD_BACK]

    def _guards(self, name: str, group: Group) -> list[int]:
        """Right answers that a line for the group might break: those like its inputs."""
        row, examples = self._table.rows[self._search.leader], self._table.examples
        right = [at for at in self._in_use() if at in row and row[at].score >= 1]
        right = [at for at in right if not group.label or examples[at].output != group.label]
        right = derive_rng(self._task.seed, name).sample(right, min(len(right), MOST_COMPARED))
        query = " ".join(examples[at].input[:400] for at in group.positions[:4])
        return [
            right[at] for at in Index([examples[at].input for at in right]).nearest(query, GUARDS)
        ]

    def _test_additions(self, name: str, edits: Sequence[Edit]) -> bool:
        if not edits:
            return False
        if effect := self._trials.challenge(name, tuple(edits), "edit", JUST_AHEAD):
            self._share_out(edits, effect)
            return True
        alone = edits[:_SINGLE_TESTS] if len(edits) > 1 else []
        return (
            sum(bool(self._trials.challenge(name, (edit,), "edit", JUST_AHEAD)) for edit in alone)
            > 0
        )

    def _share_out(self, edits: Sequence[Edit], effect: Effect) -> None:
        """Each example that the lines broke together joins the scope of the likeliest culprit."""
        row, examples = self._table.rows[self._search.leader], self._table.examples
        index = Index([" ".join(examples[at].input[:400] for at in edit.shown) for edit in edits])
        broken = defaultdict(list)
        for at in effect.broke:
            given = label_given(row[at], self._task) if self._task.labels and at in row else ""
            near = (edits[n] for n in index.nearest(examples[at].input, len(edits)))
            broken[next((edit for edit in near if edit.label == given), None)].append(at)
        self._trials.widen({edit: broken[edit][:GUARDS] for edit in edits})
