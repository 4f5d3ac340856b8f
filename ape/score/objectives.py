"""What a search maximises: one number from all of a prompt's answers."""

import math
import random
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, NamedTuple

from ape.core.errors import InputError, RunError, suggest
from ape.core.examples import Example
from ape.core.statistics import paired_interval
from ape.core.user_code import import_function
from ape.score.choices import choices_of
from ape.score.text_metrics import pick_choice

_RESAMPLES = 200
_MOST_LABELS, _UNEVEN, _FEWEST_OF_A_LABEL = 20, 5, 3
_CONTRACT = "An objective is a function (answers, expected), of two lists, that returns 0 to 1."

Confusions = Mapping[tuple[str, str], int]
"""How often each right label got each given one, which is empty if the reply named none."""


class Graded(NamedTuple):
    example: Example
    answer: str
    score: float

    @property
    def labels(self) -> tuple[str, str]:
        """The right label and the given one."""
        example = self.example
        right = choices_of(example.choices).alone(example.output) or example.output
        return right, right if self.score >= 1 else pick_choice(self.answer, example.choices) or ""


@dataclass(frozen=True)
class LabelFigures:
    n: int
    precision: float | None
    """None if the label was never given."""
    recall: float


def by_label(confusions: Confusions) -> dict[str, LabelFigures]:
    """For the labels that some example has."""
    right, given = Counter[str](), Counter[str]()
    for (label, answer), count in confusions.items():
        right[label] += count
        given[answer] += count
    hits = {label: confusions.get((label, label), 0) for label in right}
    return {
        label: LabelFigures(
            n, hits[label] / given[label] if given[label] else None, hits[label] / n
        )
        for label, n in right.items()
    }


class Objective:
    """The mean score."""

    name, reason = "mean", ""
    is_mean = True
    least_examples = 1
    """On fewer, a ranking would mean nothing."""

    def value(self, graded: Sequence[Graded]) -> float:
        return fmean(one.score for one in graded)

    def gain(
        self, ours: Sequence[Graded], theirs: Sequence[Graded], z: float
    ) -> tuple[float, float, float]:
        """On the same examples, with an interval of `z` standard errors."""
        return paired_interval([one.score for one in ours], [one.score for one in theirs], z)

    def objection(self, graded: Sequence[Graded]) -> str:
        """Why these answers must not be shipped, whatever they gain."""
        return ""


class _Resampled(Objective):
    """Its interval is from a paired bootstrap. As for the mean, imagined wins and losses are added
    first, or a handful of rare examples on which the two sides agree would seem to leave no doubt.
    """

    is_mean = False

    def _rows(self, graded: Sequence[Graded]) -> list[Any]:
        raise NotImplementedError

    def _of(self, rows: Sequence[Any]) -> float:
        raise NotImplementedError

    def _imagined(self, rows: Sequence[Any]) -> list[tuple[Any, Any]]:
        """A right and a wrong row, for each of the one or two rarest answers."""
        counts = Counter(right for right, _ in rows)
        rare = sorted(counts, key=counts.__getitem__)[:2]
        return [((a, a), (a, b if b != a else "")) for a, b in zip(rare, rare[::-1], strict=True)]

    def value(self, graded: Sequence[Graded]) -> float:
        return self._of(self._rows(graded))

    def gain(
        self, ours: Sequence[Graded], theirs: Sequence[Graded], z: float
    ) -> tuple[float, float, float]:
        def difference(pairs: Sequence[tuple[Any, Any]]) -> float:
            first, second = zip(*pairs, strict=True)
            return self._of(first) - self._of(second)

        rows, rng = self._rows(ours), random.Random(len(ours))
        pairs = list(zip(rows, self._rows(theirs), strict=True))
        wins = self._imagined(rows)
        padded = [*pairs, *wins, *(win[::-1] for win in wins)]
        spread = stdev(difference(rng.choices(padded, k=len(padded))) for _ in range(_RESAMPLES))
        centre = difference(padded)
        return difference(pairs), max(centre - z * spread, -1), min(centre + z * spread, 1)


