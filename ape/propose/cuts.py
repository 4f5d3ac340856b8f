"""Edits that make a user's prompt shorter."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from ape.edits.edit import Edit
from ape.edits.outline import Outline, Place
from ape.propose.cleaning import duplicate_key
from ape.propose.edit_wordings import TIGHTEN
from ape.propose.edits import EditWriter

_REPETITION, _EMPTIED = "a repetition", "its section is empty"
LOSING_NO_RULE = (_REPETITION, _EMPTIED)
"""Cuts for any other reason need the user's approval."""
_TITLE = re.compile(r"#+(?: +\S+){1,3}")
_MOST_TIGHTENED, _FEWEST_WORDS, _TIGHTER = 24, 15, 0.8
_PARTICULARS = re.compile(r'\d+|"[^"]*"|`[^`]*`')
_NEGATION = re.compile(r"\b(?:no|not|never|nothing|avoid|without|ignore)\b|n['’]t\b", re.IGNORECASE)


def examples_and_repeats(outline: Outline) -> list[Edit]:
    """A repeat has the very same words in the same section. Any other may be another rule."""
    cuts, seen = [], set()
    for place in outline.removable:
        line = outline.lines[place.line]
        key = line.message, line.section, duplicate_key(outline.sentence(place))
        if line.kind in ("example", "turns"):
            cuts.append(Edit("remove", "it looks like an example", place))
        elif key in seen and len(key[2].split()) > 3:
            cuts.append(Edit("remove", _REPETITION, place))
        seen.add(key)
    return cuts


def tighter(name: str, outline: Outline, writer: EditWriter, gone: Collection[Place]) -> list[Edit]:
    """The longest sentences in fewer words, with their numbers, quotations and negations."""
    prose = (p for p in outline.places if outline.lines[p.line].kind in ("prose", "item"))
    long = [p for p in prose if p not in gone and len(outline.sentence(p).split()) >= _FEWEST_WORDS]
    long.sort(key=lambda place: -len(outline.sentence(place)))

    def is_faithful(new: str, old: str) -> bool:
        has_all = all(particular in new for particular in _PARTICULARS.findall(old))
        return has_all and bool(_NEGATION.search(old)) == bool(_NEGATION.search(new))

    return [
        replace(edit, reason="tighter wording")
        for edit in writer.reword(name, TIGHTEN, long[:_MOST_TIGHTENED])
        for old in [outline.sentence(edit.place)]
        if len(edit.text) <= _TIGHTER * len(old) and is_faithful(edit.text, old)
    ]


def other_sentences(outline: Outline) -> list[Edit]:
    """All but the first, so that a prompt remains. Examples and repeats keep their reason."""
    known = {edit.place: edit for edit in examples_and_repeats(outline)}
    return [
        known.get(place) or Edit("remove", "no example needs it", place)
        for place in outline.removable
        if place != outline.places[0]
    ]


def emptied_headings(outline: Outline, edits: Mapping[Place, Edit]) -> Iterator[Edit]:
    """A short Markdown heading that has lost all its lines. Any other could be a rule itself."""
    is_gone, lines = defaultdict[int, list[bool]](list), outline.lines
    for number, line in enumerate(lines):
        if line.kind != "blank" and number != line.section:
            cuts = (edits.get(Place(number, at)) for at in range(len(line.sentences)))
            is_gone[line.section] += [cut is not None and cut.kind == "remove" for cut in cuts]
    for section, gone in is_gone.items():
        if all(gone) and outline.title(section):
            heading = lines[section]
            if _TITLE.fullmatch(heading.text) and not (heading.is_kept or heading.has_variables):
                yield Edit("remove", _EMPTIED, Place(section, 0))
