"""Edits made from the examples themselves: descriptions and demos."""

from collections import Counter

from ape.core.seeds import derive_rng
from ape.optimize.moves.base import MOST_COMPARED, Move
from ape.optimize.trials import WELL_AHEAD
from ape.propose.call_edits import demo_edits, json_fields

_MOST_DESCRIBED = 30
_RUN_AT_ONCE, _MOST_RUN = 32, 192
"""Of the spare examples, where only a run shows a prompt's input or a good output."""


class _Showing(Move):
    def _spare_examples(self, name: str) -> list[int]:
        """To show: all that are not in use, and more if those are under a quarter."""
        rng, total, size = (
            derive_rng(self._task.seed, name, "spare"),
            len(self._table.examples),
            self._state.size,
        )
        used = range(self._search.problem.must_pass, size)
        borrowed = rng.sample(used, max(min(total // 4 - (total - size), len(used)), 0))
        spare = [*rng.sample(range(size, total), total - size), *borrowed]
        return self._solved(name, spare) if self._view.is_derived else spare

    def _can_show(self, at: int) -> bool:
        is_run = at in self._table.rows[self._search.leader]
        return is_run and bool(self._table.examples[at].output) and at not in self._view.doubtful

    def _solved(self, name: str, spare: list[int]) -> list[int]:
        """Run on until the successes vary enough. A weak program's first few all look alike."""
        search, most = self._search, self._method.demos.most
        size, step = 0, max(_RUN_AT_ONCE, 2 * most)
        while True:
            size += step
            search.stage(name, [search.leader], spare[:size])
            solved = list(filter(self._can_show, spare[:size]))
            seen = Counter(self._table.examples[at].output for at in solved)
            # While some output has come only once, others are likely yet to come.
            is_enough = len(seen) >= most or (len(solved) >= 2 * most and min(seen.values()) > 1)
            can_pay = search.spending.rollouts_left() > step + 2 * self._state.size
            if is_enough or not can_pay or size >= min(len(spare), _MOST_RUN):
                return solved


class Describe(_Showing):
    def run(self, name: str) -> bool:
        """Say what the labels or fields stand for. Of many labels, the most often mistaken."""
        spare = self._spare_examples(name)
        examples, row = self._table.examples, self._table.rows[self._search.leader]
        subjects, title = json_fields(examples, spare[:MOST_COMPARED]), "fields"
        if self._task.labels:
            missed = [examples[at].output for at, rollout in row.items() if rollout.score < 1]
            labels = sorted(self._task.labels, key=lambda label: -missed.count(label))
            subjects, title = {label: [] for label in labels}, "labels"
            for at in spare:
                subjects.get(examples[at].output, []).append(at)
        known = [subject for subject, positions in subjects.items() if positions][:_MOST_DESCRIBED]
        edit = (
            self._writer.describe(name, examples, {s: subjects[s] for s in known}, title)
            if known
            else None
        )
        return bool(edit and self._trials.challenge(name, (edit,), "descriptions", WELL_AHEAD))


class AddDemos(_Showing):
    def run(self, name: str) -> bool:
        demos, spare = self._method.demos, self._spare_examples(name)
        rng, row = derive_rng(self._task.seed, name), self._table.rows[self._search.leader]
        examples = self._table.examples
        wrong = [at for at in self._in_use() if at in row and row[at].score < 1]
        wrong = [at for at in wrong if at >= self._search.problem.must_pass and self._can_show(at)]
        wrong = rng.sample(wrong, min(len(wrong) // 3, 2 * demos.most))  # The others judge.
        most = demos.most_for(self._task.labels)
        edits = demo_edits(self._editor, examples, spare, wrong, most, demos.wanted, rng)
        sets = [(edit,) for edit in edits]
        dearest = max(
            (self._trials.prompt(self._trials.with_edits(one)) for one in sets),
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
