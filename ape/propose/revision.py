"""Proposals that start from an instruction: resampling, reflection and merging.

Resampling is the APE paper's iterative Monte Carlo search. Reflection and merging follow the
ideas of GEPA (Agrawal et al., 2025), with a bounded context and no separate minibatch test.
"""

from collections.abc import Sequence

from ape.core.examples import Example
from ape.core.text import clip
from ape.propose.asking import Ask, Proposer
from ape.propose.meta_prompts import MERGE, REFLECT, RESAMPLE
from ape.score.cells import Cell

Mistake = tuple[Example, Cell]

_LONGEST_FIELD = 1200


def resample_ask(instruction: str) -> Ask:
    return Ask(RESAMPLE, {"instruction": instruction}, (), "resample")


def merge_ask(instruction: str, other: str) -> Ask:
    return Ask(MERGE, {"instruction": instruction, "other": other}, (), "merge")


def reflect_ask(proposer: Proposer, instruction: str, mistakes: Sequence[Mistake]) -> Ask:
    """Show as many of the mistakes as the proposer's context holds."""
    values = {"instruction": instruction, "mistakes": "\n\n".join(map(_describe, mistakes))}
    ask = Ask(REFLECT, values, [example for example, _ in mistakes], "reflect")
    if len(mistakes) > 1 and not proposer.fits(ask):
        return reflect_ask(proposer, instruction, mistakes[:-1])
    return ask


def _describe(mistake: Mistake) -> str:
    example, cell = mistake
    lines = {
        "Input": example.input,
        "Correct output": example.output,
        "The model wrote": cell.output or "(nothing)",
        "Feedback": cell.feedback,
    }
    return "\n".join(
        f"{name}: {clip(text, _LONGEST_FIELD)}" for name, text in lines.items() if text
    )
