"""A user's prompt, cut into lines and sentences that join up to the same bytes again."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from ape.core.keeping import MARKER
from ape.core.requests import Message
from ape.core.text import split_sentences
from ape.core.user_prompts import Columns, UserPrompt

Kind = Literal["blank", "heading", "markup", "prose", "item", "block", "example", "turns"]
"""A block is fenced code, JSON or front matter. `turns` is an example of two messages."""

_BULLET = re.compile(r"[ \t]*(?:[-*+•]|\d{1,3}[.)])[ \t]+")
_HEADING = re.compile(r"#{1,6} .*|<[\w-]+(?: [^<>]*)?>|\*\*[^*]{1,60}\*\*:?|(?:\S+ ){0,4}\S+:")
_MARKUP = re.compile(r"</[\w-]+>|[\W_]+|\|.*\|")
_FENCE = re.compile(r"[ \t]*(```+|~~~+)")
_KEYED = re.compile(r"[ \t]*\S+:")
_ANSWER = re.compile(
    r"[\W\d]*(?:output|answer|a|assistant|label|response|reply|result)\**:", re.IGNORECASE
)
_QUESTION = re.compile(r"[\W\d]*\w+(?: \w+)?\**:")
_TAG = re.compile(r"<(/?)([\w-]+)[^<>]*(?<!/)>")
_RUNS_ON = re.compile(r"(?:,|\b(?:an?|and|by|for|in|is|of|on|or|the|to|with))\Z")
_ABBREVIATION = re.compile(r"(?:\b\w|\b(?:approx|Dr|Mrs?|Ms|No|St|Inc|bzw|ca))\.\Z")
_ORDINAL = re.compile(r"\b(?:am|der|den|vom|zum) \d+\.\Z")
_SHORTEST_WRAPPED = 60


class Place(NamedTuple):
    line: int
    sentence: int


@dataclass(frozen=True)
class Line:
    """One line, or several that belong together: a wrapped paragraph, a block or an example."""

    message: int
    kind: Kind
    lead: str
    """Its indent and bullet."""
    sentences: tuple[str, ...]
    """Each with the space before it."""
    end: str
    is_kept: bool = False
    has_variables: bool = False
    section: int = -1
    """The line of its heading, or of the closing tag before it."""

    @property
    def text(self) -> str:
        return "".join(self.sentences)


class Outline:
    def __init__(self, written: UserPrompt, columns: Columns) -> None:
        self.written, self.columns = written, columns
        self.messages = (Message("system", written),) if isinstance(written, str) else written
        self.lines: list[Line] = []
        section = -1
        for line in self._read():
            if self.lines and line.message != self.lines[-1].message:
                section = -1
            if line.kind == "heading" or (line.kind == "markup" and line.text.startswith("</")):
                section = len(self.lines)
            is_example = line.kind in ("prose", "item") and "example" in self.title(section).lower()
            kind = "example" if is_example else line.kind
            variables = bool(columns.placed(line.text))
            self.lines.append(replace(line, kind=kind, section=section, has_variables=variables))
        self.places = [
            Place(number, at)
            for number, line in enumerate(self.lines)
            if line.kind not in ("blank", "heading", "markup") and not line.is_kept
            for at, sentence in enumerate(line.sentences)
            if _tags_pair_up(sentence)
        ]
        """The sentences that may be edited."""
        self.removable = [p for p in self.places if not columns.placed(self.sentence(p))]

    def is_one_statement(self, place: Place) -> bool:
        """A block or a turn may hold many rules, so no gain can be put down to all of it."""
        return self.lines[place.line].kind not in ("block", "turns")

    def sentence(self, place: Place) -> str:
        return self.lines[place.line].sentences[place.sentence].strip()

    def title(self, section: int) -> str:
        is_titled = 0 <= section < len(self.lines) and self.lines[section].kind == "heading"
        return self.lines[section].text.strip("#*<>: ") if is_titled else ""

    def _read(self) -> Iterator[Line]:
        roles = [message.role for message in self.messages]
        for number, (role, text) in enumerate(self.messages):
            if role == "user" and roles[number + 1 : number + 3] == ["assistant", "user"]:
                pair = f"{text}\n{self.messages[number + 1].content}"
                yield Line(number, "turns", "", (pair,), "", is_kept=bool(MARKER.search(pair)))
            elif role != "assistant":
                yield from _lines(number, text)


def _lines(message: int, text: str) -> Iterator[Line]:
    rows, start, is_open = re.findall(r"[^\n]*\n|[^\n]+", text), 0, False
    while start < len(rows):
        kind, count = _next_line(rows, start)
        whole, start = "".join(rows[start : start + count]), start + count
        markers = MARKER.findall(whole)
        is_kept, is_open = is_open or bool(markers), not markers[-1] if markers else is_open
        body = whole.rstrip()
        bullet = _BULLET.match(body) if kind == "item" else None
        lead = bullet[0] if bullet else body[: len(body) - len(body.lstrip())]
        sentences = _sentences(body[len(lead) :]) if kind in ("prose", "item") else [body.lstrip()]
        yield Line(message, kind, lead, tuple(sentences), whole[len(body) :], is_kept)


def _next_line(rows: Sequence[str], start: int) -> tuple[Kind, int]:
    """Its kind, and how many rows it takes."""
    kind, end = _kind(rows[start]), start + 1
    if fence := _FENCE.match(rows[start]):
        while end < len(rows) and not rows[end].lstrip().startswith(fence[1]):
            end += 1
        return "block", min(end + 1, len(rows)) - start
    if start == 0 and rows[0].strip() == "---":
        end = next((at for at in range(1, len(rows)) if rows[at].strip() == "---"), 0) + 1
        return "block" if end > 1 else kind, end
    if rows[start].rstrip().endswith(("{", "[")):
        depth = _depth(rows[start])
        while depth > 0 and end < len(rows) and rows[end].strip():
            depth, end = depth + _depth(rows[end]), end + 1
        return "block", end - start
    if kind in ("blank", "markup"):
        return kind, 1
    if _QUESTION.match(rows[start]) and end < len(rows) and _ANSWER.match(rows[end]):
        return "example", 2
    while (
        kind != "heading"
        and end < len(rows)
        and _goes_on(kind, rows[start], *rows[end - 1 : end + 1])
    ):
        end += 1
    return kind, end - start


def _kind(row: str) -> Kind:
    text = MARKER.sub("-", row).strip()
    if not text:
        return "blank"
    if _MARKUP.fullmatch(text):
        return "markup"
    if _BULLET.match(row):
        return "item"
    is_shouted = text.isupper() and len(text.split()) <= 4 and text[-1].isalpha()
    return "heading" if is_shouted or _HEADING.fullmatch(text) else "prose"


def _goes_on(kind: Kind, first: str, row: str, following: str) -> bool:
    """Whether the following row is more of the same item, or of a wrapped sentence."""
    if _kind(following) != "prose":
        return False
    if kind == "item" and indent(following) > indent(first):
        return True
    text = row.rstrip()
    is_open = len(text) >= _SHORTEST_WRAPPED and text[-1] not in ".!?:>。"
    runs_on = following.lstrip()[0].islower() or _RUNS_ON.search(text[-8:])
    return is_open and bool(runs_on) and not _KEYED.match(following)


def indent(row: str) -> int:
    return len(row) - len(row.lstrip())


def _depth(row: str) -> int:
    return sum(map(row.count, "{[")) - sum(map(row.count, "}]"))


def _sentences(text: str) -> list[str]:
    """In doubt, a full stop ends none: half a sentence is no rule to remove."""
    pieces, rest = split_sentences(text)
    sentences: list[str] = []
    for piece in filter(None, [*pieces, rest]):
        start, end = piece.lstrip()[:1], "".join(sentences[-1:])[-12:]
        is_more = (
            start.islower() or start.isdigit() or _ABBREVIATION.search(end) or _ORDINAL.search(end)
        )
        if sentences and is_more and not piece.startswith("\n"):
            sentences[-1] += piece
        else:
            sentences.append(piece)
    return sentences


def _tags_pair_up(sentence: str) -> bool:
    tags = _TAG.findall(sentence)
    return sorted(name for end, name in tags if end) == sorted(
        name for end, name in tags if not end
    )
