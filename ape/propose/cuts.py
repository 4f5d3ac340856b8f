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

UNTESTED, TIGHTENED = "no example needs it", "tighter wording"
"""The reasons for cuts that may lose a rule."""
_MOST_TIGHTENED, _FEWEST_WORDS, _TIGHTER = 24, 15, 0.8
_PARTICULARS = re.compile(r'\d+|"[^"]*"|`[^`]*`')
_NEGATION = re.compile(r"\b(?:no|not|never|nothing|avoid|without|ignore)\b|n['’]t\b", re.IGNORECASE)


def examples_and_repeats(outline: Outline) -> list[Edit]:
    """Only the very same words count as a repeat: one that differs may be another rule."""
    cuts, seen = [], set()
    for place in outline.removable:
        key = duplicate_key(outline.sentence(place))
        if outline.lines[place.line].kind in ("example", "turns"):
            cuts.append(Edit("remove", "an example", place))
        elif key in seen and len(key.split()) > 3:
            cuts.append(Edit("remove", "a repetition", place))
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
        replace(edit, reason=TIGHTENED)
        for edit in writer.reword(name, TIGHTEN, long[:_MOST_TIGHTENED])
        for old in [outline.sentence(edit.place)]
        if len(edit.text) <= _TIGHTER * len(old) and is_faithful(edit.text, old)
    ]


def other_sentences(outline: Outline) -> list[Edit]:
    """Whatever the first round could have cut keeps its reason from there."""
    known = {edit.place: edit for edit in examples_and_repeats(outline)}
    return [known.get(place) or Edit("remove", UNTESTED, place) for place in outline.removable]


def emptied_headings(outline: Outline, edits: Mapping[Place, Edit]) -> Iterator[Edit]:
    """A heading that had lines under it and has lost them all. Tags stay, since they pair up."""
    is_gone, lines = defaultdict[int, list[bool]](list), outline.lines
    for number, line in enumerate(lines):
        if line.kind != "blank" and number != line.section:
            cuts = (edits.get(Place(number, at)) for at in range(len(line.sentences)))
            is_gone[line.section] += [cut is not None and cut.kind == "remove" for cut in cuts]
    for section, gone in is_gone.items():
        if all(gone) and outline.title(section):
            heading = lines[section]
            if not (heading.is_kept or heading.has_variables or heading.text.startswith("<")):
                yield Edit("remove", "its section is empty", Place(section, 0))
