"""What the rounds share: the leader's mistakes, and tests of one edit."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ape.core.seeds import derive_rng
from ape.edits.edit import Edit
from ape.edits.editor import Editor
from ape.optimize.loop import Search
from ape.optimize.trials import Trials
from ape.propose.edits import EditWriter
from ape.propose.grouping import Group, group_mistakes
from ape.propose.reflection import Mistake, whole_mistakes
from ape.table import Effect

MOST_COMPARED = 400
_PLACEBO = "Thank you."


class Move(ABC):
    def __init__(self, search: Search, editor: Editor, trials: Trials) -> None:
        self._search, self._editor, self._trials = search, editor, trials
        self._state, self._method, self._task = search.state, search.method, search.problem.task
        self._writer, self._table = EditWriter(search.method.writer, editor), search.state.selection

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
        if group and group.remedy and self._method.writer.one_sentence:  # It sees only the inputs.
            return [(table.examples[at], table.rows[leader][at]) for at in positions]
        return whole_mistakes(table, self._search.problem.tester, leader, positions)

    def _screen(self, name: str, edits: Sequence[Edit], positions: Sequence[int]) -> list[Effect]:
        return self._trials.screen(name, [(edit,) for edit in edits], positions)
