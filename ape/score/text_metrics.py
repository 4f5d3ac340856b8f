"""The metrics that compare an answer's text with the accepted answers.

A metric may also know when a reply's score is certain, which lets a local model stop decoding.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import regex

from ape.core.examples import Example
from ape.core.replies import Failure
from ape.core.requests import StopRule
from ape.score.answers import (
    answer_so_far,
    extract_answer,
    first_number,
    letters,
    number_is_final,
    tokens,
    words,
)
from ape.score.grading import Grade, Metric

_MARKED_LETTER = regex.compile(r"\((\p{L})\)|\b(\p{Lu})\)|^\W*(\p{L})\W*$")
# "A" and "I" before a lower-case word are usually English, not a choice.
_BARE_LETTER = regex.compile(r"(?<!/)\b(?![AI](?: (?!is\b)\p{Ll}|'))(\p{Lu})\b(?!/)")
_LETTER_OPTION = regex.compile(r"\(?[A-Za-z][).]?")
_NEGATION = regex.compile(r"not?|non|never|\w+n't")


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

    @property
    def name(self) -> str:
        return self.title

    def score(self, answer: str, example: Example) -> float:
        golds = _accepted(example.answers)
        if not answer.strip():
            return float("" in golds)
        return max(float(self.compare(answer, gold, example)) for gold in golds)

    def grade(self, answered: Sequence[tuple[str, Example]]) -> list[Grade | Failure]:
        return [Grade(self.score(answer, example)) for answer, example in answered]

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
    given, wanted = words(answer), words(gold)
    shared = (Counter(given) & Counter(wanted)).total()
    return 2 * shared / (len(given) + len(wanted))


def _edits(answer: str, gold: str, example: Example) -> float:
    """F1 over the words that were added to the input or taken from it, so an echo earns nothing."""
    source = Counter(words(example.input))

    def changes(text: str) -> Counter[tuple[str, str]]:
        now = Counter(words(text))
        signed = {"+": now - source, "-": source - now}
        return Counter((sign, word) for sign, part in signed.items() for word in part.elements())

    given, wanted = changes(answer), changes(gold)
    if not wanted:  # Only order, case or punctuation is to change, if anything is.
        return _exact(answer, gold, example)
    return 2 * (given & wanted).total() / (given + wanted).total()


def _items(text: str) -> frozenset[str]:
    found = frozenset(words(text))
    return found - {"and"} or found


def _has_stray_item(start: str, gold: _Gold) -> bool:
    given = {word for word in words(_finished_part(start)) if letters(word)} - {"and"}
    return not any(given <= _items(answer) for answer in gold.answers)


def _contains(answer: str, gold: str) -> bool:
    wanted = words(gold)
    return _find(wanted, words(answer) if letters(gold) else tokens(answer)) is not None


def _holds_an_answer(start: str, gold: _Gold) -> bool:
    done = _finished_part(start)
    return any(letters(answer) and _contains(done, answer) for answer in gold.answers)


def _same_number(answer: str, gold: str, example: Example) -> bool:
    wanted = first_number(gold)
    return _exact(answer, gold, example) if wanted is None else first_number(answer) == wanted


def _number_form(answer: str, _: Example) -> str:
    number = first_number(answer)
    return "" if number is None else f"{number.normalize() + 0:f}"


def _are_letters(options: Sequence[str]) -> bool:
    return all(map(_LETTER_OPTION.fullmatch, options))


def _first_mention(said: Sequence[str], options: Sequence[str]) -> tuple[int, str] | None:
    """The option named first, and where; of two that start together, the longer."""
    by_length = sorted(((tokens(option), option) for option in options), key=lambda o: -len(o[0]))
    for at in range(len(said)):
        for wanted, option in by_length:
            if wanted and said[at : at + len(wanted)] == wanted and not _is_negated(said, at):
                return at, option
    return None


def _is_negated(said: Sequence[str], at: int) -> bool:
    before = [token for token in said[max(at - 2, 0) : at] if token not in ("-", "a", "an")]
    return bool(before and _NEGATION.fullmatch(before[-1]))


def pick_choice(answer: str, options: Sequence[str]) -> str | None:
    """The option that an answer picks, if any."""
    said = tokens(answer)
    for option in sorted(options, key=lambda option: option != answer):
        if tokens(option) == said:
            return option
    if _are_letters(options):
        by_letter = {letters(option): option for option in options}
        for pattern in (_MARKED_LETTER, _BARE_LETTER):
            for found in pattern.finditer(answer):
                if (letter := letters(found[0])) in by_letter:
                    return by_letter[letter]
        return None
    mention = _first_mention(said, options)
    return mention[1] if mention else None


def _options(example: Example) -> tuple[str, ...]:
    if example.choices:
        return example.choices
    return tuple("ABCDEFGHIJ") if _are_letters(example.answers) else example.answers


def _picks(answer: str, gold: str, example: Example) -> bool:
    options = _options(example)
    known = any(tokens(option) == tokens(gold) for option in options)
    picked = pick_choice(answer, options if known else (*options, gold))
    return picked is not None and tokens(picked) == tokens(gold)


def _has_picked(start: str, gold: _Gold) -> bool:
    options = (*gold.choices, *gold.answers)
    if not gold.choices or _are_letters(gold.choices) or not all(map(letters, options)):
        return False
    said = tokens(_finished_part(start))
    mention = _first_mention(said, gold.choices)
    # An option that has begun at or before that place may yet be completed, and would win.
    return mention is not None and not any(
        tokens(option)[:-1][: len(said) - at] == said[at:]
        for option in options
        for at in range(mention[0] + 1)
    )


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
            lambda answer, gold, _: _items(answer) == _items(gold),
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
        ),
    )
}
