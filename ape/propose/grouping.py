"""Sorting a prompt's mistakes into kinds, each of which one line might mend."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ape.core.prompts import Prompt
from ape.core.retrieval import Index
from ape.core.text import clip
from ape.programs.base import Rollout
from ape.programs.task import Task
from ape.score.json_metric import JsonMetric
from ape.score.text_metrics import pick_choice
from ape.table import ScoreTable

_FEWEST = 3
"""One to suggest a line, and two to tell it from luck."""
_CLUSTER, _MOST_COMPARED = 8, 96
_PARTICULARS = re.compile(r'"[^"]*"|\d+')
OTHER = "other mistakes"


@dataclass(frozen=True)
class Group:
    name: str
    positions: Sequence[int]
    """The first ones are most like each other."""
    kin: Sequence[int] = ()
    """All mistakes of its kind."""
    label: str = ""
    """The right answer to them all, in a label task."""
    remedy: tuple[str, str] | None = None
    """What is wrong in each, and what it should be, where code can tell."""
    mistaken_for: str = ""

    @property
    def reason(self) -> str:
        return f"{self.label} mistaken for {self.mistaken_for}" if self.mistaken_for else self.name


def group_mistakes(
    table: ScoreTable[Prompt],
    prompt: Prompt,
    positions: Sequence[int],
    task: Task,
    rng: random.Random,
) -> list[Group]:
    """By the right label, the wrong field or the metric's feedback."""
    row, kinds = table.rows[prompt], defaultdict[str, list[int]](list)
    wrong = [at for at in positions if at in row and row[at].score < 1]
    rng.shuffle(wrong)
    wrong.sort(key=lambda at: row[at].score)
    is_json, labels = isinstance(task.metric, JsonMetric), set(task.labels)
    remarks = {at: row[at].feedback.split("; ") if is_json else [row[at].feedback] for at in wrong}
    repeats = Counter(remark for own in remarks.values() for remark in own)
    for at in wrong:
        if table.examples[at].output in labels:
            kinds[table.examples[at].output].append(at)
            continue
        general = (r if repeats[r] >= _FEWEST else _PARTICULARS.sub("…", r) for r in remarks[at])
        for kind in dict.fromkeys(general):
            kinds[kind or OTHER].append(at)
    grouped = {at for members in kinds.values() if len(members) >= _FEWEST for at in members}
    kinds[OTHER] = list(dict.fromkeys([*kinds[OTHER], *(at for at in wrong if at not in grouped)]))
    groups = []
    for kind, members in kinds.items():
        del members[_MOST_COMPARED:]
        # A judge words each reason anew, so like reasons are found as like inputs are.
        by_reason = not task.has_answers and kind == OTHER
        texts = [by_reason * row[at].feedback or table.examples[at].input for at in members]
        for cluster in _clusters(members, texts, rng):
            if kind in labels:
                given = Counter(label_given(row[at], task) for at in cluster).most_common(1)[0][0]
                groups.append(
                    Group(f"{kind} missed", cluster, members, kind, ("the answer", kind), given)
                )
            else:
                field, _, value = kind.partition(" should hold ")
                remedy = (field, value) if is_json and value and "…" not in kind else None
                groups.append(Group(clip(kind, 80).rstrip("."), cluster, members, remedy=remedy))
    return groups


def label_given(rollout: Rollout, task: Task) -> str:
    return pick_choice(rollout.answer, task.labels) or ""


def _clusters(
    positions: Sequence[int], texts: Sequence[str], rng: random.Random
) -> Iterator[list[int]]:
    """One kind of mistake can have several causes, and inputs with one cause tend to be alike."""
    index, left = Index(texts), list(range(len(texts)))
    likeness = [index.likeness(text) for text in texts] if len(texts) >= _FEWEST else []

    def around(centre: int) -> list[int]:
        return sorted(left, key=lambda other: -likeness[centre].get(other, 0))

    def density(centre: int) -> float:
        return sum(likeness[centre].get(other, 0) for other in around(centre)[1:4])

    while len(left) >= _FEWEST:
        # Any of the denser third, so that another round shows the proposer other inputs.
        dense = sorted(left, key=density, reverse=True)[: max(len(left) // 3, 1)]
        cluster = around(rng.choice(dense))[:_CLUSTER]
        left = [other for other in left if other not in cluster]
        yield [positions[member] for member in cluster]
