"""What kind of answers a task has, and so how to grade them and how much room they need."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Literal

import regex

from ape.core.examples import Example
from ape.core.tools import read_calls
from ape.score.answers import marked_answers
from ape.score.choices import are_letters
from ape.score.grading import Grade
from ape.score.metrics import load_metric
from ape.score.numbers import number_alone
from ape.score.tokens import UNSPACED, letters

Kind = Literal["label", "labels", "number", "json", "short", "text", "none"]

_METRICS: dict[Kind, tuple[str, str]] = {
    "label": ("choice", "the answers are labels that recur"),
    "labels": ("set", "an answer lists several labels"),
    "number": ("number", "the answers are numbers"),
    "json": ("json", "the answers are JSON"),
    "short": ("exact_match", "the answers are short"),
    "text": ("f1", "the answers are free text"),
}
_STRICTER = {
    ("f1", "a copy of the input"): "edits",
    ("f1", "one constant answer"): "exact_match",
    ("json", "a copy of the input"): "strict_json",
    ("json", "one constant answer"): "strict_json",
}
_TOO_HIGH = {"a copy of the input": 0.5, "one constant answer": 0.7}
_CODE = re.compile(r"0\d+")
"""007 is a code, which 7 does not match."""
_LETTERS = re.compile(r" ?[A-Za-z]{1,3}")
FREE_TOKENS = 512
"""The first token limit of a reply whose length no answer tells. It grows if it cuts one."""
_FEW_LABELS = 12
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_UNITS = regex.compile(r"\p{Sc}"), regex.compile(r"(\p{L}+?)s?$")
_SEPARATOR = re.compile(r" *[,;|] *")
_SAMPLE, _LARGE_SAMPLE, _MOSTLY = 100, 2000, 0.8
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
    reason: str
    """Why that metric."""


def profile_answers(examples: Sequence[Example], *, has_tools: bool = False) -> AnswerProfile:
    if not any(example.output for example in examples):
        return AnswerProfile("none", "judge", FREE_TOKENS, True, (), "there are no right answers")
    has_tools |= any(example.tools for example in examples)
    if has_tools and any(read_calls(example.output) for example in examples):
        return AnswerProfile("json", "tool_call", FREE_TOKENS, True, (), "answers call tools")
    # A duplicated row is no evidence that answers recur.
    pairs = dict.fromkeys((e.input, answer) for e in examples for answer in e.answers)
    counts = Counter(answer for _, answer in pairs)
    labels = _labels(counts)
    # Many answers that each stand in their input are picked from it, however often they recur.
    if len(labels) > _FEW_LABELS and sum(a in text for text, a in pairs) >= 0.9 * len(pairs):
        labels = ()
    if len(labels) > _FEW_LABELS and not all(map(letters, labels)):
        labels = ()  # Strings of symbols hold each other, so no reply would name just one.
    kind = (
        "labels" if _are_lists_of_labels(examples[:_LARGE_SAMPLE]) else _kind(counts, bool(labels))
    )
    longest = max(map(_most_tokens, counts), default=0)
    # Free text and indented JSON can be right at well over the length of the reference.
    room = 2 * longest + 32 if kind in ("json", "text") else longest + 12
    metric, reason = _METRICS[kind]
    for idler, limit in _TOO_HIGH.items():
        stricter = _STRICTER.get((metric, idler))
        if stricter and (unearned := _unearned(metric, idler, examples[:_SAMPLE])) >= limit:
            metric, reason = stricter, f"under {metric}, {idler} would score {unearned:.2f}"
            break
    return AnswerProfile(
        kind,
        metric,
        room,
        kind == "json" or (kind != "label" and any("\n" in answer for answer in counts)),
        (labels or tuple(sorted(counts))) if kind == "label" else (),
        reason,
    )


def _kind(answers: Collection[str], recur: bool) -> Kind:
    if not answers:
        return "text"
    sample = list(answers)[:_LARGE_SAMPLE]
    if sum(map(_is_json, sample)) >= _MOSTLY * len(sample):
        return "json"
    if _are_numbers(sample):
        return "label" if recur and len(answers) <= _MOST_NUMERIC_LABELS else "number"
    if recur or (len(answers) > 1 and are_letters(sample) and sample[0].startswith("(")):
        return "label"
    # Bytes as well as words, because some scripts put no spaces between words.
    words = median(len(answer.split()) for answer in sample)
    size = median(len(answer.encode()) for answer in sample)
    is_short = words <= _SHORT_WORDS and size <= _SHORT_BYTES
    is_one_word = words == 1 and not any(map(_UNSPACED.search, sample))
    return "short" if is_short or is_one_word or not any(map(letters, sample)) else "text"


def _are_numbers(answers: Sequence[str]) -> bool:
    """Units are not compared, so there may be only one: `3 am` and `3 pm` are no numbers."""
    ends = (next(marked_answers(a, of_a_kind=False), a) if "\n" in a else a for a in answers)
    found = [answer for answer in ends if number_alone(answer) is not None]
    units = ({unit for answer in found for unit in kind.findall(answer.lower())} for kind in _UNITS)
    codes = sum(bool(_CODE.fullmatch(answer)) for answer in found)
    is_plain = all(len(own) <= 1 for own in units) and 10 * codes < len(answers)
    return is_plain and len(found) >= _MOSTLY * len(answers)


def _are_lists_of_labels(examples: Sequence[Example]) -> bool:
    """Such as `billing, shipping`. Items that are taken from the input may have an order."""
    lists = [(example, _SEPARATOR.split(example.output)) for example in examples]
    several = [(example, items) for example, items in lists if len(items) > 1]
    if len(several) < max(0.1 * len(lists), 2) or any(_is_json(e.output) for e, _ in several):
        return False
    partners = Counter(item for items in {tuple(items) for _, items in lists} for item in items)
    is_copied = sum(all(item in e.input for item in items) for e, items in several)
    are_tags = _labels(Counter(item for _, items in lists for item in items))
    is_mixed = 2 * sum(count > 1 for count in partners.values()) > len(partners)
    has_words = any(any(map(str.isalpha, tag)) for tag in are_tags)
    return has_words and is_mixed and is_copied < _MOSTLY * len(several)


def _unearned(metric: str, idler: str, examples: Sequence[Example]) -> float:
    """What a reply that does no work scores, on the examples for which it is not simply right."""
    constants = [answer for answer, _ in Counter(e.output for e in examples).most_common(3)]
    tries = (
        [[e.input for e in examples]]
        if "copy" in idler
        else [[c] * len(examples) for c in constants]
    )

    def mean(replies: Sequence[str]) -> float:
        wrong = [
            (reply, e) for reply, e in zip(replies, examples, strict=True) if reply != e.output
        ]
        grades = load_metric(metric).grade(wrong)
        return fmean([grade.score for grade in grades if isinstance(grade, Grade)] or [0])

    return max(map(mean, tries), default=0)


def _labels(counts: Counter[str]) -> tuple[str, ...]:
    """The distinct answers, each in its commonest letter case, if they look like a closed set."""
    spellings: dict[str, str] = {}
    totals: Counter[str] = Counter()
    odd, allowed = 0, max(0.02 * counts.total(), counts.total() >= 10)
    for answer, count in counts.most_common():
        is_odd = len(answer) > _LONGEST_LABEL or "\n" in answer
        odd += count * is_odd
        if odd > allowed or len(totals) > _MOST_LABELS:
            return ()
        if is_odd:
            continue
        totals[spellings.setdefault(answer.casefold(), answer)] += count
    # The share of answers seen once estimates the chance that the next one is new (Good-Turing).
    seen_once = sum(count == 1 for count in totals.values())
    closed = 2 <= len(totals) <= totals.total() / 2 and seen_once <= max(2, 0.1 * totals.total())
    return tuple(sorted(totals)) if closed else ()


def _is_json(answer: str) -> bool:
    try:
        return answer.startswith(("{", "[")) and json.loads(answer) is not None
    except ValueError, RecursionError:
        return False


def _most_tokens(answer: str) -> int:
    """A generous count: a token for every three Latin letters, and for every other byte."""
    return len(_LETTERS.sub(".", answer).encode())
