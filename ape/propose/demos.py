"""Proposals that need no model: a prompt with demos, and a user's prompt in APE's layout."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice

from pydantic import Field

from ape.core.examples import Example
from ape.core.options import Options
from ape.core.prompts import Layout, Prompt
from ape.core.seeds import derive_rng
from ape.core.templates import fill, slots
from ape.programs.task import Task
from ape.propose.base import Proposal, Proposer, Round


class DemoOptions(Options):
    """Examples inside the prompt. They stay only if they beat the best prompt without any."""

    max: int = Field(8, ge=0)
    """The most demos in a prompt; 0 turns them off."""
    candidates: int = Field(6, ge=1)
    """How many sets of demos to try."""


class DemoProposer(Proposer):
    """The pool is apart from every scored example, so no prompt is scored on its own demos."""

    title, adds_demos = "Demos", True

    def __init__(self, task: Task, pool: Sequence[Example], options: DemoOptions) -> None:
        self._task, self._pool = task, pool
        self._most = min(options.max, len(pool)) if "demos" in slots(task.layout.template) else 0
        self.wanted = options.candidates if self._most else 0

    def propose(self, round: Round) -> list[Proposal]:
        parent = round.parents[0]
        # The leader's demos have proved themselves, though beside another instruction.
        proven = [round.leader.demos] if round.leader.demos else []
        sets = [*proven, *self._draw(round.count, round.name)]
        base, origin = in_layout(parent, self._task.layout), f"{round.origins[parent]}+demos"
        return [Proposal(replace(base, demos=demos), origin) for demos in sets]

    def first_variants(self, own: Prompt) -> list[Proposal]:
        """What users could have tried without a search: APE's layout, and a few demos in it."""
        base = in_layout(own, self._task.layout)
        shown = [replace(base, demos=demos) for demos in self._draw(1, "first demos")]
        is_new = base.for_example(self._pool[0]) != own.for_example(self._pool[0])
        laid_out = [Proposal(base, "user+layout")] if is_new else []
        return [*laid_out, *(Proposal(prompt, "user+demos") for prompt in shown)]

    def _draw(self, count: int, stream: str) -> list[tuple[Example, ...]]:
        most, rng = self._most, derive_rng(self._task.seed, stream)
        sizes = islice(cycle((max(most // 2, 1), most, max(most // 4, 1), most)), count)
        return [draw_demos(self._pool, size, rng) for size in sizes] if most else []


def in_layout(prompt: Prompt, layout: Layout) -> Prompt:
    """The prompt with the layout's begun reply, and in its template unless it has its own shape."""
    roles = [turn.role for turn in prompt.turns]
    if roles[-1:] == ["assistant"]:
        return prompt
    if roles == ["system", "user"] and not slots(prompt.turns[0].content) and not prompt.variables:
        return Prompt(fill(prompt.turns[0].content, {}), layout=layout)
    return replace(prompt, layout=layout)


def draw_demos(pool: Sequence[Example], count: int, rng: random.Random) -> tuple[Example, ...]:
    """A random draw that shows as many different answers as it can."""
    seen: Counter[str] = Counter()

    def repeats(example: Example) -> int:
        seen[example.output] += 1
        return seen[example.output]

    drawn = sorted(rng.sample(pool, len(pool)), key=repeats)[:count]
    return tuple(rng.sample(drawn, len(drawn)))