class _OfLabels(_Resampled):
    def __init__(self, name: str, rarest_share: float, floor: float = 0) -> None:
        self.name, self._floor, self._label = name, floor, name.partition(":")[2]
        self.least_examples = min(math.ceil(2 / rarest_share), 48)

    def _rows(self, graded: Sequence[Graded]) -> list[Any]:
        return [one.labels for one in graded]

    def _of(self, rows: Sequence[Any]) -> float:
        figures = by_label(Counter(rows))
        if self.name == "balanced_accuracy":
            return fmean(one.recall for one in figures.values())
        if self.name == "macro_f1":
            pairs = ((one.precision or 0, one.recall) for one in figures.values())
            return fmean(2 * p * r / (p + r) if r else 0 for p, r in pairs)
        own = figures.get(self._label, LabelFigures(0, None, 0))
        # Under the floor the value falls steeply but not to zero, so that a search can climb.
        return own.recall * min((own.precision or 0) / self._floor, 1) ** 2

    def objection(self, graded: Sequence[Graded]) -> str:
        own = by_label(Counter(self._rows(graded))).get(self._label)
        if own is None or (own.precision or 0) >= self._floor:
            return ""
        return f"its precision on {self._label} is {own.precision or 0:.2f}, under min_precision"


class _OfFunction(_Resampled):
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self._function, self.name, self.least_examples = function, name, 16

    def _rows(self, graded: Sequence[Graded]) -> list[Any]:
        return [g.labels if g.example.choices else (g.example.output, g.answer) for g in graded]

    def _of(self, rows: Sequence[Any]) -> float:
        expected, answers = map(list, zip(*rows, strict=True))
        try:
            value = float(self._function(answers, expected))
        except Exception as error:
            raise RunError(f"The objective {self.name} raised {error!r}. {_CONTRACT}") from error
        if not 0 <= value <= 1:
            raise InputError(f"The objective {self.name} returned {value}. {_CONTRACT}")
        return value


MEAN = Objective()


def load_objective(
    spec: str | Callable[..., Any] | None, examples: Sequence[Example], min_precision: float
) -> Objective:
    """Unset, it is the mean, or macro_f1 where a prompt could gain by never giving a rare label."""
    if callable(spec):
        return _OfFunction(spec, getattr(spec, "__name__", type(spec).__name__))
    counts = Counter(Graded(e, "", 1).labels[0] for e in examples if e.choices)
    least = min(_FEWEST_OF_A_LABEL, 0.015 * counts.total())  # Fewer could be a typing error.
    sizes = [count for count in counts.values() if count >= least] or [1]
    rarest = min(sizes) / max(counts.total(), 1)
    if spec is None and len(counts) <= _MOST_LABELS and max(sizes) >= _UNEVEN * min(sizes):
        chosen = _OfLabels("macro_f1", rarest)
        chosen.reason = f"a label has only {rarest:.0%} of the examples"
        return chosen
    if spec is None or spec == "mean":
        return MEAN
    kind, colon, label = spec.partition(":")
    if colon and kind != "recall":
        return _OfFunction(import_function(spec, "objective", _CONTRACT), spec)
    if spec not in ("macro_f1", "balanced_accuracy") and not label:
        known = ("mean", "macro_f1", "balanced_accuracy", "recall:LABEL")
        raise InputError(f'Unknown objective "{spec}". {suggest(spec, known)}')
    if not counts:
        raise InputError(f"The objective {spec} needs answers that are labels, and these are not.")
    if not label:
        return _OfLabels(spec, rarest)
    if (found := choices_of(tuple(counts)).alone(label.strip())) is None:
        raise InputError(f'No training example has the label "{label}". {suggest(label, counts)}')
    return _OfLabels(f"recall:{found}", counts[found] / counts.total(), min_precision)
