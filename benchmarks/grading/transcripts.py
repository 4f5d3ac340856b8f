"""GPT-3's recorded answers (Kojima et al., 2022), as a check on our extraction and metric."""

import re
from dataclasses import dataclass

from ape.score.answers import extract_answer
from ape.score.text_metrics import TEXT_METRICS
from ape.suites.arithmetic import load_questions
from ape.suites.download import read_text

LOGS = ("multiarith_zero_shot", "multiarith_zero_shot_cot", "gsm8k_zero_shot_cot")

_RECORD = re.compile(
    r"^Q: (?P<question>.*?)\nA: .*^pred_before : (?P<reply>.*)^pred_after : .*"
    r"^pred_mode : ?(?P<parsed>[^\n]*)\nGT : (?P<gold>[^\n]*)",
    re.DOTALL | re.MULTILINE,
)


@dataclass(frozen=True)
class Regraded:
    question: str
    reply: str
    gold: str
    theirs: bool
    """The original scorer's verdict, which compared strings."""
    ours: bool


def regrade(log: str) -> list[Regraded]:
    """Grade each recorded reply against our own loader's answer to its question."""
    questions = {example.input: example for example in load_questions(log.partition("_")[0])}
    graded = []
    # A reply may repeat "Q: " or the answer trigger, so only the asterisks divide the records.
    for block in read_text(f"cot/logs/{log}.log").split("*" * 25):
        if record := _RECORD.search(block):
            example, reply = questions[record["question"].strip()], record["reply"].strip()
            ours = TEXT_METRICS["number"].score(extract_answer(reply), example) == 1
            theirs = record["parsed"] == record["gold"]
            graded.append(Regraded(example.input, reply, example.output, theirs, ours))
    return graded
