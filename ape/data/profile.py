"""What kind of answers a task has, and so how to grade them and how much room they need."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

from ape.core.examples import Example

Kind = Literal["label", "number", "json", "short", "text"]

_METRICS: dict[Kind, str] = {
    "label": "choice",
    "number": "number",
    "json": "json",
    "short": "exact_match",
    "text": "f1",
}
# No leading zeros: 007 is a code, which 7 does not match.
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,2}(,\d{3})+|[1-9]\d*)(\.\d+)?")
_LETTERS = re.compile(r" ?[A-Za-z]{1,3}")
_FEW_LABELS = 12
_WORD = re.compile(r"\w+")
_UNSPACED = re.compile("[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")
_ECHO_OVERLAP = 0.5
_MOST_LABELS = 200
_MOST_NUMERIC_LABELS = 11
_LONGEST_LABEL = 80
_SHORT_WORDS = 3
_SHORT_BYTES = 32


@dataclass(frozen=True)
class AnswerProfile:
    kind: Kind
    metric: str
    max_tokens: int
    multiline: bool
    """Whether a right reply may span lines, so that a line break must not end it."""
    labels: tuple[str, ...]
    """The closed set of answers, sorted; empty unless the kind is `label`."""


def profile_answers(examples: Sequence[Example]) -> AnswerProfile:
    # A duplicated row is no evidence that answers recur.
    pairs = dict.fromkeys((e.input, answer) for e in examples for answer in e.answers)
    counts = Counter(answer for _, answer in pairs)
    labels = _labels(counts)
    # Many answers that each stand in their input are picked from it, however often they recur.
    if len(labels) > _FEW_LABELS and sum(a in text for text, a in pairs) >= 0.9 * len(pairs):
        labels = ()
    kind = _kind(counts, bool(labels))
    longest = max(map(_most_tokens, counts), default=0)
    # Free text and indented JSON can be right at well over the length of the reference.
    room = 2 * longest + 32 if kind in ("json", "text") else longest + 12
    return AnswerProfile(
        kind,
        "edits" if kind == "text" and _rewards_echo(examples) else _METRICS[kind],
        room,
        kind == "json" or any("\n" in answer for answer in counts),
        labels if kind == "label" else (),
    )


def _kind(answers: Collection[str], recur: bool) -> Kind:
    if not answers:
        return "text"
    if sum(map(_is_json, answers)) >= 0.8 * len(answers):
        return "json"
    if all(map(_NUMBER.fullmatch, answers)):
        return "label" if recur and len(answers) <= _MOST_NUMERIC_LABELS else "number"
    if recur:
        return "label"
    # Bytes as well as words, because some scripts put no spaces between words.
    words = median(len(answer.split()) for answer in answers)
    size = median(len(answer.encode()) for answer in answers)
    is_short = words <= _SHORT_WORDS and size <= _SHORT_BYTES
    return (
        "short" if is_short or (words == 1 and not any(map(_UNSPACED.search, answers))) else "text"
    )


def _rewards_echo(examples: Sequence[Example]) -> bool:
    """Whether answers are mostly the input's own words, as in a rewrite or a sort."""
    overlaps = []
    for example in examples[:200]:
        given, wanted = (Counter(_WORD.findall(t.lower())) for t in (example.input, example.output))
        overlaps.append(2 * (given & wanted).total() / max((given + wanted).total(), 1))
    return median(overlaps or [0]) >= _ECHO_OVERLAP


def _labels(counts: Counter[str]) -> tuple[str, ...]:
    """The distinct answers, each in its commonest letter case, if they look like a closed set."""
    spellings: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for answer, count in counts.most_common():
        if len(answer) > _LONGEST_LABEL or "\n" in answer or len(totals) > _MOST_LABELS:
            return ()
        totals[spellings.setdefault(answer.casefold(), answer)] += count
    # The share of answers seen once estimates the chance that the next one is new (Good-Turing).
    seen_once = sum(count == 1 for count in totals.values())
    closed = 2 <= len(totals) <= totals.total() / 2 and seen_once <= max(2, 0.1 * totals.total())
    return tuple(sorted(totals)) if closed else ()


def _is_json(answer: str) -> bool:
    try:
        return answer.startswith(("{", "[")) and json.loads(answer) is not None
    except (ValueError, RecursionError):
        return False


def _most_tokens(answer: str) -> int:
    """A generous count: a token for every three Latin letters, and for every other byte."""
    return len(_LETTERS.sub(".", answer).encode())
