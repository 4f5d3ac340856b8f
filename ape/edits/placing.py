"""Where in a user's prompt a new line belongs."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ape.core.retrieval import Index
from ape.edits.outline import Line, Outline, Place

RULES = r"rule|guid|instruction|polic|criteri|how to"
FORMAT = r"output|format|repl|respon|answer"
LABELS = r"label|categor|class|intent|field"

_FIRST = Place(-1, 0)


class Placer:
    """New text follows the last line of a section: before the input, and outside kept text."""

    def __init__(self, outline: Outline) -> None:
        sections: dict[tuple[int, int], list[int]] = defaultdict(list)
        past_input = set()
        for number, line in enumerate(outline.lines):
            if line.has_variables:
                past_input.add(line.message)
            elif _can_be_followed(line, outline.lines[number + 1 : number + 2]):
                # A variable in the first lines, such as a name, is no input to stay ahead of.
                is_late = line.message in past_input and not outline.title(line.section)
                if not is_late:
                    sections[line.message, line.section].append(number)
        lines, self._ends = outline.lines, list[Place]()
        for numbers in sections.values():
            items = [number for number in numbers if lines[number].kind == "item"]
            self._ends.append(Place((items or numbers)[-1], 0))
        self._titles = [outline.title(section) for _, section in sections]
        self._index = Index([" ".join(lines[n].text for n in ns) for ns in sections.values()])
        self.last = Place(max(map(max, sections.values())), 0) if sections else _FIRST
        """After all the instructions."""

    def place(self, text: str, titled: str = RULES) -> Place:
        """The most alike of the sections whose title matches, or else of them all."""
        likeness = self._index.likeness(text)

        def fitness(at: int) -> tuple[bool, float, int]:
            matches = re.search(titled, self._titles[at], re.IGNORECASE)
            return bool(matches), likeness.get(at, 0), at

        return self._ends[max(range(len(self._ends)), key=fitness)] if self._ends else _FIRST


def _can_be_followed(line: Line, rest: Sequence[Line]) -> bool:
    """Nothing may come between a line and what it announces."""
    if line.kind not in ("prose", "item") or line.is_kept or line.text.endswith(":"):
        return False
    for following in (one for one in rest if one.message == line.message and not one.is_kept):
        is_opening = following.kind in ("markup", "block") or following.text.startswith("<")
        if is_opening and not following.text.startswith("</"):
            return False
        if following.has_variables and line.text[-1].isalnum():
            return False
    return True
