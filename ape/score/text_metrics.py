"""The metrics that compare an answer's text with the accepted answers.

A metric may also know when a reply's score is certain, which lets a local model stop decoding.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache, partial
from string import ascii_uppercase

from ape.core.examples import Example
from ape.core.replies import Failure
from ape.core.requests import StopRule
from ape.core.text import split_sentences, unwrap
from ape.score.answers import (
    answer_so_far,
    extract_answer,
    find_candidate,
    find_text,
    marked_answers,
)
from ape.score.choices import are_letters, choices_of
from ape.score.grading import Grade, Metric
from ape.score.numbers import first_number, in_digits, number_alone, number_is_final, numbers
from ape.score.tokens import all_tokens, letters, tokens, word_like, words

_SHORT_INPUT, _LONGEST_ITEM = 8, 4
_SEPARATOR = re.compile(r"[,;|\n]| and ")
_LIST_MARKS = frozenset("[]|")


@dataclass(frozen=True)
class _Gold:
    answers: tuple[str, ...]
    choices: tuple[str, ...]


@dataclass(frozen=True)
class Settled:
    """The stop rule of the metric of this name."""

    metric: str
    answers: tuple[str, ...]
    choices: tuple[str, ...]

    def settled(self, text: str) -> bool:
        start, is_certain = answer_so_far(text), TEXT_METRICS[self.metric].is_certain
        return bool(start and is_certain and is_certain(start, _Gold(self.answers, self.choices)))


@dataclass(frozen=True)
class TextMetric(Metric):
    title: str
    compare: Callable[[str, str, Example], float]
    """The score of an answer against one accepted answer."""
    form: Callable[[str, Example], str]
    is_certain: Callable[[str, _Gold], bool] | None = None
    find: Callable[[str, Example], str] | None = None
    """The answer in a free reply, where its kind is known; empty if there is none."""

    @property
    def name(self) -> str:
        return self.title

    def read(self, reply: str, example: Example, *, multiline: bool, is_begun: bool) -> str:
        """The answer in a reply. In one begun line, it is the first."""
        if is_begun or self.title == "contains":
            return extract_answer(reply, multiline)
        if self.title == "set" and all(
            len(row.split()) <= _LONGEST_ITEM and ":" not in row
            for row in extract_answer(reply).split("\n")
        ):
            multiline = True  # One item a line.
        if self.find:
            return self.find(reply, example)
        if any(any(marked_answers(gold, of_a_kind=False)) for gold in _accepted(example.answers)):
            return extract_answer(reply, multiline)  # Then such words are a part of the answer.
        answer = find_text(reply, multiline)
        is_phrase = not any(len(split_sentences(f"{g} ")[0]) for g in example.answers)
        is_marked = not multiline and answer != extract_answer(reply, False)
        return next(iter(split_sentences(answer)[0]), answer) if is_phrase and is_marked else answer

    def score(self, answer: str, example: Example) -> float:
        golds = _accepted(example.answers)
        if not answer.strip():
            return float("" in golds)
        return max(float(self.compare(answer, gold, example)) for gold in golds)

    def grade(self, answered: Sequence[tuple[str, Example]]) -> list[Grade | Failure]:
        def graded(answer: str, example: Example) -> Grade:
            score = self.score(answer, example)
            form = self.form(answer, example) if self.find and not score else answer.strip()
            return Grade(score, has_answer=bool(score or form))

        return [graded(*one) for one in answered]

    def canonical(self, answer: str, example: Example) -> str:
        return self.form(answer, example)

    def stop_rule(self, example: Example) -> StopRule | None:
        if self.is_certain is None:
            return None
        return Settled(self.name, _accepted(example.answers), example.choices)


@lru_cache(maxsize=4096)
def _accepted(answers: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(extract_answer(answer) for answer in answers)


def _finished_part(start: str) -> str:
    """The text up to its last space: the word after that may still grow."""
    return start[: start.rfind(" ") + 1]


def _find(part: Sequence[str], whole: Sequence[str]) -> int | None:
    size = len(part)
    spots = range(len(whole) - size + 1) if size else ()
    return next((at for at in spots if whole[at : at + size] == part), None)


def _exact(answer: str, gold: str, example: Example) -> bool:
    if tokens(answer) != tokens(gold):
        return False
    # Where the task is to change case or punctuation, normalising would reward an echo.
    only_form_changes = gold != example.input.strip() and tokens(gold) == tokens(example.input)
    return not only_form_changes or answer.split() == gold.split()


def _left_every_answer(start: str, gold: _Gold) -> bool:
    begun = letters(start)
    return not any(letters(answer).startswith(begun) for answer in gold.answers)


def _f1(answer: str, gold: str, _: Example) -> float:
    given, wanted = word_like(answer), word_like(gold)
    shared = (Counter(given) & Counter(wanted)).total()
    return 2 * shared / (len(given) + len(wanted))


def _edits(answer: str, gold: str, example: Example) -> float:
    """F1 over the words that were added to the input or taken from it, so an echo earns nothing."""
    source = Counter(word_like(example.input))

    def changes(text: str) -> Counter[tuple[str, str]]:
        now = Counter(word_like(text))
        signed = {"+": now - source, "-": source - now}
        return Counter((sign, word) for sign, part in signed.items() for word in part.elements())

    given, wanted = changes(answer), changes(gold)
    if not wanted:  # Only order, case or punctuation is to change, if anything is.
        return _exact(answer, gold, example)
    rest = iter(word_like(example.input))
    if all(sign == "-" for sign, _ in wanted) and not all(word in rest for word in word_like(gold)):
        return words(answer) == words(gold)  # The input's words are to be put in another order.
    return 2 * (given & wanted).total() / (given + wanted).total()


def _items(text: str) -> frozenset[str]:
    found = frozenset(words(text))
    return found - {"and"} - _LIST_MARKS or found


def _same_items(answer: str, gold: str, _: Example) -> bool:
    """Where a label has several words, they have to stay together."""

    def labels(text: str) -> set[frozenset[str]]:
        return {_items(part) for part in _SEPARATOR.split(text) if letters(part)}

    has_phrases = len(wanted := labels(gold)) > 1 and any(len(label) > 1 for label in wanted)
    return labels(answer) == wanted if has_phrases else _items(answer) == _items(gold)


def _has_stray_item(start: str, gold: _Gold) -> bool:
    given = {word for word in words(_finished_part(start)) if letters(word)} - {"and"}
    return not any(given <= _items(answer) for answer in gold.answers)


def _contains(answer: str, gold: str) -> bool:
    wanted = words(gold)
    return _find(wanted, words(answer) if letters(gold) else tokens(answer)) is not None


def _holds_an_answer(start: str, gold: _Gold) -> bool:
    done = _finished_part(start)
    return any(letters(answer) and _contains(done, answer) for answer in gold.answers)


@lru_cache(maxsize=4096)
def gold_number(gold: str) -> Decimal | None:
    """A worked solution's is the one that it marks as its answer."""
    marked = next(marked_answers(gold, of_a_kind=False), gold)
    return first_number(marked)


