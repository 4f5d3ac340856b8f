"""Which labels the winner took for which."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ape.core.examples import Example
from ape.results.findings import Outcome
from ape.score.text_metrics import find_choice


@dataclass(frozen=True)
class Confusion:
    labels: list[str]
    counts: list[list[int]]
    """By right label, then by given label; a last column counts the replies with no label."""


def confusion_matrix(outcomes: Sequence[Outcome]) -> Confusion | None:
    """None unless every example draws its answer from one closed set."""
    choices = outcomes[0].example.choices if outcomes else ()
    if not choices or any(outcome.example.choices != choices for outcome in outcomes):
        return None
    texts = {text for o in outcomes for text in (o.output, *o.example.answers)}
    blank = Example("", choices[0], choices=choices)
    label_of = {text: find_choice(text, blank) or None for text in texts}
    pairs: Counter[tuple[str | None, str | None]] = Counter()
    for outcome in outcomes:
        given = label_of[outcome.output]
        accepted = [label_of[answer] for answer in outcome.example.answers]
        pairs[given if given in accepted else accepted[0], given] += 1
    seen = {label for pair in pairs for label in pair}
    labels = [label for label in choices if label in seen]
    return Confusion(labels, [[pairs[row, column] for column in (*labels, None)] for row in labels])
