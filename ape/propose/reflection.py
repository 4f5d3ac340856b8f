"""New instructions, written after a look at the best one's mistakes.

This follows an idea of GEPA (Agrawal et al., 2025), with a bounded context and no minibatch test.
"""

from collections.abc import Sequence
from itertools import cycle, islice

from pydantic import Field

from ape.core.examples import Example
from ape.core.options import Options
from ape.core.prompts import Prompt
from ape.core.seeds import derive_rng
from ape.core.text import clip
from ape.programs.base import Program, Rollout
from ape.propose.base import Proposal, Proposer, Round
from ape.propose.meta_prompts import REFLECT
from ape.propose.writer import Brief, Writer
from ape.table import ScoreTable

Mistake = tuple[Example, Rollout]

_LONGEST_FIELD = 1200
_SETS_OF_MISTAKES = 2


class ReflectOptions(Options):
    """New instructions, or edits to your prompt, written after a look at the mistakes."""

    rounds: int | None = Field(None, ge=0, le=100)
    """The most rounds. Unset, it is 2, and under a budget of yours there is no limit."""
    candidates: int | None = Field(None, ge=1)
    """Asked for in a round. Unset, it is 8 instructions or 24 edits."""
    mistakes: int = Field(4, ge=1)
    """How many wrong answers the proposer sees at once."""


class ReflectionProposer(Proposer):
    title = "Reflect"

    def __init__(self, writer: Writer, tester: Program, options: ReflectOptions) -> None:
        self._writer, self._tester = writer, tester
        self.options, self.wanted = options, options.candidates or 8

    def propose(self, round: Round) -> list[Proposal]:
        parent = round.parents[0]
        sets = (
            self._mistakes(round, parent, n) for n in range(min(_SETS_OF_MISTAKES, round.count))
        )
        kinds = [self._brief(parent.instruction, mistakes) for mistakes in sets if mistakes]
        turns = enumerate(islice(cycle(kinds), round.count))
        return self._writer.write(round.name, [b.sample(f"{round.name}/{n}") for n, b in turns])

    def _mistakes(self, round: Round, prompt: Prompt, number: int) -> list[Mistake]:
        """Some of the worst answers."""
        table, count = round.table, self.options.mistakes
        row, rng = table.rows[prompt], derive_rng(self._writer.seed, f"{round.name}/{number}")
        wrong = [at for at in sorted(row) if row[at].score < 1]
        rng.shuffle(wrong)
        worst = sorted(wrong, key=lambda at: row[at].score)[: 4 * count]
        chosen = rng.sample(worst, min(count, len(worst)))
        return whole_mistakes(table, self._tester, prompt, chosen)

    def _brief(self, instruction: str, mistakes: Sequence[Mistake]) -> Brief:
        """Show as many of the mistakes as the proposer's context holds."""
        values = {
            "instruction": instruction,
            "mistakes": "\n\n".join(map(describe_mistake, mistakes)),
        }
        brief = Brief(
            REFLECT,
            values,
            [example for example, _ in mistakes],
            "reflect",
            variables=self._writer.columns.placed(instruction),
        )
        if len(mistakes) > 1 and not self._writer.fits(brief):
            return self._brief(instruction, mistakes[:-1])
        return brief


def whole_mistakes(
    table: ScoreTable[Prompt], tester: Program, prompt: Prompt, positions: Sequence[int]
) -> list[Mistake]:
    """The wrong answers in full: the race may have cut them short, or written none."""
    row, again = table.rows[prompt], ScoreTable[Prompt](table.examples)
    unwritten = [at for at in positions if row[at].finish_reason == "settled" or not row[at].output]
    again.fill(tester, {prompt: prompt}, [at for at in unwritten if not row[at].fault], "")
    whole = {at: again.rows[prompt].get(at, row[at]) for at in positions}
    return [(table.examples[at], whole[at]) for at in positions if whole[at].score < 1]


def describe_mistake(mistake: Mistake) -> str:
    example, rollout = mistake
    lines = {
        "Input": example.input,
        "Correct output": example.output,
        "The model wrote": rollout.output or "(nothing)",
        "Feedback": rollout.feedback,
    }
    return "\n".join(
        f"{name}: {clip(text, _LONGEST_FIELD)}" for name, text in lines.items() if text
    )
