"""JSON answers, compared field by field."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any

from ape.core.examples import Example
from ape.core.replies import Failure
from ape.data.limits import MAX_NESTING
from ape.score.grading import Grade, Metric

Fields = Counter[tuple[tuple[str, ...], str]]
"""A document's leaves as (path, value). Plain values in a list share a path, so any order."""

_DECODER = json.JSONDecoder(parse_float=Decimal, parse_int=Decimal)
_OPENING = re.compile(r"[{\[]")
_MOST_ATTEMPTS = 8
_MOST_REMARKS = 5
_EMPTY = ("null", "false", '""', "[]", "{}")
"""A field that both sides leave so earns nothing."""


class JsonMetric(Metric):
    """The F1 score of an answer's fields, so that a wrong, missing or extra one costs a share."""

    def __init__(self, *, is_exact: bool = False) -> None:
        """An exact one gives all or nothing, and the order of a list counts."""
        self._is_exact = is_exact

    @property
    def name(self) -> str:
        return "strict_json" if self._is_exact else "json"

    def grade(self, answered: Sequence[tuple[str, Example]]) -> list[Grade | Failure]:
        return [grade_json(answer, example, self._is_exact) for answer, example in answered]

    def canonical(self, answer: str, example: Example) -> str:
        fields = _find_fields(answer, self._is_exact)
        return answer.strip() if fields is None else repr(sorted(fields.items()))


def grade_json(answer: str, example: Example, is_exact: bool) -> Grade:
    given = _find_fields(example.input, False) if example.input.rstrip().endswith("]") else None
    # An answer that has just the input's own values can differ from it only in their order.
    is_ordered = is_exact or (given is not None and given == _find_fields(example.output, False))
    found = _find_fields(answer, is_ordered)
    grades = []
    for gold in example.answers:
        if (expected := _find_fields(gold, is_ordered)) is None:
            # A plain answer among JSON ones, such as "none", is right only as it stands.
            grades.append(Grade(float(_normal(answer) == _normal(gold))))
        elif found is None:
            grades.append(Grade(0.0, "The answer is not valid JSON.", has_answer=False))
        else:
            shared = found & expected
            empty = sum(count for (_, value), count in shared.items() if value in _EMPTY)
            size = found.total() + expected.total() - 2 * empty
            score = (
                float(found == expected)
                if is_exact or not size
                else 2 * (shared.total() - empty) / size
            )
            grades.append(Grade(score, _describe(found, expected)))
    return max(grades, key=lambda grade: grade.score)


def _find_fields(text: str, is_ordered: bool) -> Fields | None:
    """The fields of the longest JSON object or array in `text`, which may be prose or a fence."""
    start, longest, fields = 0, 0, None
    for _ in range(_MOST_ATTEMPTS):
        if not (opening := _OPENING.search(text, start)):
            break
        try:
            value, start = _DECODER.raw_decode(text, opening.start())
            if start - opening.start() > longest:
                longest, fields = start - opening.start(), Counter(_leaves(value, (), is_ordered))
        except json.JSONDecodeError as error:
            start = max(error.pos, opening.end())
        except RecursionError, ArithmeticError:
            break
    return fields


def _leaves(
    value: Any, path: tuple[str, ...], is_ordered: bool
) -> Iterator[tuple[tuple[str, ...], str]]:
    if len(path) > MAX_NESTING:
        raise RecursionError
    if value and isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, (*path, key), is_ordered)
    elif value and isinstance(value, list):
        for at, item in enumerate(value):
            yield from _leaves(
                item,
                (*path, str(at) if is_ordered or isinstance(item, dict | list) else "[]"),
                is_ordered,
            )
    else:
        yield path, _spell(value)


def _spell(leaf: object) -> str:
    if isinstance(leaf, Decimal):
        digits = str(leaf)
        return digits.rstrip("0").rstrip(".") if "." in digits and "E" not in digits else digits
    return json.dumps(_normal(leaf) if isinstance(leaf, str) else leaf, ensure_ascii=False)


def _normal(text: str) -> str:
    return " ".join(text.casefold().split())


def _describe(found: Fields, expected: Fields) -> str:
    missed, extra = expected - found, found - expected
    missed_paths = {path for path, _ in missed}
    remarks = [f"{'.'.join(path)} should hold {value}" for path, value in missed]
    remarks += [f"{'.'.join(p)} should not hold {v}" for p, v in extra if p not in missed_paths]
    return "; ".join(islice(remarks, _MOST_REMARKS))