def _same_number(answer: str, gold: str, example: Example) -> bool:
    wanted = gold_number(gold)
    return _exact(answer, gold, example) if wanted is None else first_number(answer) == wanted


def _results(text: str) -> Iterator[Decimal]:
    """A line that works something out has its result after its last equals sign."""
    for line in text.splitlines():
        yield from numbers(line.rpartition("=")[2] if line.rstrip(" .*$")[-1:].isdigit() else line)


def _find_number(reply: str, example: Example) -> str:
    if any(gold_number(gold) is None for gold in example.answers):  # Such as "n/a".
        text = find_text(reply, False)
        if tokens(text) in map(tokens, example.answers):
            return text
    # A short input may be a number in words that is to be put in digits.
    if len(example.input.split()) > _SHORT_INPUT and not any(map(str.isdigit, unwrap(reply))):
        reply = in_digits(unwrap(reply))
    found = find_candidate(reply, _results, number_alone)
    if found is None:  # The question's own numbers are no rivals to the answer.
        given = set(numbers(example.input))
        found = find_candidate(
            reply, lambda text: (n for n in numbers(text) if n not in given), number_alone
        )
    return "" if found is None else f"{found:f}"


def _number_form(answer: str, _: Example) -> str:
    number = first_number(answer)
    return "" if number is None else f"{number.normalize() + 0:f}"


def pick_choice(answer: str, options: tuple[str, ...]) -> str | None:
    """The option that an answer names first."""
    choices = choices_of(options)
    return choices.alone(answer) or next(choices.named(answer), None)


def _options(example: Example) -> tuple[str, ...]:
    listed, golds = example.choices, _accepted(example.answers)
    if not listed and are_letters(golds):
        listed = tuple(ascii_uppercase)
    choices = choices_of(listed)
    unknown = tuple(gold for gold in golds if choices.alone(gold) is None)
    return listed + unknown if unknown else listed


def _picks(answer: str, gold: str, example: Example) -> bool:
    options = _options(example)
    picked, wanted = pick_choice(answer, options), choices_of(options).alone(gold)
    return picked is not None and tokens(picked) == tokens(wanted or gold)


def find_choice(reply: str, example: Example) -> str:
    choices = choices_of(_options(example))
    return (
        find_candidate(reply, choices.named, choices.alone, partial(choices.named, pointedly=True))
        or ""
    )


def _has_picked(start: str, gold: _Gold) -> bool:
    options = _options(Example("", "", gold.answers, gold.choices))
    if not gold.choices or not all(map(letters, options)):
        return False
    return choices_of(options).is_settled(tuple(all_tokens(_finished_part(start))))


def _token_form(answer: str, _: Example) -> str:
    return " ".join(tokens(answer))


TEXT_METRICS = {
    metric.name: metric
    for metric in (
        TextMetric("exact_match", _exact, _token_form, _left_every_answer),
        TextMetric("f1", _f1, _token_form),
        TextMetric("edits", _edits, _token_form),
        TextMetric(
            "set",
            _same_items,
            lambda answer, _: " ".join(sorted(_items(answer))),
            _has_stray_item,
        ),
        TextMetric(
            "contains",
            lambda answer, gold, _: _contains(answer, gold),
            _token_form,
            _holds_an_answer,
        ),
        TextMetric(
            "number",
            _same_number,
            _number_form,
            lambda start, _: number_is_final(_finished_part(start)),
            _find_number,
        ),
        TextMetric(
            "choice",
            _picks,
            lambda answer, example: (
                (pick_choice(answer, example.choices) or "")
                if example.choices
                else _token_form(answer, example)
            ),
            _has_picked,
            find_choice,
        ),
    )
}
