"""Edits that the proposing model writes for a user's prompt."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from ape.core.examples import Example
from ape.core.keeping import MARKER
from ape.core.replies import Generation
from ape.core.retrieval import Index
from ape.core.templates import fill
from ape.core.text import clip, without_reasoning
from ape.edits.edit import Edit, Revision
from ape.edits.editor import Editor
from ape.edits.outline import Place
from ape.edits.placing import LABELS, RULES
from ape.propose import edit_wordings as wordings
from ape.propose.cleaning import clean_proposal, duplicate_key, pastes_data, variables_in
from ape.propose.grouping import Group
from ape.propose.meta_prompts import Wording
from ape.propose.reflection import Mistake, describe_mistake
from ape.propose.writer import Brief, Writer

_EDIT = re.compile(
    r"^[\W\d]{0,6}(?:ADD(?: *\[(?P<section>[^\]\n]*)\])?\**:"
    r"|REPLACE \[?(?P<replaced>\d{1,6})\]?\**:|REMOVE \[?(?P<removed>\d{1,6})\b)\**(?P<text>.*)",
    re.MULTILINE | re.IGNORECASE,
)
_ASIDE = re.compile(r"[:;(]|,? (?:specifically|particularly|such as|including|especially|but) ")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z-]+")
_MOST_EDITS, _MOST_LISTED, _MOST_REJECTED = 6, 150, 6
_LONGEST_INPUT, _LONGEST_TASK, _LONGEST_SUBJECT = 600, 1500, 14
_DESCRIBED_FROM = 5


class EditWriter:
    def __init__(self, writer: Writer, editor: Editor) -> None:
        self._writer, self._editor, self._outline = writer, editor, editor.outline
        self._framings: dict[str, list[str]] = {}

    def for_groups(
        self,
        name: str,
        groups: Mapping[int, tuple[Group, Sequence[Mistake]]],
        each: int,
        leader: Revision,
        rejected: Sequence[str],
    ) -> list[tuple[int, Edit]]:
        """Edits for each numbered group, written after a look at those of its mistakes."""
        briefs = {
            f"{name}/{number}/{turn}": (
                number,
                self._brief(group, mistakes, turn, leader, rejected),
            )
            for turn in range(each)
            for number, (group, mistakes) in groups.items()
        }

        def read(brief: Brief, reply: Generation) -> list[tuple[int, Edit]]:
            number = briefs[brief.stream][0]
            edits = list(self._read(brief, reply, groups[number][0]))[:_MOST_EDITS]
            return [(number, edit) for edit in edits if self.is_sound(edit, brief.shown)]

        return self._writer.collect(name, [b.sample(key) for key, (_, b) in briefs.items()], read)

    def addition(self, text: str, reason: str, titled: str = RULES) -> Edit:
        return Edit("add", reason, self._editor.placer.place(text, titled), text)

    def variants(self, addition: Edit) -> list[Edit]:
        """The same rule in code's other wordings, and as the last line, which models heed most."""
        places = dict.fromkeys([addition.place, self._editor.placer.last])
        texts = self._framings.get(addition.text, [addition.text])
        edits = (replace(addition, place=place, text=text) for place in places for text in texts)
        return [edit for edit in edits if edit != addition]

    def is_sound(self, edit: Edit, shown: Sequence[Example] = ()) -> bool:
        """It drops no variable and invents none, and it pastes nobody's data."""
        outline, columns = self._outline, self._outline.columns
        old = outline.sentence(edit.place) if edit.alters_users_text else ""
        keeps_variables = variables_in(edit.text, columns) == variables_in(old, columns)
        is_new = duplicate_key(edit.text) != duplicate_key(old)
        is_clean = not MARKER.search(edit.text) and not pastes_data(edit.text, shown)
        return keeps_variables and is_new and is_clean

    def reword(
        self, name: str, wording: Wording, places: Sequence[Place], mistakes: Sequence[Mistake] = ()
    ) -> list[Edit]:
        """A new text for each of the user's sentences."""
        shown, about = [example for example, _ in mistakes], _describe(mistakes)
        briefs = [
            _edit_brief(
                wording,
                {"sentence": self._outline.sentence(place), "mistakes": about},
                shown,
                wordings.ASK_FOR_SENTENCE,
            ).sample(f"{name}/{number}")
            for number, place in enumerate(places)
        ]

        def read(brief: Brief, reply: Generation) -> list[Edit]:
            place = places[int(brief.stream.rpartition("/")[2])]
            edit = Edit("replace", "", place, _one_line(self._writer.read(brief, reply)))
            return [edit] if edit.text and self.is_sound(edit, shown) else []

        return self._writer.collect(name, briefs, read)

    def describe(
        self,
        name: str,
        examples: Sequence[Example],
        subjects: Mapping[str, Sequence[int]],
        title: str,
    ) -> Edit | None:
        """A paragraph that says what each label or field stands for, from these examples."""
        briefs = []
        for subject, positions in subjects.items():
            shown = [examples[at] for at in positions[:_DESCRIBED_FROM]]
            pairs = (f"Input: {_short(e.input)}\nOutput: {_short(e.output)}" for e in shown)
            values = {"examples": "\n\n".join(pairs), "name": f'"{subject}"'}
            brief = _edit_brief(wordings.DESCRIPTION, values, shown, wordings.ASK_FOR_DESCRIPTION)
            briefs.append(brief.sample(f"{name}/{subject}"))

        def read(brief: Brief, reply: Generation) -> list[str]:
            text = _one_line(self._writer.read(brief, reply))
            line = f"- {brief.stream.partition('/')[2]}: {text}"
            return [line] if text and self.is_sound(Edit("add", "", text=line), brief.shown) else []

        lines = self._writer.collect(name, briefs, read)
        text = "\n".join([f"What the {title} mean:", *lines])
        seen = tuple(at for positions in subjects.values() for at in positions[:_DESCRIBED_FROM])
        edit = self.addition(text, f"the {title}, described from their examples", LABELS)
        return replace(edit, shown=seen) if lines else None

    def _brief(
        self,
        group: Group,
        mistakes: Sequence[Mistake],
        turn: int,
        leader: Revision,
        rejected: Sequence[str],
    ) -> Brief:
        shown, about = [example for example, _ in mistakes], _describe(mistakes)
        if not self._writer.one_sentence:
            failed = "".join(f"\n- {text}" for text in rejected[-_MOST_REJECTED:])
            values = {
                "prompt": self._listing(about, leader),
                "mistakes": about,
                "rejected": failed and f"\n\nThese rules did not help:{failed}",
            }
            brief = _edit_brief(wordings.EDITS, values, shown, wordings.ASK_FOR_EDITS)
            if self._writer.fits(brief):
                return brief
        elif group.remedy:
            inputs = "\n".join(f"- {_short(example.input)}" for example in shown)
            subject = wordings.SUBJECTS[turn % len(wordings.SUBJECTS)]
            return _edit_brief(subject, {"inputs": inputs}, shown, "")
        values = {"prompt": clip(self._editor.own.instruction, _LONGEST_TASK), "mistakes": about}
        brief = _edit_brief(wordings.RULE, values, shown, "Reply with the rule only.")
        if len(mistakes) > 1 and not self._writer.fits(brief):
            return self._brief(group, mistakes[:-1], turn, leader, rejected)
        return brief

    def _listing(self, mistakes: str, leader: Revision) -> str:
        """The leader's text. Of a very long one, the sentences that are most like the mistakes."""
        outline, rows = self._outline, []
        listed = {outline.places[at] for at in self._index.nearest(mistakes, _MOST_LISTED)}
        changed = {edit.place: edit.text for edit in leader if edit.alters_users_text}
        added = defaultdict[int, list[str]](list)
        for edit in leader:
            added[edit.place.line] += [edit.text] * (edit.kind == "add")
        is_whole = len(listed) == len(outline.places)
        for number, line in enumerate(outline.lines):
            for at, sentence in enumerate(line.sentences):
                place = Place(number, at)
                if place in changed:
                    rows.append(changed[place])
                elif place in listed:
                    rows.append(f"[{self._numbers[place]}] {sentence.strip()}")
                elif place not in self._numbers and (is_whole or line.kind == "heading"):
                    rows.append(MARKER.sub("", sentence).strip())
            rows += added[number]
        return "\n".join(filter(None, [*added[-1], *rows]))

    @cached_property
    def _numbers(self) -> dict[Place, int]:
        return {place: number for number, place in enumerate(self._outline.places, 1)}

    @cached_property
    def _index(self) -> Index:
        return Index([self._outline.sentence(place) for place in self._outline.places])

    def alike(self, text: str, count: int) -> list[Place]:
        """The user's sentences that are most like the text."""
        return [self._outline.places[at] for at in self._index.nearest(text, count)]

    def _read(self, brief: Brief, reply: Generation, group: Group) -> Iterator[Edit]:
        whole, reason = without_reasoning(self._writer.whole_text(brief, reply)), group.reason
        if group.remedy and brief.wording in wordings.SUBJECTS:
            subject = _subject(whole, brief.shown)
            if 0 < len(subject.split()) <= _LONGEST_SUBJECT:
                values = {"subject": subject, "target": group.remedy[0], "value": group.remedy[1]}
                texts = [fill(frame, values) for frame in wordings.FRAMES]
                text = texts[wordings.SUBJECTS.index(brief.wording)]
                self._framings[text] = texts
                yield self.addition(text, reason)
            return
        listed, places = list(_EDIT.finditer(whole)), self._outline.places
        if not listed and (rule := _one_line(self._writer.read(brief, reply))):
            yield self.addition(rule, reason)
        for found in listed:
            text = clean_proposal(found["text"], shown=brief.shown) or ""
            number = int(found["replaced"] or found["removed"] or 0)
            if found["removed"] and 0 < number <= len(places):
                yield Edit("remove", reason, places[number - 1])
            elif text and found["replaced"] and 0 < number <= len(places):
                yield Edit("replace", reason, places[number - 1], text)
            elif text and not (found["replaced"] or found["removed"]):
                section = re.escape((found["section"] or "").strip("#*<>: "))
                yield self.addition(text, reason, section or RULES)


def _subject(reply: str, shown: Sequence[Example]) -> str:
    """The words before any aside, without the capitals of a title."""
    text = _ASIDE.split(re.sub(r'["“”*]', "", reply))[0].strip(" .,")
    names = {name for example in shown for name in _NAME.findall(example.input)}
    return re.sub(
        r"\b[A-Z][a-z-]+\b", lambda word: word[0] if word[0] in names else word[0].lower(), text
    )


def _edit_brief(
    wording: Wording, values: Mapping[str, str], shown: Sequence[Example], ask: str
) -> Brief:
    return Brief(wording, values, shown, "edit", ask=ask, is_edit=True)


def _describe(mistakes: Sequence[Mistake]) -> str:
    return "\n\n".join(map(describe_mistake, mistakes))


def _short(text: str) -> str:
    return clip(_one_line(text), _LONGEST_INPUT)


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())
