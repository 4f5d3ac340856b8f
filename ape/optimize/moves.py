"""The kinds of round that edit a user's prompt. Each says whether it gained."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from ape.core.retrieval import Index
from ape.core.seeds import derive_rng
from ape.edits.edit import Edit, Revision
from ape.edits.editor import Editor
from ape.edits.outline import Place
from ape.optimize.loop import Search
from ape.optimize.trials import AHEAD, JUST_AHEAD, WELL_AHEAD, Trials
from ape.propose.base import Round
from ape.propose.call_edits import demo_edits
from ape.propose.cleaning import content_words
from ape.propose.edit_wordings import MEND
from ape.propose.edits import EditWriter, json_fields
from ape.propose.grouping import OTHER, Group, group_mistakes, label_given
from ape.propose.reflection import Mistake, whole_mistakes
from ape.table import Effect

USUAL_EDITS, LINES_A_GROUP, MOST_HELD_BACK, GUARDS = 24, 3, 12, 12
_LEAST_MENDED = 2
"""One example can change by luck."""
_FINALISTS, _SINGLE_TESTS = 2, 3
_PROBE, _FEWEST_TO_BLAME, _PARTS = 8, 10, 4
_MOST_DESCRIBED, _LATER_INDUCTIONS, _MOST_COMPARED = 30, 8, 400
_SHORT_WORDS, _SHORT_SENTENCES = 60, 3
_PLACEBO, _INDUCED = "Thank you.", "induced from the examples"


def is_short(editor: Editor) -> bool:
    """Such a prompt may not say what the task is, so an induced instruction can tell it more."""
    is_brief = len(editor.own.instruction.split()) <= _SHORT_WORDS
    return is_brief and len(editor.outline.places) <= _SHORT_SENTENCES


class Moves:
    def __init__(self, search: Search, editor: Editor, trials: Trials) -> None:
        self._search, self._editor, self._trials = search, editor, trials
        self._state, self._method, self._task = search.state, search.method, search.problem.task
        self._writer, self._table = EditWriter(search.method.writer, editor), search.state.selection

    def add_rules(self, name: str) -> bool:
        """A line for each kind of mistake. Those that mend their kind are tested together."""
        options = self._method.reflection.options
        wanted = options.candidates or USUAL_EDITS
        each = min(LINES_A_GROUP, wanted)
        spare = self._search.spending.rollouts_left() - self._state.size
        fit = spare / ((each + 2) * MOST_HELD_BACK + GUARDS) * 0.6
        groups = self._promising_groups(name)[: int(max(min(wanted / each, fit), 1))]
        shown = [g.positions[: max(min(options.mistakes, len(g.kin) // 3), 1)] for g in groups]
        self._state.edits.shown += (at for positions in shown for at in positions)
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
        shown, turns = Counter(self._state.edits.shown), Counter[str]()

        def promise(group: Group) -> tuple[bool, float]:
            turns[group.name] += 1
            stale = fmean(shown[at] for at in group.positions[:4])
            return group.name != OTHER, len(group.kin) / turns[group.name] / (1 + 4 * stale)

        return sorted(self._groups(name), key=promise, reverse=True)

    def _best_of(self, name: str, edits: Sequence[Edit], group: Group) -> list[Edit]:
        """The edit that does most for a group's other mistakes, and any that mend yet others."""
        held = self._held_back(name, edits, group)
        effects = dict(zip(edits, self._screen(name, edits, held), strict=True))
        best = max(effects, key=lambda edit: effects[edit].net)
        if best.kind == "add" and 4 * len(effects[best].fixed) <= 3 * len(held):
            variants = self._writer.variants(best)
            for variant, effect in zip(variants, self._screen(name, variants, held), strict=True):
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
                chosen.append(replace(edit, scope=scope))
                mended.update(effect.fixed)
        return chosen

    def _held_back(self, name: str, edits: Sequence[Edit], group: Group) -> list[int]:
        """The mistakes that the proposer did not see: first those that its lines speak of."""
        is_apt = all(group.label in edit.text for edit in edits)  # Or it speaks of other labels.
        others = [
            at
            for at in (group.kin if is_apt else self._firm_mistakes(name))
            if at not in edits[0].shown
        ]
        index = Index([self._table.examples[at].input for at in others])
        spoken_of = zip(*(index.nearest(edit.text, _PARTS) for edit in edits), strict=True)
        held = [*(others[at] for row in spoken_of for at in row), *group.positions, *group.kin]
        return [at for at in dict.fromkeys(held) if at in others][:MOST_HELD_BACK]

    def _guards(self, name: str, group: Group) -> list[int]:
        """Right answers that a line for the group might break: those like its inputs."""
        row, examples = self._table.rows[self._search.leader], self._table.examples
        right = [at for at in self._in_use() if at in row and row[at].score >= 1]
        right = [at for at in right if not group.label or examples[at].output != group.label]
        right = derive_rng(self._task.seed, name).sample(right, min(len(right), _MOST_COMPARED))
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
            given = label_given(row[at], self._task) if self._task.labels else ""
            near = (edits[n] for n in index.nearest(examples[at].input, len(edits)))
            broken[next((edit for edit in near if edit.label == given), None)].append(at)
        self._trials.widen({edit: broken[edit][:GUARDS] for edit in edits})

    def _test_change(self, name: str, edit: Edit) -> bool:
        is_free = all(edit.place != e.place for e in self._trials.leader if e.alters_users_text)
        return is_free and bool(self._trials.challenge(name, (edit,), "edit", 0))

    def mend_a_line(self, name: str) -> bool:
        """Look for a sentence of the user's that causes many mistakes, by leaving sentences out."""
        rng, wrong = derive_rng(self._task.seed, name), self._firm_mistakes(name)
        everything = Group("mistakes of several kinds", rng.sample(wrong, len(wrong)), wrong)
        kinds = {group.name: group for group in reversed(self._groups(name))}
        for group in (*sorted(kinds.values(), key=lambda g: -len(g.kin))[:2], everything):
            probe = group.positions[: min(_PROBE, len(group.kin) // 2)]
            if len(group.kin) < _FEWEST_TO_BLAME or not (place := self._blame(name, probe)):
                continue
            removal = Edit("remove", group.reason, place, shown=tuple(probe), label=group.label)
            mistakes = self._mistakes(probe[: self._method.reflection.options.mistakes])
            old = content_words(self._editor.outline.sentence(place))
            # A rewording that mends as much keeps more of what the user meant.
            rivals = [
                replace(removal, kind="replace", text=edit.text)
                for edit in self._writer.reword(name, MEND, [place] * _FINALISTS, mistakes)
                if 2 * len(old & content_words(edit.text)) >= len(old)
            ]
            rivals = [*filter(self._trials.is_new, rivals), removal]
            nets = [effect.net for effect in self._screen(name, rivals, probe)]
            if self._test_change(name, rivals[nets.index(max(nets))]):
                return True
        return False

    def _blame(self, name: str, probe: Sequence[int]) -> Place | None:
        outline, row = self._editor.outline, self._table.rows[self._search.leader]
        suspects = [p for p in outline.removable if self._trials.is_new(Edit("remove", "", p))]
        about = " ".join(
            f"{self._table.examples[at].input[:200]} {row[at].output[:40]}" for at in probe
        )
        alike = [[place] for place in self._writer.alike(about, 2) if place in suspects]
        while suspects:
            size = math.ceil(len(suspects) / _PARTS)
            parts = [
                *alike * (size > 1),
                *(suspects[at : at + size] for at in range(0, len(suspects), size)),
            ]
            removals = [tuple(Edit("remove", "", place) for place in part) for part in parts]
            mended = [len(effect.fixed) for effect in self._trials.screen(name, removals, probe)]
            if 8 * max(mended) < 3 * len(probe):
                break
            suspects, alike = parts[mended.index(max(mended))], []
            if len(suspects) == 1:
                return suspects[0]
        return None

    def induce(self, name: str) -> bool:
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
        round = Round(name, number, max(fit, 1), self._table, [], search.leader, state.origins)
        total = len(self._table.examples)
        pool = tuple(range(total - len(search.problem.splits.pool), total))
        places, origins = self._editor.outline.places * short, dict[Revision, str]()
        for at, (prompt, origin) in enumerate(induction.propose(round)):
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

    def describe(self, name: str) -> bool:
        """Say what the labels or fields stand for. Of many labels, the most often mistaken."""
        examples, row = self._table.examples, self._table.rows[self._search.leader]
        spare = self._spare_examples(name)
        subjects, title = json_fields(examples, spare[:_MOST_COMPARED]), "fields"
        if self._task.labels:
            missed = [examples[at].output for at, rollout in row.items() if rollout.score < 1]
            labels = sorted(self._task.labels, key=lambda label: -missed.count(label))
            subjects, title = {label: [] for label in labels}, "labels"
            for at in spare:
                subjects.get(examples[at].output, []).append(at)
        known = [subject for subject, positions in subjects.items() if positions][:_MOST_DESCRIBED]
        edit = (
            self._writer.describe(name, {s: subjects[s] for s in known}, title) if known else None
        )
        return bool(edit and self._trials.challenge(name, (edit,), "descriptions", WELL_AHEAD))

    def add_demos(self, name: str) -> bool:
        rng, row = derive_rng(self._task.seed, name), self._table.rows[self._search.leader]
        demos, spare = self._method.demos, self._spare_examples(name)
        wrong = [at for at in self._in_use() if at in row and row[at].score < 1]
        wrong = [at for at in wrong if at >= self._search.problem.must_pass]
        wrong = rng.sample(wrong, min(len(wrong) // 3, 2 * demos.most))  # The others judge.
        sets = [(e,) for e in demo_edits(self._editor, spare, wrong, demos.most, demos.wanted, rng)]
        dearest = max(
            (self._editor.prompt(self._trials.with_edits(one)) for one in sets),
            key=lambda p: len(p.demos),
            default=None,
        )
        if dearest is None:
            return False
        search = self._search
        fit = search.spending.entrants(
            [dearest], len(sets), self._state.size // 2, search.race_options, defended=False
        )
        sets = sets[: max(fit, 1)]
        best = self._trials.choose(name, sets, ["demos"] * len(sets))
        return bool(self._trials.challenge(name, best, "demos", WELL_AHEAD))

    def _spare_examples(self, name: str) -> list[int]:
        """To show: all that are not in use, and more if those are under a quarter."""
        rng, total, size = (
            derive_rng(self._task.seed, name, "spare"),
            len(self._table.examples),
            self._state.size,
        )
        used = range(self._search.problem.must_pass, size)
        borrowed = rng.sample(used, max(min(total // 4 - (total - size), len(used)), 0))
        return [*rng.sample(range(size, total), total - size), *borrowed]

    def _in_use(self) -> list[int]:
        return self._search.unseen([self._search.leader])

    def _groups(self, name: str) -> list[Group]:
        rng = derive_rng(self._task.seed, name, "groups")
        wrong = self._firm_mistakes(name)
        return group_mistakes(self._table, self._search.leader, wrong, self._task, rng)

    def _firm_mistakes(self, name: str) -> list[int]:
        """Some mistakes go with any change of wording. They suggest no edit, and judge none."""
        row, placebo = self._table.rows[self._search.leader], self._writer.addition(_PLACEBO, "")
        wrong = [at for at in self._in_use() if at in row and row[at].score < 1]
        wrong = derive_rng(self._task.seed).sample(wrong, min(len(wrong), _MOST_COMPARED))
        [effect] = self._screen(name, [placebo], wrong)
        flukes = {at for at, score in zip(effect.positions, effect.ours, strict=True) if score >= 1}
        return [at for at in wrong if at not in flukes]

    def _mistakes(self, positions: Sequence[int], group: Group | None = None) -> list[Mistake]:
        leader, table = self._search.leader, self._table
        if group and group.remedy and self._method.writer.one_sentence:  # It sees only the inputs.
            return [(table.examples[at], table.rows[leader][at]) for at in positions]
        return whole_mistakes(table, self._search.problem.tester, leader, positions)

    def _screen(self, name: str, edits: Sequence[Edit], positions: Sequence[int]) -> list[Effect]:
        return self._trials.screen(name, [(edit,) for edit in edits], positions)
