"""Finding a sentence of the user's that causes mistakes."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ape.core.seeds import derive_rng
from ape.edits.edit import Edit
from ape.edits.outline import Place
from ape.optimize.moves.base import Move
from ape.propose.cleaning import content_words
from ape.propose.edit_wordings import MEND
from ape.propose.grouping import Group

_PROBE, _FEWEST_TO_BLAME, _PARTS, _REWORDINGS = 8, 10, 4, 2


class Mend(Move):
    def run(self, name: str) -> bool:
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
                for edit in self._writer.reword(name, MEND, [place] * _REWORDINGS, mistakes)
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
        suspects = list(filter(outline.is_one_statement, suspects))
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
