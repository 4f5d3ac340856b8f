"""What the rounds share: the leader's mistakes, and tests of one edit."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ape.core.prompts import Prompt
from ape.core.seeds import derive_rng
from ape.edits.edit import Edit
from ape.optimize.blame import View, view_of
from ape.optimize.loop import Search
from ape.optimize.trials import Trials
from ape.programs.task import Task
from ape.propose.edits import EditWriter
from ape.propose.grouping import Group, group_mistakes
from ape.propose.reflection import Mistake, whole_mistakes
from ape.table import Effect, ScoreTable

MOST_COMPARED = 400
_PLACEBO = "Thank you."


class Move(ABC):
    def __init__(self, search: Search, trials: Trials) -> None:
        self._search, self._editor, self._trials = search, trials.editor, trials
        self._state, self._method = search.state, search.method
        self._writer = EditWriter(search.method.writer, trials.editor)
        self._views: dict[tuple[Prompt, int], View] = {}

    @property
    def _view(self) -> View:
        table, leader = self._state.selection, self._search.leader
        if (key := (leader, len(table.rows[leader]))) not in self._views:
            self._views = {
                key: view_of(table, leader, self._editor.name, self._search.problem.task)
            }
        return self._views[key]

    @property
    def _table(self) -> ScoreTable[Prompt]:
        return self._view.table

    @property
    def _task(self) -> Task:
        return self._view.task

    @abstractmethod
    def run(self, name: str) -> bool:
        """Play a round, and say whether it gained."""

    def _test_change(self, name: str, edit: Edit) -> bool:
        is_free = all(edit.place != e.place for e in self._trials.leader if e.alters_users_text)
        is_free &= self._editor.outline.is_one_statement(edit.place)
        return is_free and bool(self._trials.challenge(name, (edit,), "edit", 0))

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
        wrong = derive_rng(self._task.seed).sample(wrong, min(len(wrong), MOST_COMPARED))
        [effect] = self._screen(name, [placebo], wrong)
        flukes = {at for at, score in zip(effect.positions, effect.ours, strict=True) if score >= 1}
        return [at for at in wrong if at not in flukes]

    def _mistakes(self, positions: Sequence[int], group: Group | None = None) -> list[Mistake]:
        leader, table = self._search.leader, self._table
        sees_only_inputs = group and group.remedy and self._method.writer.one_sentence
        if sees_only_inputs or self._view.is_derived:
            return [(table.examples[at], table.rows[leader][at]) for at in positions]
        return whole_mistakes(table, self._search.problem.tester, leader, positions)

    def _screen(self, name: str, edits: Sequence[Edit], positions: Sequence[int]) -> list[Effect]:
        return self._trials.screen(name, [(edit,) for edit in edits], positions)
