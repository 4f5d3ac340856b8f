"""Dividing examples between proposal, selection and the held-out test."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

from pydantic import Field

from ape.core.errors import InputError
from ape.core.examples import Example
from ape.core.options import Options

_LEAST = 2
"""Distinct inputs in each part."""

USUAL_SIZE = 200
"""Of the selection and of the test, unless a setting or a budget asks for more."""
_MOST_HELD_OUT, _MOST_IN_A_PART = 1000, 10_000

_PLAIN_WORD = re.compile(r"\b[^\W\d]+\b")
_DIGIT, _REFERENCE, _WORDY = re.compile(r"\d"), re.compile(r"#\d|\d{5}|[A-Za-z]-?\d{3}"), 5

_LARGEST_GROUP = 0.25

_Group = list[Example]
_Ties = dict[Example, list[str]]
"""Only of the examples that have any."""


class SplitOptions(Options):
    test_share: float = Field(0.35, gt=0, le=0.8)
    """The share of the examples that is held out, unless there is a test file."""
    max_test: int | None = Field(None, ge=_LEAST)
    """The most held-out examples. Unset, it is 200, or more if a budget of yours allows."""
    max_selection: int | None = Field(None, ge=_LEAST)
    """The most examples to race on. Unset, it is 200, or more if a budget of yours allows."""
    group: str | None = None
    """A column such as the customer. Examples with one value in it stay in one part."""
    max_pool: int = Field(100, ge=_LEAST)
    """The most examples that are set aside as demos, for the proposer and for the prompt."""


@dataclass(frozen=True)
class Splits:
    """Each part is shuffled, and any prefix of it holds the labels in about their proportions.

    The parts do not depend on the budget, which only decides how much of each is used.
    """

    pool: list[Example]
    selection: list[Example]
    test: list[Example]
    notes: tuple[str, ...] = ()

    def transformed(self, change: Callable[[list[Example]], list[Example]]) -> Splits:
        return Splits(change(self.pool), change(self.selection), change(self.test), self.notes)


def split_examples(
    examples: Sequence[Example],
    own_test: Sequence[Example] | None,
    options: SplitOptions,
    rng: random.Random,
    *,
    stratify: bool,
) -> Splits:
    """Equal and nearly equal inputs stay together, as do groups. An exact repeat counts once."""
    notes, needed = [], _LEAST * (3 if own_test is None else 2)
    ties = _ties([*examples, *(own_test or ())])
    if own_test is not None:
        kept, taken = without(examples, own_test), {t for e in own_test for t in ties.get(e, ())}
        apart = [example for example in kept if taken.isdisjoint(ties.get(example, ()))]
        if len(apart) < len(kept) and len(_merged(_grouped(apart), ties)) < needed:
            notes.append("Almost all examples resemble one in the test set, which flatters demos.")
        else:
            kept = apart
        if overlap := len(examples) - len(kept):
            notes.append(
                f"{overlap} examples are also in the test set, or nearly, so the search skips them."
            )
        examples = kept
    groups = _grouped(examples)
    merged = _merged(groups, ties)
    is_even = max(map(len, merged), default=0) <= _LARGEST_GROUP * len(examples)
    if is_even and needed <= len(merged) < len(groups):
        notes.append(f"Related examples stay in one part of the split: {len(merged):,} groups.")
        groups = merged
    elif len(merged) < len(groups):
        notes.append("Related examples make too few or too uneven groups, so the split parts them.")
    groups = _shuffled(groups, rng, stratify)
    if len(groups) < needed:
        raise InputError(
            f"Too few examples: found {len(groups)} distinct inputs"
            f"{'' if own_test is None else ' outside the test set'}, and a search needs {needed} "
            "to propose, select and test. Add more; 100 or so give a clear verdict."
        )

    if own_test is None:
        size = min(round(options.test_share * len(groups)), len(groups) - 2 * _LEAST)
        size = min(max(size, _LEAST), options.max_test or _MOST_HELD_OUT)
        test_groups, groups = groups[:size], groups[size:]
    else:
        test_groups = _shuffled(_grouped(own_test), rng, stratify)
    size = min(max(round(0.25 * len(groups)), _LEAST), options.max_pool)
    if stratify:
        groups, labels = _each_label_first(groups)
        size = max(size, min(labels, len(groups) // 2))
    selection = _shuffled(groups[size:], rng, stratify)
    return Splits(
        pool=list(chain(*groups[:size])),
        selection=list(chain(*selection))[: options.max_selection or _MOST_IN_A_PART],
        test=list(chain(*test_groups))[: options.max_test or _MOST_IN_A_PART],
        notes=tuple(notes),
    )


def without(examples: Sequence[Example], others: Sequence[Example]) -> list[Example]:
    taken = {_key(example) for example in others} - {""}
    return [example for example in examples if not taken or _key(example) not in taken]


def _key(example: Example) -> str:
    return " ".join(example.input.casefold().split())


def _wording(example: Example) -> str:
    """The input less its references and punctuation, if it is long enough to be known by that."""
    words = _PLAIN_WORD.findall(example.input.casefold())
    is_known = len(words) >= _WORDY or (len(words) > 1 and _REFERENCE.search(example.input))
    return " ".join(words) if is_known and not _DIGIT.search(example.output) else ""


def _ties(examples: Sequence[Example]) -> _Ties:
    """Near-duplicates have one wording. If its answer varies, the numbers are the question."""
    alike, ties = defaultdict[str, list[Example]](list), _Ties()
    for example in examples:
        alike[_wording(example)].append(example)
        if example.group:
            ties[example] = [f"group {example.group}"]
    for wording, own in alike.items():
        if wording and len(own) > 1 and len({e.output.casefold() for e in own}) == 1:
            for example in own:
                ties.setdefault(example, []).append(f"words {wording}")
    return ties


def _merged(groups: Sequence[_Group], ties: _Ties) -> list[_Group]:
    if not ties:
        return list(groups)
    parents, firsts = list(range(len(groups))), dict[str, int]()

    def root(at: int) -> int:
        while parents[at] != at:
            parents[at] = parents[parents[at]]
            at = parents[at]
        return at

    for at, group in enumerate(groups):
        for tie in (tie for example in group for tie in ties.get(example, ())):
            parents[root(at)] = root(firsts.setdefault(tie, at))
    merged = defaultdict[int, _Group](list)
    for at, group in enumerate(groups):
        merged[root(at)] += group
    return list(merged.values())


def _label(group: _Group) -> str:
    return group[0].output.casefold()


def _grouped(examples: Sequence[Example]) -> list[_Group]:
    groups: dict[str | int, dict[Example, None]] = defaultdict(dict)
    for position, example in enumerate(examples):
        groups[_key(example) or position][example] = None
    return [list(group) for group in groups.values()]


def _shuffled(groups: list[_Group], rng: random.Random, stratify: bool) -> list[_Group]:
    groups = rng.sample(groups, len(groups))
    if not stratify:
        return groups
    by_label = defaultdict(list)
    for group in groups:
        by_label[_label(group)].append(group)
    # Spread each label's groups evenly over the whole order.
    placed = [
        ((rank + rng.random()) / len(members), group)
        for members in by_label.values()
        for rank, group in enumerate(members)
    ]
    return [group for _, group in sorted(placed, key=lambda pair: pair[0])]


def _each_label_first(groups: list[_Group]) -> tuple[list[_Group], int]:
    """Move one group of each label to the front, so that the proposer can see them all."""
    firsts = {_label(group): group for group in reversed(groups)}
    rest = [group for group in groups if firsts[_label(group)] is not group]
    return [*firsts.values(), *rest], len(firsts)
