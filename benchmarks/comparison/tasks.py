"""Which tasks judge the search, and which may be used to tune it. The two never overlap."""

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from ape.core.examples import Example
from ape.data.reading import read_examples
from ape.suites.task import unseen
from benchmarks.comparison import sources

JUDGING = ("banking77", "unfair_tos", "snips", "nlupp_hotels")
TUNING = ("clinc150", "cuad_post_termination")
_GRADING = {
    "banking77": ("choice", 16),
    "unfair_tos": ("choice", 12),
    "snips": ("json", 96),
    "nlupp_hotels": ("set", 64),
    "clinc150": ("choice", 12),
    "cuad_post_termination": ("choice", 6),
    "facility": ("json", 160),
}
"""The metric, and the token limit of every side's replies."""
NAMES = tuple(_GRADING)


class RealTask(NamedTuple):
    prompt: str
    train: list[Example]
    test: list[Example]
    metric: str
    max_tokens: int


def load_task(name: str) -> RealTask:
    """The prompt is `tasks/NAME/prompt.txt` in `APE_DATA_DIR`, beside any rows that are not drawn
    from public files."""
    folder = Path(os.environ["APE_DATA_DIR"], "tasks", name)
    if name in JUDGING:
        train, test = getattr(sources, name)()
    else:
        files = (folder / "train.jsonl", folder / "test.jsonl")
        train, test = (read_examples(f, input=["input"], output="output").examples for f in files)
    answers = defaultdict(set)
    for example in (*train, *test):
        answers[example.input].add(example.output)
    train, test = (
        [Example(e.input, e.output) for e in part if len(answers[e.input]) == 1]
        for part in (train, test)
    )
    prompt = (folder / "prompt.txt").read_text("utf-8")
    return RealTask(prompt, unseen(train, test), unseen(test, []), *_GRADING[name])
