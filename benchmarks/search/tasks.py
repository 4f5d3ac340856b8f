"""Which tasks judge the search, and which may be used to tune it. The two never overlap."""

from ape.suites import bbii, instruction_induction
from ape.suites.task import SuiteTask

JUDGING = (
    "active_to_passive",
    "diff",
    "first_word_letter",
    "sentiment",
    "operators",
    "sports_understanding",
)
ABLATION = ("antonyms", "sum", "negation", "larger_animal")

VAGUE_START = "Give the right output for the input."


def load_task(name: str) -> SuiteTask:
    return (bbii if name in bbii.TASKS else instruction_induction).load_task(name)
